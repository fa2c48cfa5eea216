//! The ways in which the real microkernel computes a product.

use crate::device::{Accuracy, Gemm};
use crate::scalar::Scalar;
use crate::tuning::host::MIN_SIZE_FOR_3M;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Method {
    Real,
    /// One real product of twice the height and depth (the 1M method of Van Zee, SIAM J. Sci. Comput. 42, 2020). Its
    /// result is C as it lies in memory.
    ///
    /// ```text
    ///   | re c |     | re a   -im a | | re b |
    ///   | im c |  =  | im a    re a | | im b |
    /// ```
    Expanded,
    /// Three real products (3M): of the real parts, of the imaginary parts, and of their sums.
    ThreeProducts,
}

impl Method {
    pub fn of<T: Scalar>(product: &Gemm<T>) -> Self {
        let least = product.a.cols().min(product.c.rows()).min(product.c.cols());
        match T::IS_COMPLEX {
            false => Self::Real,
            true if product.accuracy == Accuracy::Normwise && least >= MIN_SIZE_FOR_3M => Self::ThreeProducts,
            true => Self::Expanded,
        }
    }

    /// The number of real products.
    pub const fn products(self) -> usize {
        if matches!(self, Self::ThreeProducts) { 3 } else { 1 }
    }

    /// The number of a real product's rows for each row of C, and of its terms for each k.
    pub const fn expansion(self) -> usize {
        if matches!(self, Self::Expanded) { 2 } else { 1 }
    }

    /// The reals that an element of A takes when it is packed.
    pub const fn reals_in_a(self) -> usize {
        self.reals_in_b() * self.expansion()
    }

    /// The reals that an element of B takes when it is packed.
    pub const fn reals_in_b(self) -> usize {
        self.products() * self.expansion()
    }
}
