//! `within_each`, `exclude` and `groups`, over any [`Scan`].
//!
//! A scan knows none of these. It is asked for more rows than `k`, and the excluded ones and the
//! later rows of each group are then dropped. Since a smaller `k` is a prefix of a larger one, that is
//! exact for a query that still has `k` hits, or that got all rows there are. The others are searched
//! again to a greater depth: together at first, and then one by one, each with a filter of its own.

use std::collections::HashSet;

use super::driver::{HitSink, Job, Scan, ScanInfo};
use super::{Hit, RowSet, Search};
use crate::backend::RowFn;
use crate::{Error, memory};

/// Each search of a query asks for this many times as many rows as the one before.
const GROWTH: usize = 4;

/// A block's first few queries are searched ahead of the others, to learn the depth that they need.
const SAMPLE: usize = 16;

/// The options that a scan does not see.
#[derive(Clone, Copy, Default)]
pub(crate) struct PerQuery<'a> {
    pub within: Option<&'a [RowSet]>,
    pub exclude: Option<&'a [RowSet]>,
    pub groups: Option<RowFn<'a, u64>>,
}

impl<'a> PerQuery<'a> {
    /// The name of an option that is set, if any is.
    pub fn name(&self) -> Option<&'static str> {
        (self.within.map(|_| "within_each"))
            .or(self.exclude.map(|_| "exclude"))
            .or(self.groups.map(|_| "groups"))
    }

    /// The sets of both options.
    pub fn sets(&self) -> impl Iterator<Item = &'a RowSet> {
        self.within.into_iter().chain(self.exclude).flatten()
    }

    fn excluded(&self, query: usize) -> Option<&'a RowSet> {
        self.exclude.map(|sets| &sets[query])
    }

    /// Without groups, each row is a group of its own.
    fn group(&self, row: usize) -> u64 {
        self.groups.as_ref().map_or(row as u64, |group| group(row))
    }
}

/// A scan that applies the options to another.
pub(super) struct PerQueryScan<'a> {
    scan: &'a dyn Scan,
    options: PerQuery<'a>,
    /// The largest of the queries' own sets, which stands for all in estimates.
    largest_set: Option<&'a RowSet>,
}

impl<'a> PerQueryScan<'a> {
    /// Takes the options out of `search`, and returns what is left of it too.
    pub fn new<'s: 'a>(
        scan: &'a dyn Scan,
        search: Search<'s>,
    ) -> Result<(Self, Search<'s>), Error> {
        let (options, queries) = (search.per_query, scan.info().queries);
        for (name, sets) in [("within_each", options.within), ("exclude", options.exclude)] {
            if let Some(len) = sets.map(<[_]>::len).filter(|&len| len != queries) {
                return Err(Error::OptionCount { name, len, queries });
            }
        }
        let largest_set = options.within.and_then(|sets| sets.iter().max_by_key(|set| set.len()));
        Ok((Self { scan, options, largest_set }, search.without_per_query()))
    }

    /// Searches for the queries that have the same set together.
    fn scan_by_set(&self, job: Job, sets: &[RowSet]) -> Result<Vec<Vec<Hit>>, Error> {
        let address = |(at, &query): (usize, &usize)| [sets[query].address(), at];
        let mut order = Vec::from_iter(job.queries.iter().enumerate().map(address));
        order.sort_unstable();
        let mut all = vec![Vec::new(); order.len()];
        for same in order.chunk_by(|a, b| a[0] == b[0]) {
            let queries = &Vec::from_iter(same.iter().map(|&[_, at]| job.queries[at]));
            let own = &sets[queries[0]];
            let both = job.search.within.map(|common| common & own);
            let search = &Search { within: Some(both.as_ref().unwrap_or(own)), ..*job.search };
            for (&[_, at], hits) in
                same.iter().zip(self.exclude_and_group(Job { queries, search, ..job })?)
            {
                all[at] = hits;
            }
            (job.poll)()?;
        }
        Ok(all)
    }

    /// Applies `exclude` and `groups`.
    fn exclude_and_group(&self, job: Job) -> Result<Vec<Vec<Hit>>, Error> {
        let (options, k) = (&self.options, job.search.k);
        if options.exclude.is_none() && options.groups.is_none() || k == 0 {
            return self.scan.scan(job);
        }
        let mut all = Vec::from_iter(job.queries.iter().map(|&query| Selection::new(query, k)));
        let (mut rest, mut depth) = (&mut all[..], self.first_depth(job));
        if rest.len() >= 4 * SAMPLE {
            let sample = rest.split_off_mut(..SAMPLE).expect("the length was checked");
            // Groups can need far more rows than guessed, and a second search costs more than depth.
            let factor = if options.groups.is_some() { 3 } else { 1 };
            self.complete(job, sample, depth.saturating_mul(factor))?;
            // One query that had to go deep must not set the depth of all.
            let mut depths = Vec::from_iter(sample.iter().map(|selection| selection.depth));
            depths.sort_unstable();
            let surplus = depths[SAMPLE - 2].saturating_sub(k);
            depth = k.saturating_add(surplus + surplus / 16 + 1);
        }
        self.complete(job, rest, depth)?;
        Ok(all.into_iter().map(|selection| selection.hits).collect())
    }

    /// A guess at the depth that most of the job's queries need.
    fn first_depth(&self, job: Job) -> usize {
        let count = |&query: &usize| self.options.excluded(query).map_or(0, RowSet::len);
        let (k, mut counts) = (job.search.k, Vec::from_iter(job.queries.iter().map(count)));
        counts.sort_unstable();
        // Of many excluded rows, few are likely to be among the best.
        self.depth_for_groups(k).saturating_add(counts[counts.len() / 2].min(k.max(32)))
    }

    /// A guess at how many rows hold that many groups.
    fn depth_for_groups(&self, groups: usize) -> usize {
        if self.options.groups.is_some() { groups.saturating_add(groups - 1) } else { groups }
    }

    /// Searches ever deeper until each selection is complete.
    fn complete(
        &self,
        job: Job,
        selections: &mut [Selection],
        mut depth: usize,
    ) -> Result<(), Error> {
        // Past this depth, a query costs more in a block than alone.
        let deepest = job.search.k.saturating_mul(8).saturating_add(512);
        let mut pending = Vec::from_iter(selections);
        loop {
            let search = &Search { k: depth, ..*job.search };
            for block in pending.chunks_mut(self.scan.block_sizes(search).1.max(1)) {
                let queries = &Vec::from_iter(block.iter().map(|selection| selection.query));
                let found = self.scan.scan(Job { queries, search, ..job })?;
                for (selection, hits) in block.iter_mut().zip(found) {
                    selection.depth = selection.take(&hits, depth, &self.options)?;
                }
                (job.poll)()?;
            }
            pending.retain(|selection| selection.hits_wanted > 0);
            depth = depth.saturating_mul(GROWTH);
            if pending.len() <= 1 || depth > deepest {
                return pending.into_iter().try_for_each(|one| self.complete_alone(job, one));
            }
        }
    }

    /// Filters out the rows that cannot be hits, so that even a group of half the index is passed
    /// in one search.
    fn complete_alone(&self, job: Job, selection: &mut Selection) -> Result<(), Error> {
        let mut depth = self.depth_for_groups(selection.hits_wanted);
        while selection.hits_wanted > 0 {
            let (so_far, filter) = (&*selection, job.search.filter.as_deref());
            let is_wanted =
                |row| so_far.is_new(row, &self.options) && filter.is_none_or(|filter| filter(row));
            let search = &Search { k: depth, ..*job.search }.filter(is_wanted);
            let hits = self.scan.scan(Job { queries: &[selection.query], search, ..job })?;
            selection.take(&hits[0], depth, &self.options)?;
            depth = depth.saturating_mul(GROWTH);
            (job.poll)()?;
        }
        Ok(())
    }

    /// The search whose cost stands for that of each query.
    fn typical<'s>(&'s self, search: &Search<'s>) -> Search<'s> {
        Search { within: self.largest_set.or(search.within), ..*search }
    }
}

impl Scan for PerQueryScan<'_> {
    fn info(&self) -> ScanInfo {
        self.scan.info()
    }

    fn cost(&self, search: &Search) -> usize {
        self.scan.cost(&self.typical(search))
    }

    fn block_sizes(&self, search: &Search) -> (usize, usize) {
        let (least, most) = self.scan.block_sizes(&self.typical(search));
        // Queries with different sets share no work, so even a few are worth a thread each.
        (if self.options.within.is_some() { 1 } else { least }, most)
    }

    fn scan(&self, job: Job) -> Result<Vec<Vec<Hit>>, Error> {
        let Some(sets) = self.options.within else { return self.exclude_and_group(job) };
        self.scan_by_set(job, sets).map_err(|error| match error {
            // The sets took the queries out of order. A search for no hits names the first at fault.
            Error::NonFiniteQuery { .. } => {
                let search = &Search { k: 0, ..*job.search };
                self.scan.scan(Job { search, ..job }).err().unwrap_or(error)
            }
            error => error,
        })
    }

    fn scan_each(&self, job: Job, sink: HitSink) -> Result<(), Error> {
        match self.options.name() {
            None => self.scan.scan_each(job, sink),
            Some(_) => self.scan(job)?.iter_mut().try_for_each(|hits| sink(hits)),
        }
    }
}

/// The first few hits of one query, which are final.
struct Selection {
    query: usize,
    hits: Vec<Hit>,
    /// The groups of `hits`.
    groups: HashSet<u64>,
    /// How many more hits there may be.
    hits_wanted: usize,
    /// How many rows it read of its last search without a filter of its own.
    depth: usize,
}

impl Selection {
    fn new(query: usize, k: usize) -> Self {
        Self { query, hits: Vec::new(), groups: HashSet::new(), hits_wanted: k, depth: 0 }
    }

    fn is_excluded(&self, row: usize, options: &PerQuery) -> bool {
        options.excluded(self.query).is_some_and(|rows| rows.contains(row))
    }

    /// Whether `row` could be the next hit.
    fn is_new(&self, row: usize, options: &PerQuery) -> bool {
        !self.is_excluded(row, options) && !self.groups.contains(&options.group(row))
    }

    /// Takes what is new in the result of a search for `depth` rows, and returns how many it read.
    fn take(&mut self, found: &[Hit], depth: usize, options: &PerQuery) -> Result<usize, Error> {
        let most = self.hits_wanted.min(found.len());
        memory::reserve(&mut self.hits, most)?;
        let bytes = (self.hits.len() + most) as u128 * size_of::<u64>() as u128;
        self.groups.try_reserve(most).map_err(|_| Error::Allocation { bytes })?;
        for (hit, read) in found.iter().zip(1..) {
            if !self.is_excluded(hit.index, options) && self.groups.insert(options.group(hit.index))
            {
                self.hits.push(*hit);
                self.hits_wanted -= 1;
                if self.hits_wanted == 0 {
                    return Ok(read);
                }
            }
        }
        if found.len() < depth {
            self.hits_wanted = 0;
        }
        Ok(found.len())
    }
}
