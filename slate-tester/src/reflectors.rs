//! Applies the Q of a QR factorization to a vector, one reflector at a time and without the library's routines.

use slate::{Diag, Scalar, Uplo};
use slate_core::comm::Reduction;

use crate::factor::Factor;
use crate::number::{NAN, Number, widen};
use crate::options::Trans;
use crate::world::{all_reduce, all_reduce_one};

/// The product of the reflectors `I - tau v vᴴ`.
pub struct Reflectors {
    each: Vec<Reflector>,
    nb: usize,
}

struct Reflector {
    tau: Number,
    /// This rank's elements of the Householder vector, as (row, value).
    v: Vec<(usize, Number)>,
}

impl Reflectors {
    /// Reads the reflectors from below the diagonal of `stored`, which is distributed in blocks of `nb` columns. A
    /// missing tau is taken as NaN.
    pub fn new<T: Scalar>(stored: &Factor<'_>, taus: &[T], nb: usize) -> Self {
        let v = stored.trapezoid(Uplo::Lower, Diag::Unit);
        let mut each: Vec<_> =
            (0..v.shape.1).map(|j| Reflector { tau: taus.get(j).map_or(NAN, |&tau| widen(tau)), v: vec![] }).collect();
        v.for_each(&mut |i, j, x| each[j].v.push((i, x)));
        Self { each, nb }
    }

    /// Returns `op(Q) x`, for a vector that is replicated on every rank. Collective.
    pub fn times(&self, trans: Trans, mut x: Vec<Number>) -> Vec<Number> {
        if trans == Trans::T {
            let conjugate = |x: Vec<Number>| x.iter().map(Number::conj).collect();
            return conjugate(self.times(Trans::C, conjugate(x)));
        }
        let in_order = |count: usize| (0..count).map(move |i| if trans == Trans::N { count - 1 - i } else { i });
        let blocks: Vec<_> = self.each.chunks(self.nb).collect();
        for block in in_order(blocks.len()).map(|index| blocks[index]) {
            // Within a block of columns each row has one owner, so the other ranks need its changes only after the
            // block.
            let mut change = vec![Number::ZERO; x.len()];
            for Reflector { tau, v } in in_order(block.len()).map(|index| &block[index]) {
                let own: Number = v.iter().map(|&(i, v)| v.conj() * (x[i] + change[i])).sum();
                let step = all_reduce_one(own, Reduction::Sum) * if trans == Trans::N { *tau } else { tau.conj() };
                v.iter().for_each(|&(i, v)| change[i] -= step * v);
            }
            x.iter_mut().zip(all_reduce(&change, Reduction::Sum)).for_each(|(x, change)| *x += change);
        }
        x
    }
}
