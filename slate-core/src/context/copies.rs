//! Tells whether ranks that have repeated a computation have got identical results.

use super::Context;
use crate::layout::{Block, Span};
use crate::scalar::{Scalar, fingerprint};

/// What all ranks learn from [`Context::compare_copies`].
pub(crate) struct Comparison {
    /// Whether the copies are known to be identical. Copies on GPUs are not compared, because sending one copy to all
    /// ranks is as fast as downloading every copy.
    pub are_identical: bool,
    /// The `word` that rank 0 of [`Span::All`] passed.
    pub first_ranks_word: usize,
}

impl Context {
    /// Compares the ranks' copies of a packed `block` by a 64-bit hash. The same messages broadcast the first rank's
    /// `word`. Collective.
    pub(crate) fn compare_copies<T: Scalar>(&self, block: Block<T>, word: usize) -> Comparison {
        let all = self.comm(Span::All);
        if all.size() == 1 {
            return Comparison { are_identical: true, first_ranks_word: word };
        }
        let own = block.on_host().map_or(0, |block| self.borrow(block, |matrix| hash(matrix.into_slice())));
        // The greatest complement is the complement of the least hash.
        let mut greatest = [own, !own, if all.rank() == 0 { word } else { 0 }];
        all.greatest(&mut greatest, &|| self.help_with_bulk());
        Comparison { are_identical: block.is_on_host() && greatest[0] == !greatest[1], first_ranks_word: greatest[2] }
    }
}

/// Hashes the elements. Each mixing step is one to one, so a difference in a single number always shows.
fn hash<T: Scalar>(elements: &[T]) -> usize {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mix = |hash: u64, bits: u64| (hash.rotate_left(29) ^ bits).wrapping_mul(ODD);
    let parts = elements.iter().map(|&x| fingerprint(x));
    let (real, imaginary) = parts.fold((0, 0), |(real, imaginary), (re, im)| (mix(real, re), mix(imaginary, im)));
    mix(real, imaginary) as usize
}
