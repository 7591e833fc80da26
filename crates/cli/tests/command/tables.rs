//! Tables as people save them.

use crate::{Folder, NUMBERS, WORDS, cosine, random_rows};

#[track_caller]
fn expect_rows(table: &str, flags: &str, names: [&str; 3]) {
    for name in ["table.CSV", "table"] {
        println!("{name}: {table:?}");
        Folder::with(name, table).expect_rows(&format!("{name} {flags}"), names);
    }
}

#[test]
fn labelled_tables_agree() {
    for table in [
        "a,1.5,2,-3\nb,4,0.5,6\nc,-7,8,0.25",
        "\u{feff}Name,x,y,z\r\n\r\na,1.5,2,-3\r\n,,,\r\nb,4,0.5,6\r\n  \r\nc,-7,8,0.25\r\n,,,\r\n",
        "sep=;\nname;x;y;z\na;1,5;2;-3\nb;4;0,5;6\nc;-7;8;0,25\n",
        "a\t1,5\t2\t-3\rb\t4\t0,5\t6\rc\t-7\t8\t0,25\r",
        "My vectors,,,\nExported,2024\n\nname,x,y,z,\na,1.5,2,-3,\nb,4,0.5,6,\nc,-7,8,0.25,\n",
        ",0,1,2\na,1.5,2,-3\nb,4,0.5,6\nc,-7,8,0.25\n",
        " 0 1 2\na 1.5 2 -3\nb 4 0.5 6\nc -7 8 0.25\n",
        "word 0 1 2\na 1.5 2 -3\nb 4 0.5 6\nc -7 8 0.25\n",
        "a,1.5 2 -3\nb,4 0.5 6\nc,-7 8 0.25\n",
        "a\t1.5 2 -3\nb\t4 0.5 6\nc\t-7 8 0.25\n",
        "Title\nword,2019,2020,2021\na,1.5,2,-3\nb,4,0.5,6\nc,-7,8,0.25\n",
        ",word,0,1,2\n0,a,1.5,2,-3\n1,b,4,0.5,6\n2,c,-7,8,0.25\n",
        "x, y, z, word, note\n1.5, 2, -3, a, p\n4, 0.5, 6, b, q\n-7, 8, 0.25, c, r\n",
        "\"x\",\"y\",\"z\"\n\"a\",1.5,2,-3\n\"b\",4,0.5,6\n\"c\",-7,8,0.25\n",
        "\"a\",\"1,5\",\"2\",\"-3\"\n\"b\",\"4\",\"0,5\",\"6\"\n\"c\",\"-7\",\"8\",\"0,25\"\n",
        "a,1.5,2,-3\nb,4,0.5,6\nc,-7,8,0.25\nTotal,-1.5,10.5,3.25\n",
        ",e,e,e\n,0,1,2\na,1.5,2,-3\nb,4,0.5,6\nc,-7,8,0.25\n",
        ",0,1,2\na,1.5,2,-3\n,0,1,2\nb,4,0.5,6\nc,-7,8,0.25\n",
        "title,movieId,act,fun,sad\na,7,1.5,2,-3\nb,3,4,0.5,6\nc,9,-7,8,0.25\n",
        ",Unnamed: 0.1,Unnamed: 0,word,0,1,2\n0,0,0,a,1.5,2,-3\n1,1,1,b,4,0.5,6\n2,2,2,c,-7,8,0.25\n",
        ",0\na,\"[1.5, 2, -3]\"\nb,\"(4, 0.5, 6)\"\nc,\"{-7,8,0.25}\"\n",
        "a,\"[np.float32(1.5), np.float32(2.0), np.float32(-3.0)]\"\nb,4 0.5 6\nc,-7 8 0.25\n",
        ",text,tokens,embedding\n0,a,9,\"[1.5, 2, -3]\"\n1,b,8,\"[4, 0.5, 6]\"\n2,c,9,\"[-7.   8.\n 0.25]\"\n",
    ] {
        expect_rows(table, "", WORDS);
    }
}

#[test]
fn unlabelled_tables_agree() {
    for table in [
        "1.5,2,-3\n4,0.5,6\n-7,8,0.25\n",
        "1,5;2;-3\n4;0,5;6\n-7;8;0,25\n",
        "x,y,z\n1.5,2,-3\n4,0.5,6\n-7,8,0.25\n",
        "0,1,2\n1.5,2,-3\n4,0.5,6\n-7,8,0.25\n",
        "# x y z\n 1.5  2 -3\n 4  0.5  6\n-7    8 0.25\n",
    ] {
        expect_rows(table, "", NUMBERS);
    }
}

#[test]
fn numeric_ids_are_labels_when_the_header_says_so() {
    for header in [
        ",0,1,2",
        ",0.0,1.0,2.0",
        "id,0,1,2",
        "Unnamed: 0,x,y,z",
        "Item ID,x,y,z",
        "userId,1,6,47",
        ",400.5,401,401.5",
    ] {
        expect_rows(
            &format!("{header}\n5,1.5,2,-3\n3,4,0.5,6\n9,-7,8,0.25\n"),
            "",
            ["5", "3", "9"],
        );
    }
}

#[test]
fn doubts_name_the_flag_that_settles_them() {
    let cases = [
        ("5,1.5,2,-3\n3,4,0.5,6\n9,-7,8,0.25\n", "--label-column 1", ["5", "3", "9"]),
        ("sku,x,y,z\n1,1.5,2,-3\n2,4,0.5,6\n3,-7,8,0.25\n", "--drop-column 1", NUMBERS),
        ("1,2,3\n1.5,2,-3\n4,0.5,6\n-7,8,0.25\n", "--header", NUMBERS),
        ("1,500\t2\t-3\n4\t0\t6\n-7\t8\t0\n", "--decimal-comma", NUMBERS),
    ];
    for (table, flag, names) in cases {
        let folder = Folder::with("t.csv", table);
        folder.fail("matrix t.csv", &["t.csv: ", flag]);
        assert_eq!(folder.hits(&format!("matrix t.csv {flag}"))[1].1, names[1]);
    }
    let folder = Folder::with("t.csv", "0,1\n1,0\n");
    folder.fail("matrix t.csv", &["--no-header"]);
    folder.expect("neighbors t.csv 0 --no-header", &[("#0", "#1", 0.0)]);
    let folder = Folder::with("t.csv", "1.0,0.5,0.0\n2.0,1.5,0.0\n3.0,1.5,0.0\n");
    folder.fail("matrix t.csv", &["--all-columns"]);
    folder.expect("neighbors t.csv 0 -k 1 --all-columns", &[("#0", "#2", 1.0)]);
}

#[test]
fn numeric_headers_and_ids_are_never_data_in_silence() {
    let rows = random_rows(8, 5, 1);
    // `@` stands for a row's values, `#` for its number and `%` for a class.
    for (header, line, flag) in [
        ("country,1990,1995,2000,2005,2010", "w#,@", "--header"),
        ("sample,400.5,401,401.5,402,402.5", "w#,@", "--header"),
        ("user,9,3,6,47,5", "w#,@", "--header"),
        ("1,3,6,47,50", "@", "--header"),
        ("", "%,@", "--drop-column 1"),
        ("", "@,#", "--drop-column 6"),
        ("", "w#,#,@", "--drop-column 2"),
        (",movie,act,fun,sad,old,new", "#,1#7,@", "--drop-column 2"),
        ("doc,chunk,e0,e1,e2,e3,e4", "w#,%,@", "--drop-column 2"),
        ("0,1,2,3,4,target", "@,%", "--drop-column 6"),
    ] {
        let fill = |(at, row): (usize, &Vec<f32>)| {
            let values = row.iter().map(f32::to_string).collect::<Vec<_>>().join(",");
            let line = line.replace('#', &at.to_string()).replace('%', &(at % 2).to_string());
            line.replace('@', &values) + "\n"
        };
        let table: String = rows.iter().enumerate().map(fill).collect();
        let folder = Folder::with("t.csv", format!("{header}\n{table}"));
        folder.fail("matrix t.csv", &[flag]);
        let hits = folder.hits(&format!("matrix t.csv {flag}"));
        assert_eq!(hits.len(), 64, "{header}");
        assert!((hits[1].2 - cosine(&rows[0], &rows[1])).abs() < 2e-6, "{header}");
    }
    let counts = "104,1,0\n17,2,5\n93,0,3\n5,4,4\n61,1,2\n222,3,0\n";
    Folder::with("t.csv", counts).fail("matrix t.csv", &["--label-column 1"]);
    let indexed: String =
        counts.lines().enumerate().map(|(at, row)| format!("{at},{row}\n")).collect();
    Folder::with("t.csv", format!(",movie,likes,views\n{indexed}"))
        .fail("matrix t.csv", &["--label-column 2"]);
}

#[test]
fn a_header_is_left_out_wherever_files_were_joined() {
    let part: String = (0..9000).map(|at| format!("{at},0.125,{at}.5,-0.375\n")).collect();
    let folder = Folder::with("t.csv", format!(",0,1,2\n{part}").repeat(2));
    assert_eq!(folder.hits("neighbors t.csv 0 -k 20000").len(), 17999);
}

#[test]
fn whatever_is_left_out_or_guessed_gets_a_notice() {
    for (table, notice) in [
        ("a,,\nb,1,2\nc,3,5\n", "title"),
        ("0,1,2\n1.5,2,3\n4.5,5,6\n", "--no-header"),
        ("name,x,y,note\na,1,2,p\nb,3,5,q\n", "column 4 (note)"),
        ("name,x,y,z\na,1,2,\nb,3,5,\n", "column 4 (z)"),
    ] {
        let notices = Folder::with("t.csv", table).succeed("matrix t.csv").1;
        assert!(notices.contains(notice), "{table:?}: {notices}");
    }
    assert_eq!(Folder::with("t.csv", "1,2,3\n4,5,6\n7,8,9\n").succeed("matrix t.csv").1, "");
}

#[test]
fn cells_of_several_lines_survive_the_cuts_between_blocks() {
    let row =
        |at: usize| format!("\"row {at} \"\"\n{}\",{at}.5,5\" disk,1\n\n", "x\n".repeat(at % 50));
    let table: String = (0..8000).map(row).collect();
    let folder = Folder::with("t.csv", &table).and("bad.csv", format!("{table}end,1\n"));
    let hits = folder.hits("neighbors t.csv --row 0 -k 9000");
    assert_eq!(hits.len(), 7999);
    assert!(hits.iter().all(|hit| hit.1.starts_with("row ")));
    folder.fail("matrix bad.csv", &[&format!("line {}: ", table.lines().count() + 1)]);
}

#[test]
fn bad_cells_are_refused_with_the_place() {
    let cases: [(&[u8], &[&str]); 16] = [
        (b"1,2,4\r\n\r\n4,5\r\n", &["line 3", "2 cells", "line 1 has 3"]),
        (b"5,2\n4,5,7\n1,1,1\n", &["line 2", "3 cells"]),
        (b"n,x,y\n\"a\nb\",1,2\nc,1,2,3\n", &["line 4", "4 cells", "header has 3"]),
        (b"1,5,3\n4,x,6\n", &["line 2, column 2", "\"x\" is not a number"]),
        (b"1,5,3\n4,x,6\n7,y,9\n", &["line 2, column 2"]),
        (b"n/a,5,3\n4,2,6\n7,1,9\n", &["line 1, column 1", "--header"]),
        (b"n,x,y\na,,\nb,1,2\nc,3,4\n", &["line 2, column 2 (x)", "missing"]),
        (b"n,x,y,z\na,1,,3\nb,1,,5\n", &["line 2, column 3 (y)", "missing"]),
        (b"n,x,y\na,1,2\nb,NaN,4\n", &["line 3", "not a finite"]),
        (b"n,x,y\na,1,(2)\nb,3,(4)\n", &["line 2", "\"(2)\""]),
        (b"a;1,5;2\nb;1.234;4\n", &["line 2", "decimal commas"]),
        (b"a,1,2\n\"b,3,4\nc,5,6\n", &["line 2", "quote"]),
        (b"a,1,2\nb\xe9,3,4\n", &["line 2", "UTF-8"]),
        (b"a,[1]\nb,[1 2]\nc,[3 4]\n", &["line 2", "the first has 1"]),
        (b"n,e\na,[1 2 ... 9]\n", &["line 2", "tolist"]),
        (b"n,x,y\n", &["no rows"]),
    ];
    for (table, parts) in cases {
        Folder::with("t.csv", table).fail("matrix t.csv", parts);
    }
}

#[test]
fn a_quote_that_encloses_no_cell_is_part_of_its_label() {
    let table = |labels: [&str; 3], separator: &str| {
        let rows = ["1.5,2,-3", "4,0.5,6", "-7,8,0.25"];
        let line = |(label, row): (&str, &str)| {
            format!("{label}{separator}{}\n", row.replace(',', separator))
        };
        labels.into_iter().zip(rows).map(line).collect::<String>()
    };
    for labels in [
        ["\"", "b", "\"s"],
        ["\"", "b", "\""],
        ["\"a", "b\"", "c"],
        ["a", "b", "\""],
        ["\"", "7", "\"c\""],
        ["\"\"", "\"b\"c", "c"],
    ] {
        expect_rows(&table(labels, "\t"), "", labels);
        expect_rows(&table(labels, "\t").replace('\n', "\r\n\r\n"), "", labels);
        expect_rows(&table(labels, ","), "--no-quotes", labels);
        Folder::with("t.csv", table(labels, ",")).fail("matrix t.csv", &["--no-quotes"]);
    }
    for separator in ["\t", ","] {
        let quoted = table(["\"\"\"\"", "\"b\nc\"", "\"\"\"s\""], separator);
        expect_rows(&quoted, "", ["\"", "b\nc", "\"s"]);
    }
    let folder = Folder::with("t", "id\ttext\tv\n1\t\"a\nb\"\t[3 4]\n2\tc\t[4 3]\n");
    folder.expect("neighbors t 1", &[("1", "2", 0.96)]);
    let long = "w\t0.125\t0.25\n".repeat(40_000);
    let folder = Folder::with("late", format!("{long}\"\t1\t2\n{long}"))
        .and("mixed", format!("\"a\"\t0.5\t1.5\n{long}\"\t1\t2\n{long}"));
    folder.expect("neighbors late \" -k 1", &[("\"", "w", 1.0)]);
    folder.fail("neighbors mixed w", &["line 40002", "--no-quotes"]);
}

#[test]
fn spaces_stay_in_quotes_and_where_they_tell_labels_apart() {
    expect_rows("\" a\",1.5,2,-3\nb,4,0.5,6\n\"c \",-7,8,0.25\n", "", [" a", "b", "c "]);
    expect_rows(" the,1.5,2,-3\nthe,4,0.5,6\nc,-7,8,0.25\n", "", [" the", "the", "c"]);
    expect_rows("\"a\" ,1.5,2,-3\n b,4,0.5,6\nc  ,-7,8,0.25\n", "", WORDS);
}

#[test]
fn a_column_that_may_not_be_a_dimension_stops_the_run() {
    for (table, column, flag) in [
        ("name,year,a,b\nx,1999,.3,.4\ny,2004,-.4,.3\nz,2001,.1,-.3\n", "year", "--drop-column 2"),
        ("name,a,zip,b\nx,.3,90210,.4\ny,-.4,90210,.3\n", "zip", "--drop-column 3"),
        ("name,a,b,price\nx,.3,.4,99.95\ny,-.4,.3,250.5\n", "price", "--drop-column 4"),
        (
            "name,price,a,b\nx,19.99,.3,.4\ny,24.5,-.4,.3\nz,9.5,.1,-.3\n",
            "price",
            "--drop-column 2",
        ),
        (
            "n,lat,lon,a,b\nx,51.5,48.2,.3,.4\ny,52.1,47.3,-.4,.3\nz,50.7,49.9,.1,-.3\n",
            "lon",
            "--all-columns",
        ),
        (",.1,.9\na,.5,.2\nb,.3,.4\n", "line 1", "--no-header"),
        (",0,0\na,.5,.2\nb,.3,.4\n", "line 1", "--no-header"),
        ("id,emb,x,y\na,AACAPwAAAAA=,.1,.2\nb,AAAAAAAAgD8=,.1,.2\n", "emb", "--vector-column 2"),
        ("id,out,x,y\na,{v: [1 0]},.1,.2\nb,{v: [0 1]},.1,.2\n", "out", "--drop-column 2"),
        ("name,year,tea,rum\nx,1999,300,4\ny,2004,4,300\n", "year", "--drop-column 2"),
        ("x,1999,.3,.4\ny,2004,-.4,.3\n", "column 2", "--drop-column 2"),
        ("101,0.5,2.5\n205,1.5,0.5\n", "column 1", "--label-column 1"),
        ("name,tall,wide,kind\nx,.3,.4,0\ny,.4,.3,2\nz,.1,.3,0\n", "kind", "--drop-column 4"),
        ("name,tea,rum,Total\nx,3,4,7\ny,4,1,5\n", "Total", "--drop-column 4"),
        ("name,tea,sold,rum\nx,3,True,4\ny,4,False,1\n", "sold", "--drop-column 3"),
        (",ant,bee,word\nx,3,4,7\ny,4,1,5\n", "word", "--all-columns"),
        ("name,ids,x,y\nx,[5 9],.3,.4\ny,[2 3],.4,.3\n", "ids", "--drop-column 2"),
        ("0,5,9\n1,7,2\n2,1,8\n0,3,3\n1,9,1\n2,4,7\n", "column 1", "--drop-column 1"),
        ("1,5,9\n1,7,2\n1,1,8\n2,3,3\n2,9,1\n2,4,7\n", "column 1", "--drop-column 1"),
        ("50,9,2\n7,20,0\n1,80,2\n3,3,1\n90,1,0\n4,7,2\n", "column 3", "--drop-column 3"),
        ("id,firm,price\n1,Acme,3.5\n2,Initech,4.5\n", "--text-column", "--all-columns"),
        ("id,e,x,y\n1,array([1 2]),.3,.4\n2,array([2 1]),.4,.3\n", "(e)", "--drop-column 2"),
        ("country,1990,2000\nx,.3,.4\ny,.4,.3\n", "line 1", "--header"),
        ("a;1.250;980\nb;730;2.100\n", "thousands", "--decimal-point"),
    ] {
        let folder = Folder::with("t.csv", table);
        folder.fail("matrix t.csv", &[column, flag]);
        folder.succeed(&format!("matrix t.csv {flag}"));
    }
    let one_hot = (0..8).map(|row| {
        (0..8).map(|at| if at == 7 - row { "1" } else { "0" }).collect::<Vec<_>>().join(",") + "\n"
    });
    Folder::with("t.csv", one_hot.collect::<String>()).succeed("matrix t.csv");
    Folder::with("t.csv", "a,NA,NA\nb,1,2\nc,3,5\n").fail("matrix t.csv", &["line 1", "NA"]);
}

#[test]
fn a_table_with_spaces_and_a_column_of_years_is_not_taken_for_word_vectors() {
    let folder = Folder::with("t.txt", "x 1999 .3 .4\ny 2004 .4 .3\n");
    folder.fail("matrix t.txt", &["column 2", "--drop-column 2"]);
    folder.expect("pairs t.txt --min-score 0 --drop-column 2", &[("x", "y", 0.96)]);
}

#[test]
fn columns_are_chosen_by_name_or_number() {
    let table = "id,ids,v\na,[1 2],\"[1.5, 2, -3]\"\nb,[3 4],[4 0.5 6]\nc,[5 6],[-7 8 0.25]\n";
    Folder::with("t.csv", table).fail("matrix t.csv", &["--vector-column"]);
    expect_rows(table, "--vector-column v", WORDS);
    let base64 = "id,x,y,embedding\na,.1,.2,AACAPwAAAAA=\nb,.3,.1,AABAQAAAgEA=\n";
    Folder::with("t.csv", base64).expect("neighbors t.csv a", &[("a", "b", 0.6)]);
    let table = "id,0,1,2,3\na,1.5,2,9,-3\nb,4,0.5,9,6\nc,-7,8,9,0.25\n";
    Folder::with("t.csv", table).fail("matrix t.csv --drop-column 2", &["name:2 or number:2"]);
    expect_rows(table, "--drop-column name:2", WORDS);
    expect_rows(table, "--drop-column number:4", WORDS);
}

#[test]
fn two_tables_must_have_their_columns_in_the_same_order() {
    let folder = Folder::with("a.csv", "tea,rum\n3,4\n")
        .and("b.csv", "rum,tea\n3,4\n")
        .and("c.csv", "TEA,RUM\n4,3\n");
    folder.fail("search a.csv b.csv", &["b.csv: ", "another order", "\"rum\""]);
    folder.fail("matrix [ab].csv", &["b.csv: ", "another order"]);
    folder.expect("search a.csv c.csv", &[("#0", "#0", 0.96)]);
}

#[test]
fn an_id_is_the_label_on_either_side_of_a_text() {
    for table in
        ["id,text,x,y\na,fox,.3,.4\nb,cat,.4,.3\n", "text,id,x,y\nfox,a,.3,.4\ncat,b,.4,.3\n"]
    {
        Folder::with("t.csv", table).expect("pairs t.csv --min-score 0", &[("a", "b", 0.96)]);
    }
}
