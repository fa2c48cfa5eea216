//! The door to the device: local operations, with their variants reduced to the one case that it runs.

use super::{Context, Staged};
use crate::device::{Gemm, IndexedCopy, Map, Masked, Op};
use crate::layout::{Block, Mask, Runs};
use crate::meter::count_work;
use crate::scalar::Scalar;
use crate::trace::Label;

/// The value to store so that `value` is seen through `view`.
fn through<T: Scalar>(view: Block<T>, value: T) -> T {
    if view.is_conjugated() { value.conjugate() } else { value }
}

impl Context {
    pub(crate) fn submit<T: Scalar>(&self, op: Op<T>) {
        let (work, _label) = (op.work(), Label::set(op.name()));
        self.device.submit(op.into());
        count_work::<T>(work);
    }

    /// `c = alpha a b + beta c`, accurate in norm.
    pub(crate) fn product<T: Scalar>(&self, alpha: T, a: Block<T>, b: Block<T>, beta: T, c: Block<T>) {
        self.gemm(Gemm { alpha, a, b, beta, c, masked: Masked::No, normwise: true });
    }

    /// `c = alpha a b + beta c`, with the usual bound on the error of each element.
    pub(crate) fn exact_product<T: Scalar>(&self, alpha: T, a: Block<T>, b: Block<T>, beta: T, c: Block<T>) {
        self.gemm(Gemm { alpha, a, b, beta, c, masked: Masked::No, normwise: false });
    }

    /// A product of any shape. `c` may be transposed unless `a` is masked.
    pub(crate) fn gemm<T: Scalar>(&self, mut gemm: Gemm<T>) {
        let Gemm { alpha, a, b, beta, c, masked, .. } = gemm;
        assert_eq!((a.rows(), a.cols(), b.cols()), (c.rows(), b.rows(), c.cols()));
        if c.is_empty() || a.is_empty() {
            return self.scale(beta, c, if let Masked::C(mask) = masked { mask } else { Mask::everything(c) });
        }
        (gemm.alpha, gemm.beta, gemm.c) = (through(c, alpha), through(c, beta), c.stored());
        (gemm.a, gemm.b) = (a.oriented_like(c), b.oriented_like(c));
        if c.is_transposed() {
            (gemm.a, gemm.b) = (gemm.b, gemm.a);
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
        (copy.alpha, copy.beta) = (through(to, copy.alpha), through(to, copy.beta));
        (copy.from, copy.to) = (copy.from.oriented_like(to), to.stored());
        if to.is_transposed() {
            (copy.rows, copy.cols, copy.mask) = (copy.cols, copy.rows, copy.mask.t());
        }
        self.submit(Op::Copy(copy));
    }

    /// `to = from`.
    pub(crate) fn assign<T: Scalar>(&self, from: Block<T>, to: Block<T>) {
        assert_eq!((from.rows(), from.cols()), (to.rows(), to.cols()));
        let (rows, cols, mask) = (Runs::identity(to.rows()), Runs::identity(to.cols()), Mask::everything(to));
        self.copy_indexed(IndexedCopy {
            alpha: T::one(),
            from,
            beta: T::zero(),
            to,
            rows,
            cols,
            mask,
            masks_source: false,
        });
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

    pub(crate) fn clear<T: Scalar>(&self, a: Block<T>) {
        self.scale(T::zero(), a, Mask::everything(a));
    }

    pub(crate) fn upload<T>(&self, staged: Staged<T>) {
        if staged.has_two_sides() {
            self.device.upload(staged.host.cast(), staged.device.cast());
        }
    }

    pub(crate) fn download<T>(&self, staged: Staged<T>) {
        if staged.has_two_sides() {
            self.device.download(staged.device.cast(), staged.host.cast());
        }
    }

    /// Waits for the device, and shows `look` a block's elements.
    pub(crate) fn read<T, R>(&self, staged: Staged<T>, look: impl FnOnce(&mut [T]) -> R) -> R {
        self.download(staged);
        self.device.wait();
        // SAFETY: host memory, which nothing queued still uses.
        look(unsafe { staged.host.elements() })
    }

    /// Lets `fill` set all of a block's elements, and sends them to the device.
    pub(crate) fn write<T>(&self, staged: Staged<T>, fill: impl FnOnce(&mut [T])) {
        self.device.wait();
        // SAFETY: host memory, which nothing queued still uses.
        fill(unsafe { staged.host.elements() });
        self.upload(staged);
    }
}
