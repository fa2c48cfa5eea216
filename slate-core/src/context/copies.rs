//! Tells whether ranks that have repeated a computation have got the very same result.

use super::{Context, Staged};
use crate::layout::{Block, Span};
use crate::scalar::{Scalar, fingerprint};

/// What all ranks learn from [`Context::compare_copies`].
pub(crate) struct Comparison {
    /// Whether the copies are known to be the same. Those on GPUs are not, since it is as quick to send one as to fetch them all.
    pub are_identical: bool,
    /// The word of rank 0 of [`Span::All`].
    pub first_ranks_word: usize,
}

impl Context {
    /// Compares the ranks' copies of a packed `block` by a hash of 64 bits, and passes a `word` on in the same messages. Collective.
    pub(crate) fn compare_copies<T: Scalar>(&self, block: Block<T>, word: usize) -> Comparison {
        let all = self.comm(Span::All);
        if all.size() == 1 {
            return Comparison { are_identical: true, first_ranks_word: word };
        }
        let is_host = self.device.is_host();
        let own = if is_host { self.read(Staged { device: block, host: block }, hash) } else { 0 };
        let mut greatest = [own, !own, if all.rank() == 0 { word } else { 0 }];
        all.greatest(&mut greatest, |messages| self.complete(messages));
        Comparison { are_identical: is_host && greatest[0] == !greatest[1], first_ranks_word: greatest[2] }
    }
}

/// Each step is one to one, so a difference in a single number always shows.
fn hash<T: Scalar>(elements: &[T]) -> usize {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mix = |hash: u64, bits: u64| (hash.rotate_left(29) ^ bits).wrapping_mul(ODD);
    let parts = elements.iter().map(|&x| fingerprint(x));
    let (real, imaginary) = parts.fold((0, 0), |(real, imaginary), (re, im)| (mix(real, re), mix(imaginary, im)));
    mix(real, imaginary) as usize
}
