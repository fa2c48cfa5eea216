//! The door to the device: local operations, with their variants reduced to the one case that it runs.
//!
//! Algorithms are safe code, and their blocks have no lifetimes. What makes it sound to follow those here:
//!
//! - A block comes from a routine's operand or its arena, and the routine keeps both allocated until the device is idle.
//! - Operations run in order, except in an [overlap](Context::overlap), whose two sides must not write what the other uses.
//! - The buffers of different [stages](super::Arena::stage) share memory, so a stage must be over before the next starts.
//!
//! The compiler checks neither of the last two. The tests' simulated device checks both, for every operation. That is the
//! reason for every `unsafe` block here.

use super::{Context, Staged};
use crate::device::{Accuracy, Gemm, IndexedCopy, Map, Masked, Op};
use crate::layout::{Block, Mask};
use crate::meter::{count, count_work, flops_of};
use crate::scalar::Scalar;
use crate::trace::Label;

/// The value to store so that `value` is seen through `view`.
fn through<T: Scalar>(view: Block<T>, value: T) -> T {
    if view.is_conjugated() { value.conjugate() } else { value }
}

impl Context {
    pub(crate) fn submit<T: Scalar>(&self, op: Op<T>) {
        let work = op.work();
        let _label = Label::set(op.name());
        // SAFETY: see the module's note.
        unsafe { self.device.submit(op.into()) };
        if !self.device.is_host() {
            count(|totals| totals.device_flops += flops_of::<T>(work));
        }
        count_work::<T>(work);
    }

    /// `c = alpha a b + beta c`.
    pub(crate) fn gemm<T: Scalar>(&self, alpha: T, a: Block<T>, b: Block<T>, beta: T, c: Block<T>) {
        self.multiply(Gemm::new(alpha, a, b, beta, c));
    }

    /// The same, with an error that may be only [normwise](Accuracy::Normwise) small.
    pub(crate) fn gemm3m<T: Scalar>(&self, alpha: T, a: Block<T>, b: Block<T>, beta: T, c: Block<T>) {
        self.multiply(Gemm { accuracy: Accuracy::Normwise, ..Gemm::new(alpha, a, b, beta, c) });
    }

    /// A product of any shape. `c` may be transposed unless `a` is masked.
    pub(crate) fn multiply<T: Scalar>(&self, mut gemm: Gemm<T>) {
        let Gemm { alpha, a, b, beta, c, masked, .. } = gemm;
        assert_eq!((a.rows(), a.cols(), b.cols()), (c.rows(), b.rows(), c.cols()));
        if c.is_empty() || a.is_empty() {
            return self.scale(beta, c, if let Masked::C(mask) = masked { mask } else { Mask::everything(c) });
        }
        gemm.alpha = through(c, alpha);
        gemm.beta = through(c, beta);
        gemm.a = a.oriented_like(c);
        gemm.b = b.oriented_like(c);
        gemm.c = c.stored();
        if c.is_transposed() {
            std::mem::swap(&mut gemm.a, &mut gemm.b);
            gemm.masked = match masked {
                Masked::No => Masked::No,
                Masked::C(mask) => Masked::C(mask.t()),
                Masked::A(_) => unreachable!("a masked operand needs a plain result"),
            };
        }
        self.submit(Op::Gemm(gemm));
    }

    /// An indexed copy of any orientation.
    pub(crate) fn copy_indexed<T: Scalar>(&self, mut copy: IndexedCopy<T>) {
        let to = copy.to;
        if copy.rows.is_empty() || copy.cols.is_empty() {
            return;
        }
        copy.alpha = through(to, copy.alpha);
        copy.beta = through(to, copy.beta);
        copy.from = copy.from.oriented_like(to);
        copy.to = to.stored();
        if to.is_transposed() {
            std::mem::swap(&mut copy.rows, &mut copy.cols);
            copy.mask = copy.mask.t();
        }
        self.submit(Op::Copy(copy));
    }

    /// `to = from`.
    pub(crate) fn assign<T: Scalar>(&self, from: Block<T>, to: Block<T>) {
        self.copy_indexed(IndexedCopy::whole(from, to));
    }

    /// `to += from`.
    pub(crate) fn accumulate<T: Scalar>(&self, from: Block<T>, to: Block<T>) {
        self.copy_indexed(IndexedCopy { beta: T::one(), ..IndexedCopy::whole(from, to) });
    }

    pub(crate) fn map<T: Scalar>(&self, map: Map<T>, a: Block<T>, mask: Mask) {
        let map = match map {
            Map::Fill(value) => Map::Fill(through(a, value)),
            Map::Scale(factor) => Map::Scale(through(a, factor)),
            Map::RealPart => Map::RealPart,
        };
        if !a.is_empty() {
            self.submit(Op::Map { a: a.stored(), mask: if a.is_transposed() { mask.t() } else { mask }, map });
        }
    }

    /// Multiplies the kept elements by `factor`. Zero clears them, even if they are NaN.
    pub(crate) fn scale<T: Scalar>(&self, factor: T, a: Block<T>, mask: Mask) {
        if !factor.is_one() {
            self.map(if factor.is_zero() { Map::Fill(factor) } else { Map::Scale(factor) }, a, mask);
        }
    }

    /// Multiplies each element of `a` by the same one of `factors`. Both are seen as they are stored.
    pub(crate) fn scale_elements<T: Scalar>(&self, a: Block<T>, factors: Block<T>) {
        if !a.is_empty() {
            self.submit(Op::ScaleElements { a, factors });
        }
    }

    pub(crate) fn clear<T: Scalar>(&self, a: Block<T>) {
        self.scale(T::zero(), a, Mask::everything(a));
    }

    pub(crate) fn upload<T>(&self, staged: Staged<T>) {
        if staged.has_two_sides() {
            // SAFETY: see the module's note.
            unsafe { self.device.upload(staged.host.cast(), staged.device.cast()) };
        }
    }

    pub(crate) fn download<T>(&self, staged: Staged<T>) {
        if staged.has_two_sides() {
            // SAFETY: see the module's note.
            unsafe { self.device.download(staged.device.cast(), staged.host.cast()) };
        }
    }
}
