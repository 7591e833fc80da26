//! The id at each position, in chunks that clones share.

use std::sync::Arc;

use crate::Id;

/// The most ids in a chunk. A change to a clone copies one chunk, and the list of them.
pub const CHUNK_LEN: usize = 1024;

/// Ids with their positions, which ascend.
type Chunk = Vec<(usize, Id)>;

/// Each chunk with the least position that belongs in it, in order.
#[derive(Clone, Default)]
pub struct Chunks(Arc<Vec<(usize, Arc<Chunk>)>>);

impl Chunks {
    #[inline]
    pub fn get(&self, position: usize) -> Option<&Id> {
        let (_, chunk) = self.0.get(self.number_of(position))?;
        find(chunk, position).ok().map(|at| &chunk[at].1)
    }

    /// Each position from `first` on, with its id.
    pub fn iter_from(&self, first: usize) -> impl Iterator<Item = &(usize, Id)> {
        self.0[self.number_of(first)..]
            .iter()
            .flat_map(move |(_, chunk)| &chunk[find(chunk, first).unwrap_or_else(|at| at)..])
    }

    pub fn last_position(&self) -> Option<usize> {
        Some(self.0.last()?.1.last()?.0)
    }

    /// Adds one id at any unused position, or up to [`CHUNK_LEN`] at positions above all others.
    pub fn insert(&mut self, ids: Chunk) {
        let Some(&(first, _)) = ids.first() else { return };
        let (number, chunks) = (self.number_of(first), Arc::make_mut(&mut self.0));
        if chunks.is_empty() || ids.len() == CHUNK_LEN {
            return chunks.push((first, ids.into()));
        }
        let chunk = Arc::make_mut(&mut chunks[number].1);
        let at = find(chunk, first).unwrap_or_else(|at| at);
        chunk.splice(at..at, ids);
        if chunk.len() > CHUNK_LEN {
            let upper = chunk.split_off(chunk.len() / 2);
            chunk.shrink_to_fit();
            chunks.insert(number + 1, (upper[0].0, upper.into()));
        }
    }

    pub fn remove(&mut self, position: usize) -> Option<Id> {
        let number = self.number_of(position);
        let at = find(&self.0.get(number)?.1, position).ok()?;
        let chunks = Arc::make_mut(&mut self.0);
        let chunk = Arc::make_mut(&mut chunks[number].1);
        let (_, id) = chunk.remove(at);
        if chunk.is_empty() {
            chunks.remove(number);
        } else if chunk.len() <= chunk.capacity() / 2 {
            chunk.shrink_to(chunk.len() * 3 / 2);
        }
        Some(id)
    }

    /// The bytes that it holds, apart from the text of the ids.
    pub fn memory(&self) -> usize {
        let slots: usize = self.0.iter().map(|(_, chunk)| chunk.capacity()).sum();
        slots * size_of::<(usize, Id)>() + self.0.len() * size_of::<(usize, Arc<Chunk>, Chunk)>()
    }

    /// The chunk where `position` belongs. The first one takes all that lie below the second.
    #[inline]
    fn number_of(&self, position: usize) -> usize {
        self.0.get(1..).unwrap_or_default().partition_point(|&(least, _)| least <= position)
    }
}

/// Where `position` is in `chunk`, or where it belongs.
#[inline]
fn find(chunk: &Chunk, position: usize) -> Result<usize, usize> {
    // Until rows are removed, the positions of an index are consecutive.
    let guess = position.wrapping_sub(chunk[0].0);
    if chunk.get(guess).is_some_and(|&(other, _)| other == position) {
        return Ok(guess);
    }
    chunk.binary_search_by_key(&position, |&(position, _)| position)
}
