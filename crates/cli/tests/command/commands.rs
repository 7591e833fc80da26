//! The answers of `neighbors`, `search`, `pairs`, `matrix` and `eval`.

use std::fs;

use serde_json::Value;

use crate::{Folder, cosine, npy_of, random_rows};

const WORDS: &str = "king 30 40 0\nman 0 2 0\nwoman 0 0 5\nqueen 3 0 4\n- 1 1 1\ncafé -1 0 0\n";

#[test]
fn the_examples_in_the_help_run() {
    let folder = Folder::new();
    let (help, _) = folder.succeed("");
    let examples: Vec<_> = help.lines().filter_map(|line| line.strip_prefix("  cosimd ")).collect();
    assert_eq!(examples.len(), 10);
    for example in examples.into_iter().filter(|&example| example != "bench") {
        let notices = folder.succeed(example).1;
        assert_eq!(notices.is_empty(), !example.starts_with("dedup"), "{example}: {notices}");
    }
    assert_eq!(folder.hits("neighbors cosimd-sample/words.txt king - man + woman")[0].1, "queen");
    folder.and("words.txt", "mine").fail("sample .", &["words.txt exists"]);
}

#[test]
fn an_analogy_adds_unit_vectors_and_leaves_its_words_out() {
    let folder = Folder::with("v", WORDS);
    let score = |row: &[f32]| cosine(&[0.6, -0.2, 1.0], row);
    let query = "king - man + woman";
    let expected = [(query, "queen", score(&[3.0, 0.0, 4.0])), (query, "-", score(&[1.0; 3]))];
    for words in
        ["king - man + woman", "king − man + woman", "king~-~man~+~woman", "king-man+woman"]
    {
        folder.expect(&format!("neighbors v {words} -k 2"), &expected);
    }
    folder.fail("neighbors v king-man", &["no \"king-man\""]);
    folder.fail("neighbors v king +", &["should follow"]);
}

#[test]
fn words_are_looked_up_with_care() {
    let folder = Folder::with("v", WORDS)
        .and("twice", "a 1 0\na 0 1\nb 3 4\n")
        .and("ids", "2 1\n5 1\n7 1\n");
    folder.expect("neighbors v man woman -k 1", &[("man", "king", 0.8), ("woman", "queen", 0.8)]);
    assert_eq!(folder.hits("neighbors v - -k 1")[0].0, "-");
    assert_eq!(folder.hits("neighbors v cafe\u{301} -k 1")[0].0, "café");
    assert_eq!(folder.hits("neighbors v --row 3 -k 1")[0].0, "queen");
    folder.fail("neighbors v quene", &["no \"quene\"", "spellings: queen"]);
    folder.fail("neighbors v KING", &["spellings: king"]);
    folder.fail("neighbors v 3", &["no \"3\"", "--row 3"]);
    folder.fail("neighbors v --row 6", &["no row 6"]);
    folder.fail("neighbors ids 1", &["no \"1\""]);
    folder.expect("neighbors twice a", &[("a", "b", 0.6), ("a", "a", 0.0)]);
    assert!(folder.succeed("neighbors twice a").1.contains("2 rows are called \"a\""));
}

#[test]
fn search_and_pairs_agree_with_the_formula() {
    let (rows, queries) = (random_rows(300, 8, 1), random_rows(40, 8, 2));
    let folder = Folder::with("rows", npy_of(&rows))
        .and("many", npy_of(&queries))
        .and("few", npy_of(&queries[..2]));
    let check = |arguments: &str, queries: &[Vec<f32>], k: usize, least: f64, later_only: bool| {
        let mut expected = Vec::new();
        for (first, query) in queries.iter().enumerate() {
            let others = if later_only { first + 1 } else { 0 }..rows.len();
            let mut hits: Vec<_> = others
                .map(|row| (format!("#{first}"), format!("#{row}"), cosine(query, &rows[row])))
                .collect();
            hits.sort_by(|a, b| b.2.total_cmp(&a.2));
            expected.extend(hits.into_iter().take(k).filter(|hit| hit.2 >= least));
        }
        assert!(!expected.is_empty());
        folder.expect(
            arguments,
            &expected.iter().map(|hit| (&*hit.0, &*hit.1, hit.2)).collect::<Vec<_>>(),
        );
    };
    check("search rows many", &queries, 10, -1.0, false);
    check("search rows few -k 18446744073709551615", &queries[..2], 300, -1.0, false);
    check("search rows many --min-score 0.5", &queries, 300, 0.5, false);
    check("search rows many --min-score 0.8 -k 2 --threads 1", &queries, 2, 0.8, false);
    check("pairs rows --min-score 0.8", &rows, 300, 0.8, true);
    folder.expect("search rows many -k 0", &[]);
    folder.fail("pairs rows --min-score 80", &["from -1 to 1"]);
    folder
        .and("short", "[1, 2]")
        .fail("search rows short", &["short: the rows have 2", "rows have 8"]);
}

#[test]
fn a_matrix_of_several_blocks_is_right_and_exactly_symmetric() {
    const LEN: usize = 2101;
    let mut rows = random_rows(LEN, 100, 3);
    rows.iter_mut().step_by(3).for_each(|row| row[7] = 0.0);
    let folder = Folder::with("v.npy", npy_of(&rows));
    folder.succeed("matrix v.npy -o m.npy");
    let bytes = fs::read(folder.path("m.npy")).unwrap();
    let file = npyz::NpyFile::new(&bytes[..]).unwrap();
    assert_eq!(file.shape(), [LEN as u64; 2]);
    let scores: Vec<f32> = file.into_vec().unwrap();
    for row in 0..LEN {
        assert_eq!(scores[row * LEN + row], 1.0);
        for column in (row % 50..LEN).step_by(50) {
            assert_eq!(scores[row * LEN + column], scores[column * LEN + row]);
            assert!(
                (f64::from(scores[row * LEN + column]) - cosine(&rows[row], &rows[column])).abs()
                    < 2e-6
            );
        }
    }
}

#[test]
fn counts_can_be_weighted() {
    let counts =
        "w,pie,data,computer\ncherry,442,8,2\ndigital,5,1683,1670\ninformation,5,3982,3325\n";
    let folder = Folder::with("c.csv", counts)
        .and("d.csv", "a,2,0\nb,1,1\n")
        .and("negative.csv", "a,2,-1\nb,1,1\n");
    folder.expect("neighbors c.csv digital -k 1", &[("digital", "information", 0.9963212)]);
    let hits = folder.hits("neighbors c.csv digital -k 1 --weight ppmi");
    assert!((hits[0].2 - cosine(&[0.0, 0.14653], &[0.09446, 0.01737])).abs() < 1e-4);
    assert_eq!(
        folder.hits("matrix c.csv c.csv --weight ppmi")[5].2,
        folder.hits("matrix c.csv --weight ppmi")[5].2
    );
    folder.expect(
        "neighbors d.csv a --weight tfidf",
        &[("a", "b", cosine(&[1.0, 0.0], &[1.0, 1.5f32.ln() + 1.0]))],
    );
    folder.fail("matrix negative.csv --weight ppmi", &["row 0"]);
}

#[test]
fn eval_averages_ties_and_counts_missing_pairs() {
    // The cosines with "a" are 0.8, 0.6, 0.6 and 0.
    let vectors = "a 1 0\nB 4 3\nc 3 4\nd 3 -4\ne 0 1\n";
    let pairs =
        [("A", "b", "9"), ("a", "c", "7.5"), ("a", "d", "2"), ("a", "e", "2"), ("a", "zebra", "5")];
    let spearman = cosine(&[1.5, 0.0, 0.0, -1.5], &[1.5, 0.5, -1.0, -1.0]);
    let pearson = cosine(&[0.3, 0.1, 0.1, -0.5], &[3.875, 2.375, -3.125, -3.125]);
    for (head, line) in [
        ("# The data (http://example.org, 2015)\n# Word 1\tWord 2\tHuman (mean)\n", "1\t2\t3\n"),
        ("word1\tword2\tPOS\tSimLex999\tconc(w1)\n", "1\t2\tN\t3\t4.5\r\n"),
        ("word1 word2 POS SimLex999 conc(w1)\n", "1 2 N 3 4.5\n"),
        ("Word 1,Word 2,Human (mean),1,2,3\n", "1,2,3,7,8,9\n"),
        ("", "1 2 3\n"),
    ] {
        let fill = |&(a, b, score): &(&str, &str, &str)| {
            line.replace('3', "@").replace('1', a).replace('2', b).replace('@', score)
        };
        let folder = Folder::with("v", vectors)
            .and("r", head.to_owned() + &pairs.iter().map(fill).collect::<String>());
        let result: Value = serde_json::from_str(&folder.succeed("eval v r --json").0).unwrap();
        assert!((result["spearman"].as_f64().unwrap() - spearman).abs() < 1e-6, "{head}: {result}");
        assert!((result["pearson"].as_f64().unwrap() - pearson).abs() < 1e-6);
        assert_eq!((result["pairs"].as_u64(), result["missing"].as_u64()), (Some(4), Some(1)));
    }
    let folder =
        Folder::with("v", vectors).and("two", "a,c,1,5\na,e,2,3\n").and("none", "x y 1\nz y 2\n");
    folder.fail("eval v two", &["--rating-column"]);
    assert!(folder.succeed("eval v two --rating-column 3").0.ends_with("-1.0\t-1.0\t2\t0\n"));
    folder.fail("eval v none", &["only 0 of 2"]);
}

#[test]
fn eval_scores_analogies_by_section() {
    // "KING" is nearer than "queen", but is one of the question's words in another case.
    let questions =
        ": royal\nman King woman queen\nman king woman café\n\n: none\nman king ant bee\n";
    let folder = Folder::with("v", format!("{WORDS}KING 6 -2 10\n")).and("q", questions);
    assert_eq!(
        folder.succeed("eval v q").0,
        "section\taccuracy\tcorrect\tquestions\tmissing\nroyal\t0.5\t1\t2\t0\nnone\t\t0\t0\t1\ntotal\t0.5\t1\t2\t1\n"
    );
    assert!(folder.succeed("eval v q --match-case").0.ends_with("total\t0.0\t0\t1\t2\n"));
    assert!(folder.succeed("eval v q --vocabulary 4").0.ends_with("total\t1.0\t1\t1\t2\n"));
    folder.fail("eval v q --rating-column 3", &["--rating-column"]);
    folder.and("bad", ": a\nman king woman\n").fail("eval v bad", &["line 2", "3 words"]);
}
