//! What the screening kernels ask of an instruction set.

use super::lanes::Lanes;

/// Lanes that can also multiply 8-bit codes. Each 32-bit lane serves one row.
pub trait ByteLanes: Lanes {
    /// One register of 32-bit lanes.
    type Words: bytemuck::Pod;
    /// Whether the running sums are of 16 bits, and so must start afresh every few levels.
    const SHORT_SUMS: bool;

    /// The first `WIDTH` words, each four codes plus 128.
    fn load_codes(self, words: &[u32]) -> Self::Words;
    /// The word that running sums start from, to cancel that 128, if the query's codes in the low
    /// and high halves of its words add up to `code_sums`.
    fn start(self, code_sums: [i32; 2]) -> u32;
    /// `word` in every lane.
    fn splat_word(self, word: u32) -> Self::Words;
    /// Adds each row's four products with the four signed codes in that lane of `query`.
    fn multiply_codes(
        self,
        rows: Self::Words,
        query: Self::Words,
        sums: Self::Words,
    ) -> Self::Words;
    /// The sum of `i32` lanes.
    fn add_words(self, a: Self::Words, b: Self::Words) -> Self::Words;
    /// `dots`, one `i32` a lane, plus the running `sums`.
    #[inline(always)]
    fn add_sums(self, dots: Self::Words, sums: Self::Words) -> Self::Words {
        self.add_words(dots, sums)
    }
    /// `i32` lanes as `f32`.
    fn to_floats(self, words: Self::Words) -> Self::Vector;
    /// The lowest byte of each of the first 32 lanes of `vectors`, in order.
    fn low_bytes(self, vectors: [Self::Vector; 4]) -> [u32; 8];
    /// What limits each lane's code: its magnitude, and with short sums that of its neighbour in
    /// the same half of a word too.
    fn code_sizes(self, vector: Self::Vector) -> Self::Vector;
    /// One bit for each lane in which `a >= b`.
    fn at_least(self, a: Self::Vector, b: Self::Vector) -> u32;
}
