//! Search without an index, and merging, by each metric.

use cosimd::{Error, Hit, Metric, Rows, Search};

use crate::data::Kind;

#[test]
fn a_search_and_merged_shards_equal_a_sort_by_the_pair_function() {
    // Rows of very different scales give infinite scores, and copies give ties.
    let values = [Kind::Scaled.rows(60, 9), Kind::Duplicates.rows(60, 9), vec![3e38; 9]].concat();
    let rows = Rows::new(&values, 9).unwrap();
    let bits =
        |hits: &[Hit]| Vec::from_iter(hits.iter().map(|hit| (hit.index, hit.score.to_bits())));
    type Score = fn(&[f32], &[f32]) -> f32;
    let cases: [(_, Score, _); 2] = [
        (Metric::Dot, cosimd::dot, -1.0),
        (Metric::SquaredEuclidean, cosimd::squared_euclidean, 1.0),
    ];
    for (metric, score, sign) in cases {
        for query in rows.iter().step_by(20) {
            let all =
                rows.iter().enumerate().map(|(index, row)| Hit { index, score: score(query, row) });
            let mut all = Vec::from_iter(all);
            all.sort_by(|a, b| (sign * a.score).partial_cmp(&(sign * b.score)).unwrap());
            for k in [0, 5, rows.len()] {
                let search =
                    |rows| cosimd::search(query, rows, Search::top(k).metric(metric)).unwrap();
                let shards =
                    [(0, search(rows.slice(0..50))), (50, search(rows.slice(50..rows.len())))];
                assert_eq!(bits(&search(rows)), bits(&all[..k]), "{metric}");
                assert_eq!(bits(&metric.merge(shards, k).unwrap()), bits(&all[..k]), "{metric}");
            }
            let (search, limit) = (Search::all().metric(metric), all[30].score);
            let search = if metric.is_distance() {
                search.max_distance(limit)
            } else {
                search.min_score(limit)
            };
            all.retain(|hit| sign * hit.score <= sign * limit);
            assert_eq!(bits(&cosimd::search(query, rows, search).unwrap()), bits(&all), "{metric}");
        }
    }
}

#[test]
fn a_threshold_of_the_wrong_kind_and_an_unknown_name_are_errors() {
    let search = |search| cosimd::search(&[1.0], &[[2.0]], search);
    let metric = Metric::SquaredEuclidean;
    assert_eq!(
        search(Search::all().metric(metric).min_score(0.0)),
        Err(Error::WrongThreshold { metric })
    );
    assert_eq!(
        search(Search::all().max_distance(1.0)),
        Err(Error::WrongThreshold { metric: Metric::Cosine })
    );
    let message = "l2".parse::<Metric>().unwrap_err().to_string();
    assert!(message.ends_with("the metrics are cosine, dot, squared_euclidean, hamming"));
}
