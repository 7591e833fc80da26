//! The ways to search one part: by the bounds that codes give, or by exact scores.

mod codes;
mod pairs;
mod tiles;

pub use self::codes::{Rotated, encoder_for};
use super::block::Block;
use super::part::Part;
use super::shortlists::Shortlists;
use crate::search::dense::screening::Encoder;
use crate::search::dense::storage::Slots;
use crate::{Element, Error};

/// Some queries of a block against one part.
pub struct Visit<'v, 'a, T> {
    pub part: &'a Part<'a, T>,
    /// The part that will probably come next.
    pub next: Option<&'a Part<'a, T>>,
    /// The rows that count, and how many they are.
    pub allowed: Slots,
    pub rows: usize,
    pub queries: &'v [usize],
    /// Empty, or for every query of the block, its [`closeness`](super::nearest::Nearest::closeness).
    pub closeness: &'v [f32],
}

/// One way to search a part.
pub trait Stage<'a, T>: Send {
    /// Whether it can take the visit, and should cost less than the stages after it.
    fn suits(&self, visit: &Visit<T>) -> bool;

    /// Puts every allowed row that could be a hit on the query's shortlist, or offers its score.
    fn run(
        &mut self,
        visit: &Visit<'_, 'a, T>,
        shortlists: &mut Shortlists<'a, T>,
    ) -> Result<(), Error>;

    /// How many exact scores it can leave to be computed, and still cost less than the next stage.
    fn worth(&self, visit: &Visit<T>) -> usize;

    /// Forgets what it has learnt about the queries, because the parts to come are of another kind.
    fn restart(&mut self) {}

    /// See [`Work::levels_read`](super::Work::levels_read).
    fn levels_read(&self) -> usize {
        0
    }
}

/// The stages for `block`, in order of preference. The last suits every visit.
/// They screen by codes if there is an `encoder`.
pub fn for_block<'a, T: Element>(
    block: &Block<'a, T>,
    encoder: Option<Encoder>,
    rotated: Option<&'a Rotated<'a>>,
) -> impl Iterator<Item = Box<dyn Stage<'a, T> + 'a>> + use<'a, T> {
    let stages: [Option<Box<dyn Stage<'a, T> + 'a>>; 3] = [
        encoder.map(|encoder| {
            Box::new(codes::CodeStage::new(encoder, block.queries.len(), rotated)) as _
        }),
        Some(Box::new(tiles::TileStage { dim: block.index.dim() })),
        Some(Box::new(pairs::PairStage)),
    ];
    stages.into_iter().flatten()
}
