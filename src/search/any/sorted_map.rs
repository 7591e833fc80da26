//! A sorted map whose clones share their memory.

use std::sync::Arc;

/// The most entries in a run. A change after a clone copies one run, and a pointer to each.
const RUN: usize = 1024;

type Run<K, V> = Arc<Vec<(K, V)>>;

/// A B-tree of two levels. It is built from sorted entries in one pass, several times as fast as a
/// general persistent map, which inserts them one by one.
#[derive(Clone)]
pub struct SortedMap<K, V> {
    /// In order of key, and none empty.
    runs: Arc<Vec<Run<K, V>>>,
}

impl<K: Ord + Clone, V: Clone> SortedMap<K, V> {
    /// A map of `entries`, whose keys ascend.
    pub fn from_sorted(mut entries: impl Iterator<Item = (K, V)>) -> Self {
        let next_run =
            || Some(Vec::from_iter(entries.by_ref().take(RUN))).filter(|run| !run.is_empty());
        Self { runs: Arc::new(std::iter::from_fn(next_run).map(Arc::new).collect()) }
    }

    /// In order of key.
    pub fn iter(&self) -> impl Iterator<Item = &(K, V)> {
        self.runs.iter().flat_map(|run| run.iter())
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        let (run, entry) = self.find(key);
        Some(&self.runs.get(run)?[entry.ok()?].1)
    }

    /// Adds an entry whose key is new.
    pub fn insert(&mut self, key: K, value: V) {
        let (number, Ok(entry) | Err(entry)) = self.find(&key);
        let runs = Arc::make_mut(&mut self.runs);
        let Some(run) = runs.get_mut(number).map(Arc::make_mut) else {
            return runs.push(Arc::new(vec![(key, value)]));
        };
        run.insert(entry, (key, value));
        if run.len() > RUN {
            let upper = run.split_off(RUN / 2);
            run.shrink_to_fit();
            runs.insert(number + 1, Arc::new(upper));
        }
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let (number, Ok(entry)) = self.find(key) else { return None };
        let runs = Arc::make_mut(&mut self.runs);
        let run = Arc::make_mut(&mut runs[number]);
        let (_, value) = run.remove(entry);
        if run.is_empty() {
            runs.remove(number);
        } else if run.len() < run.capacity() / 4 {
            run.shrink_to_fit();
        }
        Some(value)
    }

    /// The number of the run in which `key` belongs, and the result of a binary search of it.
    fn find(&self, key: &K) -> (usize, Result<usize, usize>) {
        let number = self.runs.partition_point(|run| run[0].0 <= *key).saturating_sub(1);
        let search = |run: &Run<K, V>| run.binary_search_by(|(other, _)| other.cmp(key));
        (number, self.runs.get(number).map_or(Err(0), search))
    }
}

impl<K, V> Default for SortedMap<K, V> {
    fn default() -> Self {
        Self { runs: Arc::default() }
    }
}
