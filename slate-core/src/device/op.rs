//! The operations that a device runs.
//!
//! Variants are reduced to one case before they get here: a block that an operation writes is neither
//! transposed nor conjugated, and no block is empty unless its description says so.

use std::any::Any;
use std::ops::Range;

use num_complex::Complex;

use super::cauchy::Cauchy;
use super::chase::Chase;
use super::sweeps::{Sweeping, Sweeps};
use crate::layout::{Block, Mask, Runs, Uplo};
use crate::scalar::{Precision, Scalar};

/// `c = alpha a b + beta c`. With `beta = 0`, `c` is not read. An operand that is conjugated but not transposed may
/// be slow, since no BLAS takes one.
#[derive(Clone, Copy)]
pub struct Gemm<T> {
    /// Scales the product.
    pub alpha: T,
    /// The left operand.
    pub a: Block<T>,
    /// The right operand.
    pub b: Block<T>,
    /// Scales `c`.
    pub beta: T,
    /// The result.
    pub c: Block<T>,
    /// Confines an operand to a staircase.
    pub masked: Masked,
    /// What the error may be.
    pub accuracy: Accuracy,
}

impl<T> Gemm<T> {
    /// A plain product, with the usual bound on the error of each element.
    pub fn new(alpha: T, a: Block<T>, b: Block<T>, beta: T, c: Block<T>) -> Self {
        Self { alpha, a, b, beta, c, masked: Masked::No, accuracy: Accuracy::Componentwise }
    }
}

/// What the error of a complex product may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accuracy {
    /// That of four real products: each part of an element is as accurate as its own terms.
    Componentwise,
    /// That of three (3M): a small part may be lost beside the other.
    Normwise,
}

/// One triangle of a square block. The rest is not read.
#[derive(Clone, Copy)]
pub struct Triangle<T> {
    /// It may be transposed or conjugated.
    pub block: Block<T>,
    /// The triangle, as seen.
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

/// Which operand of a [`Gemm`] is a staircase. What lies outside it has no effect, and is not written.
#[derive(Clone, Copy)]
pub enum Masked {
    /// Neither.
    No,
    /// `a`, which counts as zero outside.
    A(Mask),
    /// `c`.
    C(Mask),
}

/// A rank's terms of a Hermitian matrix times a vector.
#[derive(Clone, Copy)]
pub struct Hemv<T> {
    /// Its part of a triangle, as stored. The imaginary parts of the diagonal count as zero.
    pub a: Block<T>,
    /// The lower or the upper triangle.
    pub mask: Mask,
    /// The vector's elements for the rows of `a`, and then those for its columns.
    pub x: Block<T>,
    /// Set to the triangle times the second part of `x`, and then its adjoint, less the diagonal, times the first.
    pub y: Block<T>,
    /// Scratch: at least as many rows as `a` has, and a column for each [lane](super::Sizing::hemv_partial_sums).
    pub partial: Block<T>,
    /// Whether to start with the last columns.
    pub backward: bool,
}

/// `to[i', j'] = alpha from[i, j] + beta to[i', j']` for the mapped pairs (i, i') and (j, j').
/// With `beta = 0`, `to` is not read.
#[derive(Clone)]
pub struct IndexedCopy<T> {
    /// Scales the source.
    pub alpha: T,
    /// The source.
    pub from: Block<T>,
    /// Scales the destination.
    pub beta: T,
    /// The destination.
    pub to: Block<T>,
    /// The map of rows.
    pub rows: Runs,
    /// The map of columns.
    pub cols: Runs,
    /// The elements that take part.
    pub mask: Mask,
    /// Whether `mask` describes `from`, which is then not transposed, or `to`.
    pub masks_source: bool,
}

impl<T: Scalar> IndexedCopy<T> {
    /// `to = from`.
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
    /// Replaces it.
    Fill(T),
    /// Multiplies it.
    Scale(T),
    /// Drops its imaginary part.
    RealPart,
}

/// What [`Op::Measure`] accumulates. NaN propagates through each.
#[derive(Clone, Copy)]
pub enum Measure {
    /// The greatest absolute value.
    Max,
    /// The sum of absolute values.
    Sum,
    /// The sum of the squares of the absolute values, each first multiplied by this factor.
    Squares(f64),
}

/// What [`Op::Measure`] looks at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// All of an element.
    Whole,
    /// Its real part.
    Real,
}

/// Which way [`Op::Convert`] goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Conversion {
    /// From `a` to `single`.
    ToSingle,
    /// From `single` to `a`.
    ToDouble,
}

/// Replaces columns (x, y) by (c x + s y, c y - s x).
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Rotation {
    /// The index of x.
    pub x: usize,
    /// The index of y.
    pub y: usize,
    /// The cosine.
    pub c: f64,
    /// The sine.
    pub s: f64,
}

/// How a device may factor a panel of QR. Each choice is more accurate than the one before it where rows differ greatly in size.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PanelMethod {
    /// In any way.
    Fastest,
    /// Not in slices of rows, whose pivots could be far smaller than their other rows.
    Unsliced,
    /// Not in slices, and with one reflector at a time. Block reflectors leave the rounding errors of large rows in the small rows of R.
    /// Only a device whose [tuning](crate::tuning::Tuning::has_unblocked_qr) says so can do it.
    Unblocked,
}

/// An operation on blocks of `T`.
#[derive(Clone)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Op<T: Scalar> {
    /// A matrix product.
    Gemm(Gemm<T>),
    /// A product with a vector.
    Hemv(Hemv<T>),
    /// An indexed copy or sum.
    Copy(IndexedCopy<T>),
    /// Changes each element of `a` that `mask` keeps.
    Map { a: Block<T>, mask: Mask, map: Map<T> },
    /// Multiplies column j of `a`, which may be transposed, by `factors[j]`.
    ScaleColumns { a: Block<T>, factors: Block<T> },
    /// Multiplies each element of `a` by the same one of `factors`, which is not transposed or conjugated either.
    ScaleElements { a: Block<T>, factors: Block<T> },
    /// Accumulates the kept elements of column j of `a`, which may be transposed, into `out[j]`.
    Measure { a: Block<T>, mask: Mask, part: Part, measure: Measure, out: Block<f64> },
    /// Factors `v`, which has no more columns than rows, as `(I - V T Vᴴ) [R; 0]`, and overwrites it with V.
    /// The zeros of V, R and T and the ones of V are stored.
    PanelQr { v: Block<T>, r: Block<T>, t: Block<T>, method: PanelMethod },
    /// Householder reconstruction. `q` is the top square of an orthonormal Q. With signs S and
    /// `q - S = L U`, it sets `q = L`, `u_inverse = U⁻¹`, `r = S r` and `t = -U S L⁻ᴴ`.
    /// Then `V = (Q - [S; 0]) U⁻¹` and `t` are as [`Op::PanelQr`] gives them.
    Reconstruct { q: Block<T>, u_inverse: Block<T>, r: Block<T>, t: Block<T> },
    /// Sets a small `t` to the T of `I - V T Vᴴ`, from the row `taus` and the part of `Vᴴ V` above the diagonal.
    TriangularFactor { gram: Block<T>, taus: Block<T>, t: Block<T> },
    /// `b = b a⁻¹`, for a small `a`.
    Trsm { a: Triangle<T>, b: Block<T> },
    /// Factors the lower triangle of a small `a` as `L Lᴴ`. A pivot that is not positive counts as 1, and if
    /// `failure[0]` is 0 sets that to `first` plus its index.
    Cholesky { a: Block<T>, first: usize, failure: Block<f64> },
    /// Gaussian elimination with partial pivoting in a few `cols` of `a`, from their diagonal down. Whole rows are interchanged.
    /// Column j of `pivots` gets the row that column j's pivot was in, and the pivot's size.
    Eliminate { a: Block<T>, cols: Range<usize>, pivots: Block<f64> },
    /// Rotates pairs of columns of `a`, one pair after the other.
    Rotate { a: Block<T>, rotations: Vec<Rotation> },
    /// A product with a Cauchy-like matrix. Only real types have it.
    Cauchy(Cauchy<T::Real>),
    /// Sets the kept elements of one of `a` and `single` to `factor` times the other's. `single` has the reals of an element
    /// in adjacent rows.
    Convert { a: Block<T>, single: Block<f32>, mask: Mask, factor: f64, conversion: Conversion },
    /// `to = from`.
    Widen { from: Block<T::Real>, to: Block<T> },
    /// The reduction of a band.
    Chase(Chase<T>),
    /// A step of the back-transformation through the band.
    Sweeping(Sweeping<T>),
}

impl<T: Scalar> Op<T> {
    /// What an error calls it.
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

    /// Its useful multiply-adds, if they are more than a few for each element.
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
        fn take<U: Scalar>(slot: &mut dyn Any) -> Op<U> {
            slot.downcast_mut::<Option<Op<U>>>().and_then(Option::take).expect("a precision names its type")
        }
        let slot = &mut Some(op);
        match T::PRECISION {
            Precision::S => Self::S(take(slot)),
            Precision::D => Self::D(take(slot)),
            Precision::C => Self::C(take(slot)),
            Precision::Z => Self::Z(take(slot)),
        }
    }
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
