//! Submits local operations to the target. Transposed and conjugated results are first reduced to the plain case.
//!
//! Algorithms are safe code, and their blocks have no lifetimes. It is sound to follow those blocks here because:
//!
//! - A block comes from a routine's operand or its arena, and the routine keeps both allocated until the target is
//!   idle.
//! - Every operation is [checked](Op::checked_for) as it is submitted. Its blocks lie in the target's memory, their
//!   shapes fit each other, and its indices lie within them.
//! - Operations run in order, except in an [overlap](Context::overlap). Neither side of an overlap may write what the
//!   other uses.
//! - The buffers of different [stages](super::Arena::stage) share memory, so one stage must end before the next starts.
//!
//! The last two rules are checked only by the tests' simulated device, for every operation. Together, these are the
//! reason for every `unsafe` block here.

use super::{Context, Staged};
use crate::device::{Accuracy, Gemm, IndexedCopy, Map, Masked, Op};
use crate::layout::{Block, Mask};
use crate::meter::{count, count_work, flops_of};
use crate::scalar::Scalar;
use crate::trace::Label;

/// The value to store so that it reads as `value` through `view`, which may be conjugated.
fn through<T: Scalar>(view: Block<T>, value: T) -> T {
    if view.is_conjugated() { value.conjugate() } else { value }
}

/// Returns the same copy with a destination that is neither transposed nor conjugated, or `None` if it is empty.
fn with_plain_destination<T: Scalar>(mut copy: IndexedCopy<T>) -> Option<IndexedCopy<T>> {
    let to = copy.to;
    if copy.rows.is_empty() || copy.cols.is_empty() {
        return None;
    }
    copy.alpha = through(to, copy.alpha);
    copy.beta = through(to, copy.beta);
    copy.from = copy.from.oriented_like(to);
    copy.to = to.stored();
    if to.is_transposed() {
        std::mem::swap(&mut copy.rows, &mut copy.cols);
        copy.mask = copy.mask.t();
    }
    Some(copy)
}

impl Context {
    /// Queues an operation on the target, and counts its work.
    #[inline(never)]
    pub(crate) fn submit<T: Scalar>(&self, op: Op<T>) {
        let work = op.work();
        let _label = Label::set(op.name());
        // SAFETY: see the module's note.
        unsafe { self.device.submit(op.checked_for(&*self.device)) };
        if !self.device.is_host() {
            count(|totals| totals.device_flops += flops_of::<T>(work));
        }
        count_work::<T>(work);
    }

    /// `c = alpha a b + beta c`.
    #[inline(never)]
    pub(crate) fn gemm<T: Scalar>(&self, alpha: T, a: Block<T>, b: Block<T>, beta: T, c: Block<T>) {
        self.multiply(Gemm::new(alpha, a, b, beta, c));
    }

    /// `c = alpha a b + beta c`, with an error that need only be small [in norm](Accuracy::Normwise).
    #[inline(never)]
    pub(crate) fn gemm3m<T: Scalar>(&self, alpha: T, a: Block<T>, b: Block<T>, beta: T, c: Block<T>) {
        self.multiply(Gemm { accuracy: Accuracy::Normwise, ..Gemm::new(alpha, a, b, beta, c) });
    }

    /// Queues a product whose operands may be empty. `c` may be transposed, unless `a` is masked.
    #[inline(never)]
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

    /// Queues an indexed copy whose blocks may be empty, transposed or conjugated.
    #[inline(never)]
    pub(crate) fn copy_indexed<T: Scalar>(&self, copy: IndexedCopy<T>) {
        if let Some(copy) = with_plain_destination(copy) {
            self.submit(Op::Copy(copy));
        }
    }

    /// Like [`Context::copy_indexed`] for each of the `copies`, which must be
    /// [alike](crate::device::Device::submit_copies).
    pub(crate) fn copy_together<T: Scalar>(&self, copies: impl Iterator<Item = IndexedCopy<T>>) {
        let checked = |copy: IndexedCopy<T>| Op::Copy(copy).checked_for(&*self.device);
        let _label = Label::set("copy");
        // SAFETY: see the module's note.
        unsafe { self.device.submit_copies(&mut copies.filter_map(with_plain_destination).map(checked)) };
    }

    /// `to = from`.
    #[inline(never)]
    pub(crate) fn assign<T: Scalar>(&self, from: Block<T>, to: Block<T>) {
        self.copy_indexed(IndexedCopy::whole(from, to));
    }

    /// `to += from`.
    #[inline(never)]
    pub(crate) fn accumulate<T: Scalar>(&self, from: Block<T>, to: Block<T>) {
        self.copy_indexed(IndexedCopy { beta: T::one(), ..IndexedCopy::whole(from, to) });
    }

    /// Changes each element of `a` that `mask` keeps.
    #[inline(never)]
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

    /// Multiplies the elements that `mask` keeps by `factor`. Zero clears them, even if they are NaN.
    #[inline(never)]
    pub(crate) fn scale<T: Scalar>(&self, factor: T, a: Block<T>, mask: Mask) {
        if !factor.is_one() {
            self.map(if factor.is_zero() { Map::Fill(factor) } else { Map::Scale(factor) }, a, mask);
        }
    }

    /// Multiplies each element of `a` by the element of `factors` in the same position. Neither block is transposed.
    pub(crate) fn scale_elements<T: Scalar>(&self, a: Block<T>, factors: Block<T>) {
        if !a.is_empty() {
            self.submit(Op::ScaleElements { a, factors });
        }
    }

    #[inline(never)]
    pub(crate) fn clear<T: Scalar>(&self, a: Block<T>) {
        self.scale(T::zero(), a, Mask::everything(a));
    }

    /// Queues a copy from the host to the target.
    pub(crate) fn upload<T>(&self, staged: Staged<T>) {
        if staged.has_two_sides() {
            // SAFETY: see the module's note.
            unsafe { self.device.upload(staged.host.cast(), staged.device.cast()) };
        }
    }

    /// Queues a copy from the target to the host. The copy is complete after the next wait.
    pub(crate) fn download<T>(&self, staged: Staged<T>) {
        if staged.has_two_sides() {
            // SAFETY: see the module's note.
            unsafe { self.device.download(staged.device.cast(), staged.host.cast()) };
        }
    }
}
