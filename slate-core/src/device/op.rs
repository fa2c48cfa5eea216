//! The operations that a device runs.
//!
//! Callers reduce the variants of an operation to one case before they submit it. Unless an operation's description
//! says otherwise, no block is empty, and a block that is written is neither transposed nor conjugated.

use std::any::Any;
use std::ops::Range;

use num_complex::Complex;

use super::cauchy::Cauchy;
use super::chase::Chase;
use super::sweeps::{Sweeping, Sweeps};
use crate::layout::{Block, Mask, Runs, Uplo};
use crate::scalar::{Precision, Scalar};

/// The matrix product `c = alpha a b + beta c`. With `beta = 0`, `c` is not read. An operand that is conjugated but not
/// transposed may be slow, because no BLAS accepts such an operand.
#[derive(Clone, Copy)]
pub struct Gemm<T> {
    /// The multiplier of the product.
    pub alpha: T,
    /// The left operand.
    pub a: Block<T>,
    /// The right operand.
    pub b: Block<T>,
    /// The multiplier of `c`.
    pub beta: T,
    /// The result.
    pub c: Block<T>,
    /// The operand, if any, that is restricted by a mask.
    pub masked: Masked,
    /// The error bound that a product must meet.
    pub accuracy: Accuracy,
}

impl<T> Gemm<T> {
    /// Creates a product with no mask, and with the usual componentwise error bound.
    pub fn new(alpha: T, a: Block<T>, b: Block<T>, beta: T, c: Block<T>) -> Self {
        Self { alpha, a, b, beta, c, masked: Masked::No, accuracy: Accuracy::Componentwise }
    }
}

/// The error bound that a product must meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accuracy {
    /// The bound of the usual method with four real products. The errors in an element's real and imaginary parts are
    /// each small relative to that part's own terms.
    Componentwise,
    /// The bound of the 3M method, with three real products. If an element's real or imaginary part is much smaller
    /// than the other part, the smaller part may lose its accuracy. This also allows a GPU to emulate double precision
    /// in fixed point, in real products too.
    Normwise,
}

/// One triangle of a square block. The elements outside the triangle are not read.
#[derive(Clone, Copy)]
pub struct Triangle<T> {
    /// The square block, which may be transposed or conjugated.
    pub block: Block<T>,
    /// Which triangle is meant, after any transposition of `block`.
    pub uplo: Uplo,
}

impl<T: Scalar> Triangle<T> {
    pub(crate) fn lower(block: Block<T>) -> Self {
        Self { block, uplo: Uplo::Lower }
    }

    pub(crate) fn t(self) -> Self {
        Self { block: self.block.t(), uplo: self.uplo.other() }
    }

    pub(crate) fn h(self) -> Self {
        Self { block: self.block.h(), uplo: self.uplo.other() }
    }

    pub(crate) fn diagonal_block(self, range: Range<usize>) -> Self {
        Self { block: self.block.sub(range.clone(), range), ..self }
    }
}

/// Which operand of a [`Gemm`] is restricted by a mask to a *staircase*, such as a rank's part of a block-cyclic
/// triangle. The elements outside the mask do not affect the result, and are not written.
#[derive(Clone, Copy)]
pub enum Masked {
    /// No operand is masked.
    No,
    /// `a` is treated as zero outside the mask.
    A(Mask),
    /// `c` is updated only inside the mask.
    C(Mask),
}

/// One rank's contribution to the product of a Hermitian matrix and a vector.
#[derive(Clone, Copy)]
pub struct Hemv<T> {
    /// The rank's part of the stored triangle, neither transposed nor conjugated. The imaginary parts of the diagonal
    /// are treated as zero.
    pub a: Block<T>,
    /// The mask that selects the lower or the upper triangle.
    pub mask: Mask,
    /// The input vector in two parts: the elements for the rows of `a`, followed by the elements for its columns.
    pub x: Block<T>,
    /// The result, in two parts like `x`. The first part is the triangle times the second part of `x`. The second part
    /// is the adjoint of the triangle, without its diagonal, times the first part of `x`.
    pub y: Block<T>,
    /// Workspace with at least as many rows as `a`, and a column for each [partial
    /// sum](super::Sizing::hemv_partial_sums).
    pub partial: Block<T>,
    /// Whether to process the columns from the last to the first.
    pub backward: bool,
}

/// A copy or sum through index maps: `to[i', j'] = alpha from[i, j] + beta to[i', j']` for each pair (i, i') in `rows`
/// and each pair (j, j') in `cols`. With `beta = 0`, `to` is not read.
#[derive(Clone)]
pub struct IndexedCopy<T> {
    /// The multiplier of the source.
    pub alpha: T,
    /// The source.
    pub from: Block<T>,
    /// The multiplier of the destination.
    pub beta: T,
    /// The destination.
    pub to: Block<T>,
    /// The map from the source's rows to the destination's rows.
    pub rows: Runs,
    /// The map from the source's columns to the destination's columns.
    pub cols: Runs,
    /// The mask that selects the elements to copy.
    pub mask: Mask,
    /// Whether `mask` refers to `from` instead of `to`. If so, `from` must not be transposed.
    pub masks_source: bool,
}

impl<T: Scalar> IndexedCopy<T> {
    /// Creates the plain copy `to = from`.
    pub fn whole(from: Block<T>, to: Block<T>) -> Self {
        assert_eq!((from.rows(), from.cols()), (to.rows(), to.cols()));
        Self {
            alpha: T::one(),
            from,
            beta: T::zero(),
            to,
            rows: Runs::identity(to.rows()),
            cols: Runs::identity(to.cols()),
            mask: Mask::everything(to),
            masks_source: false,
        }
    }
}

/// What [`Op::Map`] does to an element.
#[derive(Clone, Copy)]
pub enum Map<T> {
    /// Replaces the element by this value.
    Fill(T),
    /// Multiplies the element by this value.
    Scale(T),
    /// Sets the element's imaginary part to zero.
    RealPart,
}

/// The quantity that [`Op::Measure`] accumulates. In every case, a NaN element makes the result NaN.
#[derive(Clone, Copy)]
pub enum Measure {
    /// The greatest absolute value.
    Max,
    /// The sum of absolute values.
    Sum,
    /// The sum of the squares of the absolute values. Each value is multiplied by this factor before it is squared.
    Squares(f64),
}

/// The part of each element that [`Op::Measure`] uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// The real and imaginary parts.
    Whole,
    /// The real part only.
    Real,
}

/// The direction of an [`Op::Convert`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Conversion {
    /// From `a` to `single`.
    ToSingle,
    /// From `single` to `a`.
    ToDouble,
}

/// A plane rotation, which replaces the columns (x, y) by (c x + s y, c y - s x).
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Rotation {
    /// The index of column x.
    pub x: usize,
    /// The index of column y.
    pub y: usize,
    /// The cosine.
    pub c: f64,
    /// The sine.
    pub s: f64,
}

/// The methods that a device may use to factor a panel of QR. If the rows differ greatly in magnitude, each variant is
/// more accurate than the one before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PanelMethod {
    /// Any method, including TSQR.
    Fastest,
    /// Any method that does not split the panel into slices of rows, as TSQR does. A slice's pivot rows could be far
    /// smaller than its other rows.
    Unsliced,
    /// One reflector at a time, with no slices. This method avoids block reflectors, which leave the rounding errors of
    /// large rows in the small rows of R. A device supports it only if
    /// [`has_unblocked_qr`](crate::tuning::Tuning::has_unblocked_qr) is set.
    Unblocked,
}

/// An operation on blocks of `T`.
#[derive(Clone)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Op<T: Scalar> {
    /// A matrix product.
    Gemm(Gemm<T>),
    /// A product of a Hermitian matrix and a vector.
    Hemv(Hemv<T>),
    /// An indexed copy or sum.
    Copy(IndexedCopy<T>),
    /// Applies `map` to each element of `a` that `mask` selects.
    Map { a: Block<T>, mask: Mask, map: Map<T> },
    /// Multiplies column j of `a` by `factors[j]`. `a` may be transposed.
    ScaleColumns { a: Block<T>, factors: Block<T> },
    /// Multiplies each element of `a` by the corresponding element of `factors`. Neither block may be transposed or
    /// conjugated.
    ScaleElements { a: Block<T>, factors: Block<T> },
    /// Accumulates into `out[j]` the `measure` of the elements that `mask` selects in column j of `a`. `a` may be
    /// transposed.
    Measure { a: Block<T>, mask: Mask, part: Part, measure: Measure, out: Block<f64> },
    /// Factors the panel `v` as `(I - V T Vᴴ) [R; 0]`, overwrites `v` with V, and sets `r` and `t`. The panel has at
    /// least as many rows as columns. The zeros of V, R and T and the unit diagonal of V are stored explicitly.
    PanelQr { v: Block<T>, r: Block<T>, t: Block<T>, method: PanelMethod },
    /// Householder reconstruction. On entry, `q` is the top square of a matrix Q with orthonormal columns.
    ///
    /// The operation chooses a diagonal matrix of signs S, and factors `q - S = L U`. It sets `q = L`, `u_inverse =
    /// U⁻¹`, `r = S r` and `t = -U S L⁻ᴴ`. Then `V = (Q - [S; 0]) U⁻¹` and `t` have the form that [`Op::PanelQr`]
    /// returns.
    Reconstruct { q: Block<T>, u_inverse: Block<T>, r: Block<T>, t: Block<T> },
    /// Sets the small block `t` to the T of the block reflector `I - V T Vᴴ`, as larft does. `taus` is a row of the
    /// reflectors' scalar factors. `gram` holds `Vᴴ V`, and is read only above its diagonal.
    TriangularFactor { gram: Block<T>, taus: Block<T>, t: Block<T> },
    /// The triangular solve `b = b a⁻¹`, for a small triangle `a`.
    Trsm { a: Triangle<T>, b: Block<T> },
    /// Factors the lower triangle of a small block `a` as `L Lᴴ`. A pivot that is not positive is replaced by 1. At
    /// such a pivot, if `failure[0]` is still 0, it is set to `first` plus the pivot's zero-based index.
    Cholesky { a: Block<T>, first: usize, failure: Block<f64> },
    /// Gaussian elimination with partial pivoting in a few columns `cols` of `a`, from the diagonal down. The
    /// interchanges apply to whole rows of `a`. Column j of `pivots` receives two values: the row in which column j's
    /// pivot was found, and the pivot's magnitude.
    Eliminate { a: Block<T>, cols: Range<usize>, pivots: Block<f64> },
    /// Applies the `rotations` in order to pairs of columns of `a`.
    Rotate { a: Block<T>, rotations: Vec<Rotation> },
    /// A product with a Cauchy-like matrix. `T` must be a real type.
    Cauchy(Cauchy<T::Real>),
    /// Converts between `a` and its single-precision copy `single`, and multiplies by `factor`. Only the elements that
    /// `mask` selects are converted. `single` holds the two parts of a complex element in adjacent rows.
    Convert { a: Block<T>, single: Block<f32>, mask: Mask, factor: f64, conversion: Conversion },
    /// Copies the real block `from` to `to`, whose imaginary parts are set to zero.
    Widen { from: Block<T::Real>, to: Block<T> },
    /// The reduction of a band matrix to a tridiagonal matrix (`hb2st`).
    Chase(Chase<T>),
    /// A step of the back-transformation through the band (`unmtr_hb2st`).
    Sweeping(Sweeping<T>),
}

impl<T: Scalar> Op<T> {
    /// Returns the operation's name, for error messages.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Gemm(_) => "gemm",
            Self::Hemv(_) => "hemv",
            Self::Copy(_) | Self::Convert { .. } | Self::Widen { .. } => "copy",
            Self::TriangularFactor { .. } => "triangular factor",
            Self::Map { .. } | Self::ScaleColumns { .. } | Self::ScaleElements { .. } => "fill or scale",
            Self::Measure { .. } => "norm",
            Self::PanelQr { .. } => "panel QR",
            Self::Reconstruct { .. } => "Householder reconstruction",
            Self::Trsm { .. } => "triangular solve",
            Self::Cholesky { .. } => "Cholesky",
            Self::Eliminate { .. } => "panel LU",
            Self::Rotate { .. } => "rotations",
            Self::Cauchy(_) => "Cauchy product",
            Self::Chase(_) => "bulge chase",
            Self::Sweeping(_) => "unmtr_hb2st",
        }
    }

    /// Returns the number of useful multiply-adds in the operation. An operation that does only a few for each element
    /// counts as 0.
    pub(crate) fn work(&self) -> f64 {
        let volume = |x: &Block<T>, depth: usize| x.len() as f64 * depth as f64;
        match self {
            Self::Gemm(Gemm { a, c, masked: Masked::No, .. }) => volume(c, a.cols()),
            Self::Gemm(Gemm { c, masked: Masked::A(mask), .. }) => mask.area() * c.cols() as f64,
            Self::Gemm(Gemm { a, masked: Masked::C(mask), .. }) => mask.area() * a.cols() as f64,
            Self::Hemv(Hemv { a, .. }) => a.len() as f64,
            Self::PanelQr { v, .. } => 1.5 * volume(v, v.cols()),
            Self::Trsm { b, .. } => 0.5 * volume(b, b.cols()),
            Self::Eliminate { a, cols, .. } => 0.5 * ((a.rows() - cols.start) * cols.len().pow(2)) as f64,
            Self::Cauchy(product) => product.sources.rows() as f64 * product.work_in_row() as f64,
            Self::Chase(Chase { carried, .. }) => 3.0 * volume(carried, carried.cols()),
            Self::Sweeping(Sweeping::Apply(Sweeps { reflectors, z, first_col, .. })) => {
                2.0 * volume(reflectors, z.cols() - first_col)
            }
            _ => 0.0,
        }
    }
}

/// An operation of any precision.
#[allow(missing_docs, reason = "the variants are those of `Precision`")]
pub enum AnyOp {
    S(Op<f32>),
    D(Op<f64>),
    C(Op<Complex<f32>>),
    Z(Op<Complex<f64>>),
}

impl AnyOp {
    /// Wraps an operation without checking it. Code that submits operations uses [`Op::checked_for`].
    pub(crate) fn of<T: Scalar>(op: Op<T>) -> Self {
        let slot = &mut Some(op);
        match T::PRECISION {
            Precision::S => Self::S(take(slot)),
            Precision::D => Self::D(take(slot)),
            Precision::C => Self::C(take(slot)),
            Precision::Z => Self::Z(take(slot)),
        }
    }

    /// Unwraps the operation.
    ///
    /// # Panics
    /// If its precision is not that of `T`.
    pub fn in_precision<T: Scalar>(self) -> Op<T> {
        crate::with_op!(self, |op| take(&mut Some(op)))
    }
}

/// Takes the operation out of a `slot`, which is an `Option<Op<T>>`.
fn take<T: Scalar>(slot: &mut dyn Any) -> Op<T> {
    slot.downcast_mut::<Option<Op<T>>>().and_then(Option::take).expect("a precision names its type")
}

/// Evaluates `$body` with `$op` bound to the [`Op`] in an [`AnyOp`], whatever its precision.
#[macro_export]
macro_rules! with_op {
    ($any:expr, |$op:ident| $body:expr) => {
        match $any {
            $crate::device::AnyOp::S($op) => $body,
            $crate::device::AnyOp::D($op) => $body,
            $crate::device::AnyOp::C($op) => $body,
            $crate::device::AnyOp::Z($op) => $body,
        }
    };
}
