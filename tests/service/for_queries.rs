//! An index that is prepared for a known number of queries.

use cosimd::{AnyIndex, Error, Rows, Search};

use crate::fixtures::*;

#[test]
fn any_preparation_gives_the_hits_of_a_full_index_before_and_after_a_change() {
    let (data, more) = (Data::random(1500, 1), Data::random(200, 2));
    for case @ (kind, metric) in CASES {
        for queries in [0, 30, 1000, usize::MAX] {
            let search = Search::top(3).metric(metric);
            let mut index = AnyIndex::for_queries(data.rows(kind), queries, search).unwrap();
            let mut full = data.index(case);
            assert_same(&index, &full);
            assert_eq!(index.extend(more.rows(kind)), full.extend(more.rows(kind)));
            assert_same(&index, &full);
        }
    }
}

#[test]
fn rows_are_checked_even_for_no_queries() {
    let rows = Rows::new(&[1.0, f32::NAN], 1).unwrap();
    assert_eq!(AnyIndex::for_queries(rows, 0, 1).err(), Some(Error::NonFiniteRow { row: 1 }));
}
