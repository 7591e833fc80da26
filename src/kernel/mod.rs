//! The inner loops, each written once over the traits in [`lanes`].
//!
//! Everything here is safe code. Generic functions and their closures are
//! `#[inline(always)]`: they get their instruction set from the entry point that they are inlined
//! into, and a copy left out of line would still be right but ten times slower.
//!
//! Small arrays are filled by index loops. `array::from_fn` and `array::map` are inlined too late for
//! the compiler to optimise around them, and take long to compile.

// Loops over a few registers index several arrays by one constant-bounded counter.
#![allow(clippy::needless_range_loop)]
// Only a closure can be marked for inlining where it is passed.
#![allow(clippy::redundant_closure)]
// Only x86 uses every kernel.
#![cfg_attr(not(backend_x86), allow(dead_code))]

/// Runs `body` for each `index` below a constant of at most 4. The compiler would unroll the loop
/// too, but only after optimising it as a loop in every kernel that it is inlined into.
macro_rules! unrolled {
    (for $index:ident in 0..$count:expr => $body:expr) => {{
        const { assert!($count <= 4) };
        unrolled!(@ $index, $count, $body, 0 1 2 3)
    }};
    (@ $index:ident, $count:expr, $body:expr, $($value:literal)*) => {{
        $(if const { $value < $count } {
            let $index: usize = $value;
            $body;
        })*
    }};
}

#[cfg(feature = "bytes")]
pub mod bits;
mod block;
#[cfg(feature = "search")]
pub mod byte_lanes;
mod careful;
#[cfg(feature = "search")]
pub mod cascade;
#[cfg(feature = "search")]
pub mod codes;
pub mod doubles;
#[cfg(feature = "search")]
pub mod encode;
#[cfg(feature = "search")]
pub mod exact;
pub mod lanes;
pub mod many;
pub mod maxsim;
#[cfg(feature = "search")]
pub mod ordered;
pub mod pair;
#[cfg(feature = "f64")]
pub mod pair_f64;
pub mod real;
pub mod strip;
mod sums;
mod terms;
pub mod tile;
pub mod value;
