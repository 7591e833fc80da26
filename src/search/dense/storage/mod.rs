//! Where an index's rows lie. Nothing here knows how they are searched.

mod numbers;
mod owner;
mod rows;
mod slots;

pub use self::numbers::Numbers;
pub use self::owner::{External, Owner};
pub use self::rows::StoredRows;
pub use self::slots::{MAX_SLOTS, Slots};
