//! Ids by position, and positions by id. A clone shares all that it does not change.

use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock};

use hashbrown::hash_table::Entry::{Occupied, Vacant};
use hashbrown::{DefaultHashBuilder, HashTable};

use super::chunks::{CHUNK_LEN, Chunks};
use crate::search::row_set::Lineage;
use crate::{Context, Error, Id};

/// A large table has this many hash tables, so that a change to a clone copies only one of them.
const SHARDS: usize = 256;
/// A table of up to this many ids has one hash table.
const MOST_UNSHARDED: usize = 4096;

#[derive(Clone)]
pub struct IdTable {
    pub chunks: Chunks,
    /// One, or [`SHARDS`].
    shards: Arc<Vec<Arc<HashTable<Entry>>>>,
    /// Counts removals, as the lineage of an index counts positions.
    pub removals: Lineage,
    pub len: usize,
    text_bytes: usize,
}

/// It keeps a part of its id's hash, so that a hash table can grow without reading any id.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Entry {
    hash: u32,
    position: usize,
}

impl Entry {
    fn new(position: usize, id: &Id) -> Self {
        static HASHER: LazyLock<DefaultHashBuilder> = LazyLock::new(Default::default);
        let hash = HASHER.hash_one(id);
        Self { hash: (hash ^ hash >> 32) as u32, position }
    }

    /// `shards` is a power of two.
    fn shard(self, shards: usize) -> usize {
        self.hash as usize & (shards - 1)
    }

    /// A hash table reads both the lowest and the highest bits, which must vary within a shard.
    fn wide_hash(&self) -> u64 {
        u64::from(self.hash.rotate_right(SHARDS.ilog2())).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }
}

impl Default for IdTable {
    fn default() -> Self {
        let shards = vec![Arc::default()].into();
        Self { chunks: Chunks::default(), shards, removals: Lineage::new(0), len: 0, text_bytes: 0 }
    }
}

impl IdTable {
    /// In order of position.
    pub fn ids(&self) -> impl Iterator<Item = &Id> {
        self.chunks.iter_from(0).map(|(_, id)| id)
    }

    pub fn position(&self, id: &Id) -> Option<usize> {
        let key = Entry::new(0, id);
        let is_id =
            |entry: &Entry| entry.hash == key.hash && self.chunks.get(entry.position) == Some(id);
        let shard = &self.shards[key.shard(self.shards.len())];
        shard.find(key.wide_hash(), is_id).map(|entry| entry.position)
    }

    /// Adds ids as [`Chunks::insert`] does. If one is repeated, the table must be dropped.
    pub fn insert(&mut self, ids: Vec<(usize, Id)>) -> Result<(), Error> {
        let entries = Vec::from_iter(ids.iter().map(|(position, id)| Entry::new(*position, id)));
        self.text_bytes += ids.iter().map(|(_, id)| id.heap_size()).sum::<usize>();
        self.len += ids.len();
        self.chunks.insert(ids);
        self.shard_if_large();
        let (shards, id) = (Arc::make_mut(&mut self.shards), |at| self.chunks.get(at));
        for entry in entries {
            let has_same_id = |other: &Entry| {
                other.hash == entry.hash && id(other.position) == id(entry.position)
            };
            match shard_mut(shards, entry).entry(entry.wide_hash(), has_same_id, Entry::wide_hash) {
                Occupied(_) => {
                    let id = id(entry.position).expect("it was inserted").clone();
                    return Err(Error::RepeatedId { id });
                }
                Vacant(place) => drop(place.insert(entry)),
            }
        }
        Ok(())
    }

    /// Adds any number of ids, whose positions ascend and are above all others. It can be cancelled
    /// after each [`CHUNK_LEN`] of them, and after any error the table must be dropped.
    pub fn extend(
        &mut self,
        ids: &mut dyn Iterator<Item = (usize, Id)>,
        context: Context,
    ) -> Result<(), Error> {
        loop {
            let chunk = Vec::from_iter(ids.take(CHUNK_LEN));
            if chunk.len() < CHUNK_LEN {
                return self.insert(chunk);
            }
            self.insert(chunk)?;
            context.tracker(0).check()?;
        }
    }

    pub fn remove(&mut self, position: usize) {
        let Some(id) = self.chunks.remove(position) else { return };
        self.removals.step();
        self.len -= 1;
        self.text_bytes -= id.heap_size();
        let key = Entry::new(position, &id);
        let shard = shard_mut(Arc::<Vec<_>>::make_mut(&mut self.shards), key);
        if let Ok(entry) = shard.find_entry(key.wide_hash(), |entry| entry.position == position) {
            entry.remove();
        }
        if shard.len() < shard.capacity() / 4 {
            shard.shrink_to(shard.len() * 3 / 2, Entry::wide_hash);
        }
    }

    /// The bytes that it holds.
    pub fn memory(&self) -> usize {
        let shards =
            self.shards.iter().map(|shard| size_of_val(&**shard) + shard.allocation_size());
        self.chunks.memory() + self.text_bytes + shards.sum::<usize>()
    }

    fn shard_if_large(&mut self) {
        if let [only] = &self.shards[..]
            && self.len > MOST_UNSHARDED
        {
            let mut shards = vec![Arc::default(); SHARDS];
            for &entry in only.iter() {
                shard_mut(&mut shards, entry).insert_unique(
                    entry.wide_hash(),
                    entry,
                    Entry::wide_hash,
                );
            }
            self.shards = shards.into();
        }
    }
}

fn shard_mut(shards: &mut [Arc<HashTable<Entry>>], entry: Entry) -> &mut HashTable<Entry> {
    Arc::make_mut(&mut shards[entry.shard(shards.len())])
}
