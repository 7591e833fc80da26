//! Sets of positions and of ids, against the standard library's.

use std::collections::BTreeSet;

use cosimd::{AnyIndex, Context, Error, Grouping, Id, IdSet, Index, RowSet, Rows, Search};
use rand::RngExt;

use crate::fixtures::random;

#[test]
fn changes_and_operators_equal_those_of_a_tree_at_any_density() {
    let random = &mut random(30);
    let mut sets = vec![(RowSet::default(), BTreeSet::new()); 4];
    for _ in 0..3000 {
        let (first, spread) = [(0, 300), (900, 200), (0, 60_000), (usize::MAX - 99, 100)]
            [random.random_range(0..7) % 4];
        let some = Vec::from_iter(
            (0..random.random_range(1..60)).map(|_| first + random.random_range(0..spread)),
        );
        let (other, other_model) = sets[random.random_range(0..4)].clone();
        let (set, model) = &mut sets[random.random_range(0..4)];
        let held = model.iter().nth(some[0] % (model.len() + 1)).copied().unwrap_or(7);
        match random.random_range(0..8) {
            0 => assert_eq!(set.insert(some[0]), model.insert(some[0])),
            1 => assert_eq!(set.remove(held), model.remove(&held)),
            2 => (set.retain(|row| row % 3 > 0), model.retain(|row| row % 3 > 0)).0,
            3 => (set.extend(some.clone()), model.extend(&some)).0,
            4 => (*set, *model) = (&*set & &other, &*model & &other_model),
            5 => (*set, *model) = (&*set | &other, &*model | &other_model),
            6 => (*set, *model) = (&*set - &other, &*model - &other_model),
            _ => (*set, *model) = (some.iter().copied().collect(), some.iter().copied().collect()),
        }
        assert!(set.iter().eq(model.iter().copied()) && set.len() == model.len());
        assert!(some.iter().chain([&held]).all(|row| set.contains(*row) == model.contains(row)));
        assert!(other.iter().eq(other_model), "a clone has changed");
    }
}

fn ones(len: usize) -> Rows<'static> {
    static ONES: [f32; 6000] = [1.0; 6000];
    Rows::new(&ONES[..len], 1).unwrap()
}

fn found(index: &AnyIndex, rows: &RowSet) -> Result<BTreeSet<Id>, Error> {
    let hits = index.search_ids(&[1.0], Search::all().within(rows))?;
    Ok(hits.into_iter().map(|(id, _)| id).collect())
}

#[test]
fn a_clone_that_gave_a_position_to_another_id_refuses_the_set() {
    let base = Index::new(ones(1)).unwrap().with_ids(["old"]).unwrap();
    let (mut first, mut second) = (base.clone(), base.clone());
    first.upsert(["a"], ones(1)).unwrap();
    second.upsert(["b"], ones(1)).unwrap();
    let old = first.row_set(["old"]).unwrap();
    for (own, id, mut other) in [(&first, "a", second.clone()), (&second, "b", first.clone())] {
        let rows = own.row_set([id]).unwrap();
        let (search, mut edited) = (Search::all().min_score(0.5).within(&rows), own.clone());
        edited.upsert(["later"], ones(1)).unwrap();
        assert_eq!(found(&edited, &rows), Ok([id.into()].into()));
        assert_eq!(found(&base, &rows), Ok([].into()));
        assert_eq!(found(&other, &old), Ok(["old".into()].into()));
        for error in [
            found(&other, &(&old | &rows)).err(),
            other.search_batch(ones(1), search).err(),
            other.neighbors(search).err(),
            other.duplicates(search, Grouping::Greedy).err(),
            other.remove_all(&rows, Context::new()).err(),
            found(&own.clone().with_ids(["x", "y"]).unwrap(), &rows).err(),
        ] {
            assert_eq!(error, Some(Error::ForeignRowSet));
        }
    }
}

#[test]
fn a_union_of_sets_of_diverged_clones_is_refused_by_both() {
    let base = Index::new(ones(1)).unwrap().with_ids(["old"]).unwrap();
    let (mut first, mut second) = (base.clone(), base);
    first.upsert(["a"], ones(1)).unwrap();
    second.upsert(["b", "c"], ones(2)).unwrap();
    let both = &first.row_set(["a"]).unwrap() | &second.row_set(["c"]).unwrap();
    assert_eq!(
        [&first, &second].map(|index| both.check(index)),
        [const { Err(Error::ForeignRowSet) }; 2]
    );
}

#[test]
fn sets_give_the_rows_of_their_ids_in_any_clone() {
    let random = &mut random(31);
    // The larger scale passes the sizes at which chunks split and ids are looked up in bulk.
    for (scale, steps) in [(1, 1500), (150, 40)] {
        let index = Index::new(ones(0)).unwrap().with_ids([0; 0]).unwrap();
        let (mut clones, mut set, mut model) = (vec![index; 3], IdSet::default(), BTreeSet::new());
        let mut earlier = (RowSet::default(), BTreeSet::new());
        for _ in 0..steps {
            let (first, step) = (random.random_range(0..20 * scale), random.random_range(1..3));
            let len = random.random_range(0..15 * scale as usize);
            let ids = Vec::from_iter((first..).step_by(step).take(len).map(|id: i32| Id::from(id)));
            let other = clones[random.random_range(0..3)].clone();
            let index = &mut clones[random.random_range(0..3)];
            let present = Vec::from_iter(ids.iter().filter(|&id| index.position(id).is_some()));
            match random.random_range(0..8) {
                0..3 => drop(index.upsert(ids.iter().rev(), ones(len)).unwrap()),
                3 => index.remove_all(&index.row_set(present).unwrap(), Context::new()).unwrap(),
                4 | 5 => {
                    ids.iter().for_each(|id| assert_eq!(set.insert(id), model.insert(id.clone())))
                }
                6 => ids.iter().for_each(|id| assert_eq!(set.remove(id), model.remove(id))),
                _ => *index = other,
            }
            let rows = set.rows(index).unwrap();
            let right = model.iter().filter(|&id| index.position(id).is_some()).cloned().collect();
            assert_eq!(found(index, &rows), Ok(right));
            assert!(set.len() == model.len() && set.iter().all(|id| model.contains(id)));
            assert!(found(index, &earlier.0).unwrap_or_default().is_subset(&earlier.1));
            earlier = (rows, model.clone());
        }
    }
}

#[test]
fn a_set_of_ids_needs_ids_of_its_type() {
    let (index, mut set) = (Index::new(ones(1)).unwrap(), IdSet::from_iter(["7"]));
    assert_eq!(set.rows(&index.clone().into()), Err(Error::NoIds));
    assert_eq!(set.rows(&index.with_ids([7]).unwrap()), Err(Error::MixedIds { id: "7".into() }));
}
