//! An index with ids, against a map from id to row.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use cosimd::{AnyIndex, Context, Error, Id, Index, RowKind, Rows, Search};
use rand::RngExt;

use crate::fixtures::{CASES, Data, assert_same, random};

#[test]
fn any_sequence_of_changes_equals_the_model_and_spares_snapshots() {
    let (data, random) = (Data::random(300, 7), &mut random(8));
    for (number, (kind, metric)) in CASES.into_iter().enumerate() {
        let name =
            |id: i32| if number % 2 == 0 { Id::from(format!("é{id}")) } else { Id::from(-id) };
        let (rows, mut snapshots) = (data.rows(kind), Vec::new());
        let (mut index, mut model) =
            (AnyIndex::empty(kind, rows.dim(), metric).unwrap(), BTreeMap::new());
        for step in 0..300 {
            let (first, start) = (random.random_range(0..80), random.random_range(0..290));
            if step == 0 || random.random_bool(0.3) {
                let len = random.random_range(1..6);
                let ids = || (first..).take(len).map(name);
                let positions = index.upsert(ids(), rows.slice(start..start + len)).unwrap();
                for ((id, position), row) in ids().zip(positions).zip(start..) {
                    assert!(model.insert(id, (position, row)).is_none_or(|old| old.0 == position));
                }
            } else {
                let known = model.remove(&name(first)).map(|(position, _)| position);
                assert_eq!(index.remove_id(name(first)).ok(), known);
            }
            snapshots.extend((step % 50 == 49).then(|| (index.clone(), model.clone())));
        }
        for (index, model) in snapshots {
            assert_eq!(index.len(), model.len());
            for (id, &(position, row)) in &model {
                assert_eq!((index.position(id), index.id(position)), (Some(position), Some(id)));
                assert_eq!(index.get(position), Some(rows.row(row)));
                let only = index.row_set([id]).unwrap();
                let hits = index.search_ids(data.queries(kind).row(0), Search::all().within(&only));
                assert_eq!(hits, Ok(vec![(id.clone(), data.score((kind, metric), 0, row))]));
            }
        }
    }
}

#[test]
fn a_failed_change_names_its_cause_and_changes_nothing() {
    let data = Data::random(3, 9);
    let mut index = data.index(CASES[0]).with_ids(["a", "b", "c"]).unwrap();
    let (before, rows) = (index.clone(), data.rows(RowKind::F32));
    let mut values = data.floats.clone();
    *values.last_mut().unwrap() = f32::NAN;
    let bad = Rows::new(&values, rows.dim()).unwrap();
    let cancel = Context::new().progress(&|_| ControlFlow::Break(()));
    let failures = [
        (index.upsert(["c", "x", "a"], bad), "row 2 holds NaN or infinity"),
        (index.upsert(["c", "x", "y"], bad), "row 2 holds NaN or infinity"),
        (index.upsert(["x", "y", "z"], bad), "row 2 holds NaN or infinity"),
        (index.upsert(["b"], bad.slice(2..3)), "row 0 holds NaN or infinity"),
        (index.upsert(["a", "x", "a"], rows), "the id \"a\" is given to two rows"),
        (index.upsert(["a"], rows), "there are 1 ids for 3 rows"),
        (index.upsert([1, 2, 3], rows), "the id 1 differs in type"),
        (index.upsert(["c", "x", "y"], data.rows(RowKind::U8)), "the rows are u8, but must be f32"),
        (index.upsert_with(["c", "x", "y"], rows, cancel), "the job was cancelled"),
    ];
    for (result, expected) in failures {
        let message = result.unwrap_err().to_string();
        assert!(message.starts_with(expected), "{message}");
    }
    assert_eq!(index.extend(rows), Err(Error::IdsNeeded));
    assert_eq!(index.add(rows.row(0)), Err(Error::IdsNeeded));
    assert_eq!(index.row_set(["a", "x"]), Err(Error::NoSuchId { id: "x".into() }));
    assert_eq!(index.position("x"), None);
    assert_same(&index, &before);
}

#[test]
fn ids_are_given_to_the_live_rows_once_each() {
    let rows = Rows::new(&[1.0, 2.0, 3.0], 1).unwrap();
    let mut index = Index::new(rows).unwrap();
    index.remove(1).unwrap();
    assert_eq!(index.clone().with_ids([7, 9]).unwrap().position(9), Some(2));
    assert_eq!(index.clone().with_ids([7, 7]).unwrap_err(), Error::RepeatedId { id: 7.into() });
    assert_eq!(AnyIndex::from(index).upsert([1, 2, 3], rows), Err(Error::NoIds));
}

#[test]
fn thousands_of_ids_survive_growth_and_removal() {
    let values = [1.0; 3000];
    let rows = |len: usize| Rows::new(&values[..len], 1).unwrap();
    for name in [(|id| Id::from(format!("{id}"))) as fn(usize) -> Id, |id| {
        Id::from(3000 - id as i64 * 7 % 9001)
    }] {
        let mut index = Index::new(rows(3000)).unwrap().with_ids((0..3000).map(name)).unwrap();
        let snapshot = index.clone();
        for first in (3000..6000).step_by(50) {
            index.upsert((first..first + 50).map(name), rows(50)).unwrap();
        }
        index.upsert((5000..8000).map(name), rows(3000)).unwrap();
        let is_kept = |id: &usize| *id >= 7000 || (*id > 2500 && id.is_multiple_of(9));
        for id in (0..8000).filter(|id| !is_kept(id)) {
            assert_eq!(index.remove_id(name(id)), Ok(id));
        }
        assert!((0..8000).all(|id| index.position(name(id)) == Some(id).filter(is_kept)));
        assert!(index.ids().cloned().eq((0..8000).filter(is_kept).map(name)));
        assert!(snapshot.ids().cloned().eq((0..3000).map(name)));
    }
}

#[test]
fn giving_ids_to_many_rows_can_be_cancelled() {
    let offsets = vec![0; 1_500_001];
    let rows = cosimd::sparse::Rows::new(&offsets, &[], &[], 1).unwrap();
    let mut index = AnyIndex::from(cosimd::sparse::Index::new(rows).unwrap());
    let cancel = Context::new().progress(&|_| ControlFlow::Break(()));
    assert_eq!(index.set_ids(0..1_500_000, cancel), Err(Error::Cancelled));
    assert!(!index.has_ids());
}
