//! Maximal marginal relevance against its definition.

use cosimd::{Error, Hit, Rows, cosine, mmr};

use crate::fixtures::{DIM, Data};

#[test]
fn each_pick_has_the_highest_marginal_relevance() {
    let data = Data::random(61, 10);
    let rows = Rows::new(&data.floats, DIM).unwrap();
    let (query, numbers) = (rows.row(60), Vec::from_iter((0..60).rev()));
    for relevance in [0.0, 0.25, 0.5, 1.0] {
        let picks = mmr(query, rows.pick(&numbers), usize::MAX, relevance as f32).unwrap();
        let mut left = numbers.clone();
        for (count, pick) in picks.iter().enumerate() {
            let gain = |row: usize| {
                let score = f64::from(cosine(query, rows.row(row)));
                let overlaps =
                    picks[..count].iter().map(|old| cosine(rows.row(old.index), rows.row(row)));
                let overlap = overlaps.reduce(f32::max).map(f64::from);
                overlap.map_or(score, |overlap| relevance * score - (1.0 - relevance) * overlap)
            };
            let index =
                left.iter().copied().reduce(|a, b| if gain(b) > gain(a) { b } else { a }).unwrap();
            assert_eq!(*pick, Hit { index, score: cosine(query, rows.row(index)) });
            left.retain(|&row| row != index);
        }
        assert!(left.is_empty());
    }
}

#[test]
fn bad_input_is_named() {
    let rows = [[1.0], [f32::NAN]];
    assert_eq!(mmr(&[1.0], &rows, 1, 0.5), Err(Error::NonFiniteRow { row: 1 }));
    assert_eq!(mmr(&[f32::NAN], &rows[..1], 1, 0.5), Err(Error::NonFiniteQuery { query: 0 }));
    assert!(mmr(&[1.0], &rows[..1], 1, 1.5).is_err() && mmr(&[1.0, 2.0], &rows, 1, 0.5).is_err());
    assert_eq!(mmr(&[1.0], &rows[..0], 3, 0.5), Ok(vec![]));
}
