//! Where an index's rows lie. Nothing here knows how they are searched.

mod chunk;
mod owner;
mod slots;
mod store;

pub use self::owner::{Bytes, External, Owner};
pub use self::slots::{MAX_SLOTS, Slots};
pub use self::store::{RowStore, first_not_finite};
pub use crate::search::position_list::PositionList;
use crate::{Backend, Error, Metric};

/// Rows of any element type, by position. A position that is passed in is that of a live row.
pub trait RowSource: Sync {
    /// The values in a row.
    fn dim(&self) -> usize;
    /// The number of live rows.
    fn len(&self) -> usize;
    /// The position that the next row added will have.
    fn next_position(&self) -> usize;
    /// Whether there is a live row at `position`, which may be any number.
    fn contains(&self, position: usize) -> bool;
    /// The number of chunks, each of which has at most [`MAX_SLOTS`] rows.
    fn chunks(&self) -> usize;
    /// Appends the positions of the live rows of `chunk`. They ascend, from chunk to chunk too.
    fn append_positions(&self, chunk: usize, positions: &mut Vec<usize>);

    /// The rows at `positions`. Unless they are stored as `f32`, they are written to `widened`.
    fn floats<'a>(
        &'a self,
        backend: Backend,
        positions: &[usize],
        widened: &'a mut Vec<f32>,
    ) -> Result<Vec<&'a [f32]>, Error>;

    /// The pair function of `query` with each row at `positions`. A distance is negated.
    fn score(
        &self,
        backend: Backend,
        metric: Metric,
        query: &[f32],
        positions: &[usize],
        scores: &mut [f32],
    );

    /// The positions of all live rows, ascending.
    fn positions(&self) -> Result<Vec<usize>, Error> {
        let mut positions = crate::memory::with_capacity(self.len())?;
        (0..self.chunks()).for_each(|chunk| self.append_positions(chunk, &mut positions));
        Ok(positions)
    }
}
