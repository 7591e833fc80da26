//! The one interface that the dense and the sparse index implement.

use std::ops::{ControlFlow, Range};

use super::{AnyRow, AnyRows};
use crate::search::driver;
use crate::{Context, Duplicate, Element, Error, Grouping, Hit, Index, Pair, Search, sparse};

/// A tag that names a layout, and bytes in that layout.
#[cfg(feature = "files")]
type Cache<'a> = (String, Vec<std::borrow::Cow<'a, [u8]>>);

/// Rows with their positions, which ascend. An error ends the change.
type Replacements<'a, 'r> =
    &'a mut dyn ExactSizeIterator<Item = Result<(usize, AnyRow<'r>), Error>>;

type PairSink<'a> = &'a mut dyn FnMut(Pair) -> ControlFlow<()>;

/// Declares the methods in a trait, and gives both kinds of index the same bodies.
macro_rules! define_erased {
    ($($(#[$meta:meta])* fn $name:ident $parameters:tt -> $output:ty $body:block)*) => {
        /// An index with the type of its rows erased.
        pub trait Erased: Send + Sync {
            fn boxed_clone<'s>(&self) -> Box<dyn Erased + 's> where Self: 's;
            $($(#[$meta])* fn $name $parameters -> $output;)*
        }
        define_erased!([T: Element] Index<'_, T>, $($(#[$meta])* fn $name $parameters -> $output $body)*);
        define_erased!([] sparse::Index<'_>, $($(#[$meta])* fn $name $parameters -> $output $body)*);
    };
    ([$($generics:tt)*] $Index:ty, $($method:item)*) => {
        impl<$($generics)*> Erased for $Index {
            fn boxed_clone<'s>(&self) -> Box<dyn Erased + 's> where Self: 's {
                Box::new(self.clone())
            }
            $($method)*
        }
    };
}

define_erased! {
    fn len(&self) -> usize {
        self.len()
    }
    fn next_position(&self) -> usize {
        self.next_position()
    }
    fn memory(&self) -> usize {
        self.memory()
    }
    fn get(&self, position: usize) -> Option<AnyRow<'_>> {
        self.get(position).map(AnyRow::from)
    }
    fn iter(&self) -> Box<dyn Iterator<Item = (usize, AnyRow<'_>)> + '_> {
        Box::new(self.iter().map(|(position, row)| (position, row.into())))
    }
    fn add(&mut self, row: AnyRow) -> Result<usize, Error> {
        self.add(row.try_into()?)
    }
    fn extend_with(&mut self, rows: AnyRows, context: Context) -> Result<Range<usize>, Error> {
        self.extend_with(rows.try_into()?, context)
    }
    fn replace_each(&mut self, rows: Replacements, context: Context) -> Result<(), Error> {
        self.replace_each(rows.map(|row| row.and_then(|(at, row)| Ok((at, row.try_into()?)))), context)
    }
    fn remove_with(&mut self, position: usize, context: Context) -> Result<(), Error> {
        self.remove_with(position, context)
    }
    fn needs_upkeep(&self, rows: usize) -> bool {
        self.needs_upkeep(rows)
    }
    fn search(&self, query: AnyRow, search: Search) -> Result<Vec<Hit>, Error> {
        self.search(query.try_into()?, search)
    }
    fn search_batch(&self, queries: AnyRows, search: Search) -> Result<Vec<Vec<Hit>>, Error> {
        self.search_batch(queries.try_into()?, search)
    }
    fn search_batch_into(&self, queries: AnyRows, search: Search, hits: &mut [Hit], counts: &mut [usize]) -> Result<(), Error> {
        self.search_batch_into(queries.try_into()?, search, hits, counts)
    }
    fn neighbors(&self, search: Search) -> Result<Vec<Vec<Hit>>, Error> {
        self.neighbors(search)
    }
    fn pairs(&self, search: Search, sink: PairSink) -> Result<(), Error> {
        self.pairs(search, sink)
    }
    fn duplicates(&self, search: Search, grouping: Grouping) -> Result<Vec<Duplicate>, Error> {
        self.duplicates(search, grouping)
    }
    /// Roughly the nanoseconds that one query of a batch takes.
    fn query_cost(&self, search: Search) -> usize {
        driver::query_cost(&self.as_scan(None), search)
    }
    /// What a file can hold to make loading faster.
    #[cfg(feature = "files")]
    fn cache(&self) -> Option<Cache<'_>> {
        self.cache()
    }
}

impl Clone for Box<dyn Erased + '_> {
    fn clone(&self) -> Self {
        self.boxed_clone()
    }
}

/// What only the dense index has a use for. A change to one sparse row rebuilds at most one segment,
/// which stays on the calling thread.
impl sparse::Index<'_> {
    fn replace_each<'r>(
        &mut self,
        mut rows: impl Iterator<Item = Result<(usize, sparse::Vector<'r>), Error>>,
        _: Context,
    ) -> Result<(), Error> {
        rows.try_for_each(|row| row.and_then(|(position, row)| self.replace(position, row)))
    }

    fn remove_with(&mut self, position: usize, _: Context) -> Result<(), Error> {
        self.remove(position)
    }

    /// Whether a row sets off a merge depends on its size.
    fn needs_upkeep(&self, _: usize) -> bool {
        true
    }

    #[cfg(feature = "files")]
    fn cache(&self) -> Option<Cache<'_>> {
        None
    }
}
