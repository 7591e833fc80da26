//! Vectors of bits, packed eight to a byte in any one order.

use crate::pair::assert_lengths;
use crate::{Backend, Candidates, Context, Error};

on_backend! {
    /// The Hamming distance of two vectors of packed bits: the number of bits that differ.
    ///
    /// # Panics
    /// If the lengths differ. [`try_hamming`] returns the error instead.
    ///
    /// ```
    /// assert_eq!(cosimd::hamming(&[0b1010, 0xff], &[0b0110, 0xff]), 2);
    /// ```
    pub fn hamming(self, a: &[u8], b: &[u8]) -> u64 {
        assert_lengths(a, b);
        self.bit_kernels().hamming(a, b)
    }

    /// The Jaccard distance of two vectors of packed bits: the bits that differ, as a share of those
    /// that are set in either. It is 0 if no bit is set, as in SciPy.
    ///
    /// # Panics
    /// If the lengths differ. [`try_jaccard`] returns the error instead.
    ///
    /// ```
    /// assert_eq!(cosimd::jaccard(&[0b0111], &[0b1110]), 0.5);
    /// ```
    pub fn jaccard(self, a: &[u8], b: &[u8]) -> f64 {
        assert_lengths(a, b);
        self.bit_kernels().jaccard(a, b)
    }
}

on_context! {
    /// Writes the [`hamming`] distance from `query` to each of `rows` to `out`.
    ///
    /// # Errors
    /// If a row is missing or differs from `query` in length, or `out` is not one value for each row.
    ///
    /// ```
    /// let mut distances = [0; 2];
    /// cosimd::hammings_into(&[0b0011], &[[0b0001], [0b1100]], &mut distances)?;
    /// assert_eq!(distances, [1, 4]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn hammings_into(self, query: &[u8], rows: impl Candidates<u8>, out: &mut [u64]) -> Result<(), Error> {
        let kernels = self.backend.bit_kernels();
        self.one_against_many(query, rows, out, |query, rows, out| kernels.hammings(query, rows, out))
    }

    /// Writes the [`jaccard`] distance from `query` to each of `rows` to `out`.
    ///
    /// # Errors
    /// If a row is missing or differs from `query` in length, or `out` is not one value for each row.
    ///
    /// ```
    /// let mut distances = [0.0; 2];
    /// cosimd::jaccards_into(&[0b0011], &[[0b0001], [0b1100]], &mut distances)?;
    /// assert_eq!(distances, [0.5, 1.0]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn jaccards_into(self, query: &[u8], rows: impl Candidates<u8>, out: &mut [f64]) -> Result<(), Error> {
        let kernels = self.backend.bit_kernels();
        self.one_against_many(query, rows, out, |query, rows, out| kernels.jaccards(query, rows, out))
    }
}

fallible! {
    try_hamming: hamming(u8) -> u64, "&[1], &[1, 2]";
    try_jaccard: jaccard(u8) -> f64, "&[1], &[1, 2]";
}
