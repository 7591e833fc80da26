//! The dense library through its public API, on every back end that the CPU has.
//!
//! It is one program, so that it is compiled once, and `.ci/targets` can run it in emulators.

/// Calls a generic function for each element type.
macro_rules! for_each_element {
    ($check:ident) => {
        $check::<f32>();
        $check::<i8>();
        $check::<u8>();
        #[cfg(feature = "half")]
        $check::<half::f16>();
        #[cfg(feature = "half")]
        $check::<half::bf16>();
    };
}

mod data;
mod machine;
mod oracle;

mod allocation;
#[cfg(feature = "ndarray")]
mod arrays;
mod bands;
mod bits;
mod cases;
mod checksum;
mod doubles;
mod each;
mod errors;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod flush_to_zero;
mod joins;
mod large;
mod matrices;
mod maxsim;
mod metrics;
#[cfg(unix)]
mod pages;
mod pairs;
mod search;
#[cfg(feature = "rayon")]
mod threads;
mod updates;
