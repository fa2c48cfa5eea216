//! Distributed matrix products by SUMMA (van de Geijn and Watts, 1997). Any one operand can be stationary.
//!
//! ```text
//!   Stationary C:  for each panel of the inner index   A1[MC,*] and B1[*,MR] are broadcast;  C += A1 B1
//!   Stationary A:  for each panel of C's columns       B1[MR,*] is broadcast;  each rank forms its part of A B1;
//!                                                      the partial products are summed into C1
//! ```
//!
//! To keep B stationary, the whole product is transposed.

use std::ops::Range;

use super::buffers::Pair;
use crate::algorithms::verify::Term;
use crate::context::Context;
use crate::device::{Accuracy, Gemm, Map, Masked};
use crate::dist::{Dist, Structured};
use crate::layout::{Axis, Band, Direction, Kind, panels};
use crate::scalar::Scalar;
use crate::tuning::algorithms::STATIONARY_A_PANELS;
use crate::tuning::model::MULTIPLY_ADDS_PER_SENT_ELEMENT;

/// The operand that does not move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stationary {
    A,
    C,
}

/// The product `c = alpha a b + beta c`, on the stored elements of `c`. If `a` is triangular, `c` and `b` are the same
/// matrix.
#[must_use]
#[derive(Clone, Copy)]
pub(in crate::algorithms) struct Product<T> {
    alpha: T,
    a: Structured<T>,
    b: Dist<T>,
    beta: T,
    c: Structured<T>,
    accuracy: Accuracy,
}

/// One variant of SUMMA: an equivalent product, possibly transposed or conjugated, and its stationary operand.
#[derive(Clone, Copy)]
pub(super) struct Variant<T> {
    pub stationary: Stationary,
    product: Product<T>,
}

/// One step with A stationary: a panel of C's columns, and a range of the inner index.
struct Slice {
    cols: Range<usize>,
    inner: Range<usize>,
}

impl<T: Scalar> Product<T> {
    /// Describes a product. At most one of `a` and `c` may have a structure. For a triangular `a`, see
    /// [`Product::triangular`].
    pub fn new(alpha: T, a: Structured<T>, b: Dist<T>, beta: T, c: Structured<T>) -> Self {
        Self { alpha, a, b, beta, c, accuracy: Accuracy::Componentwise }
    }

    /// Describes the product `b = alpha a b` for a triangular `a` (trmm).
    pub fn triangular(alpha: T, a: Structured<T>, b: Dist<T>) -> Self {
        Self::new(alpha, a, b, T::zero(), b.seen_as(Kind::General))
    }

    pub fn with(self, accuracy: Accuracy) -> Self {
        Self { accuracy, ..self }
    }

    pub fn term(self) -> Term<T> {
        Term { alpha: self.alpha, a: self.a, b: self.b }
    }

    /// Returns the second term of a rank-2k update: this product's transpose if C is symmetric, or otherwise its
    /// adjoint.
    pub fn mirrored(self) -> Self {
        let image = if matches!(self.c.kind, Kind::Symmetric(_)) { self.t() } else { self.t().conj() };
        Self { beta: T::one(), c: self.c, ..image }
    }

    /// Returns the number of elements that each buffer of a [`Pair`] needs. `a` must be a general matrix.
    pub fn buffer_lens(self, panel: usize) -> [usize; 2] {
        let Variant { stationary, product } = self.cheapest();
        let a = product.a.stored;
        let c = product.c.stored;
        match stationary {
            Stationary::C => {
                let a_rows = if product.a_moves() { c.local.rows() } else { 0 };
                let b_cols = if product.b_moves() { c.local.cols() } else { 0 };
                [a_rows, b_cols].map(|len| len * panel.min(a.cols.len))
            }
            Stationary::A => {
                [a.local.cols().min(product.depth(panel)), a.local.rows()].map(|len| len * panel.min(c.cols.len))
            }
        }
    }

    /// Computes the product with the cheapest variant. Collective.
    pub fn run(self, ctx: &Context, buffers: &[Pair<T>; 2]) {
        let make_diagonal_real = || {
            if T::IS_COMPLEX && matches!(self.c.kind, Kind::Hermitian(_)) {
                self.c.stored.map(ctx, Band::DIAGONAL, Map::RealPart);
            }
        };
        if self.alpha.is_zero() || self.b.rows.len == 0 {
            if !self.beta.is_one() {
                make_diagonal_real();
            }
            return self.c.stored.scale(ctx, self.c.kind.band(), self.beta);
        }
        if !self.beta.is_zero() {
            make_diagonal_real();
        }
        let Variant { stationary, product } = self.cheapest();
        match stationary {
            Stationary::A => product.with_a_in_place(ctx, buffers),
            Stationary::C => product.with_c_in_place(ctx, buffers),
        }
        make_diagonal_real();
    }

    /// SUMMA with C stationary. Each step broadcasts a panel of A's columns and a panel of B's rows to the ranks whose
    /// part of C needs them.
    fn with_c_in_place(self, ctx: &Context, buffers: &[Pair<T>; 2]) {
        let Self { alpha, a, b, accuracy, .. } = self;
        let overwrites_b = matches!(a.kind, Kind::Triangular(..));
        let fetch = |inner: Range<usize>, &[for_a, for_b]: &Pair<T>| {
            let star = Axis::whole(inner.len());
            let c = self.c.stored.row_range(a.reach(inner.clone()));
            let b1 = b.row_range(inner.clone());
            let b1_mr = if overwrites_b {
                // C overwrites B, so copy these rows of B and then zero them, ready to accumulate C.
                let copy = b1.copy_destination(star, c.cols, for_b);
                b1.copy_to(ctx, copy);
                ctx.clear(b1.local);
                copy
            } else {
                b1.aligned(ctx, star, c.cols, for_b)
            };
            let beta = if inner.start == 0 && !overwrites_b { self.beta } else { T::one() };
            let a1_mc = a.panel(ctx, inner, self.c.stored.rows, for_a);
            let masked = if self.c.kind == Kind::General { Masked::No } else { Masked::C(c.mask(self.c.kind.band())) };
            Gemm { masked, accuracy, ..Gemm::new(alpha, a1_mc.local, b1_mr.local, beta, c.local) }
        };
        let k = b.rows.len;
        // If neither operand moves, the steps serve only to report progress, so they are few and wide.
        let width =
            if self.a_moves() || self.b_moves() { ctx.tuning.panel } else { (k / 32).max(4 * ctx.tuning.panel) };
        // A step of trmm may change only the rows of B that have been fetched.
        let direction = if overwrites_b && !a.kind.is_upper() { Direction::Backward } else { Direction::Forward };
        ctx.pipeline(direction.order(panels(0..k, width)), buffers, fetch, |&gemm| ctx.multiply(gemm));
    }

    /// SUMMA with A stationary. A Hermitian or symmetric A takes two passes: one for the stored triangle, and one for
    /// its mirror image.
    fn with_a_in_place(self, ctx: &Context, buffers: &[Pair<T>; 2]) {
        let a = self.a;
        if !a.kind.is_mirrored() {
            // An implicit unit diagonal contributes `alpha B`. Since C is B, that is the same as `beta = alpha`.
            let beta = if a.kind.is_unit() { self.alpha } else { self.beta };
            return Self { beta, ..self }.sum_terms(ctx, a.kind.band(), buffers);
        }
        // The imaginary parts of a Hermitian diagonal must not be read.
        let has_own_diagonal = T::IS_COMPLEX && matches!(a.kind, Kind::Hermitian(_));
        self.sum_terms(ctx, if has_own_diagonal { a.kind.off_diagonal() } else { a.kind.band() }, buffers);
        Self { a: a.mirror(), beta: T::one(), ..self }.sum_terms(ctx, a.kind.t().off_diagonal(), buffers);
        if has_own_diagonal {
            Self { a: a.stored.seen_as(Kind::RealDiagonal), beta: T::one(), ..self }.with_c_in_place(ctx, buffers);
        }
    }

    /// Multiplies by the `band` of a stationary A. For each panel of C's columns, every rank multiplies its local part
    /// of the band by the matching rows of B. The partial products are then summed into C.
    fn sum_terms(self, ctx: &Context, band: Band, buffers: &[Pair<T>; 2]) {
        let a = self.a.stored;
        let c = self.c.stored;
        let width = ctx.tuning.panel;
        let depths = panels(0..a.cols.len, self.depth(width));
        let slices: Vec<Slice> = panels(0..c.cols.len, width)
            .flat_map(|cols| depths.clone().map(move |inner| Slice { cols: cols.clone(), inner }))
            .collect();
        // `rows_of` gives the stored rows of C in a slice's columns. `terms_of` gives this rank's partial products for
        // those rows.
        let rows_of = |slice: &Slice| self.c.kind.band().reach(c.rows.len, slice.cols.clone());
        let terms_of = |slice: &Slice| {
            let [_, for_terms] = buffers[slice.cols.start / width % 2];
            Dist::within(for_terms, a.rows.sub(rows_of(slice)), Axis::whole(slice.cols.len()))
        };
        let sum_if_complete = |slice: &Slice| {
            if slice.inner.end == a.cols.len {
                let stored = self.c.kind.band().from(rows_of(slice).start, slice.cols.start);
                let c1 = c.sub(rows_of(slice), slice.cols.clone());
                terms_of(slice).to(c1).only(stored).summed().scaled(self.alpha, self.beta).run(ctx);
            }
        };
        let fetch = |step: usize, &[for_b, _]: &Pair<T>| {
            // The previous step is still being computed, so the latest step that can be summed is the one before it.
            step.checked_sub(2).inspect(|&done| sum_if_complete(&slices[done]));
            let slice @ Slice { cols, inner } = &slices[step];
            let a1 = a.sub(rows_of(slice), inner.clone());
            let b1_mr = self.b.sub(inner.clone(), cols.clone()).aligned(ctx, a1.cols, Axis::whole(cols.len()), for_b);
            let masked = if band == Band::ALL { Masked::No } else { Masked::A(a1.mask(band.from(0, inner.start))) };
            let beta = if inner.start == 0 { T::zero() } else { T::one() };
            Gemm {
                masked,
                accuracy: self.accuracy,
                ..Gemm::new(T::one(), a1.local, b1_mr.local, beta, terms_of(slice).local)
            }
        };
        ctx.pipeline(0..slices.len(), buffers, fetch, |&gemm| ctx.multiply(gemm));
        slices[slices.len().saturating_sub(2)..].iter().for_each(sum_if_complete);
    }

    /// Returns the length of the inner index range in one step with A stationary.
    fn depth(&self, panel: usize) -> usize {
        panel * STATIONARY_A_PANELS * self.a.stored.cols.procs
    }

    /// Returns the variant that takes the least time on the busiest rank. The product is transposed or conjugated as
    /// needed, so that the local gemm can use the stationary operand without a copy.
    pub(super) fn cheapest(self) -> Variant<T> {
        let transposed = if self.a.kind == Kind::General { self.t() } else { self };
        let keeping_c = if self.c.stored.local.is_transposed() { transposed } else { self };
        let keeping_c = if keeping_c.c.stored.local.is_conjugated() { keeping_c.conj() } else { keeping_c };
        let keeping_a = |product: Self| Variant {
            stationary: Stationary::A,
            product: if product.a.stored.is_only_conjugated() { product.conj() } else { product },
        };
        let variants =
            [Variant { stationary: Stationary::C, product: keeping_c }, keeping_a(self), keeping_a(transposed)];
        variants.into_iter().min_by(|x, y| x.cost().total_cmp(&y.cost())).expect("there are three")
    }

    fn t(self) -> Self {
        Self { a: self.b.t().seen_as(Kind::General), b: self.a.stored.t(), c: self.c.t(), ..self }
    }

    fn conj(self) -> Self {
        let Self { alpha, a, b, beta, c, accuracy } = self;
        Self { alpha: alpha.conjugate(), a: a.conj(), b: b.conj(), beta: beta.conjugate(), c: c.conj(), accuracy }
    }

    /// Returns whether the panels of A must be copied or communicated when C is stationary.
    fn a_moves(&self) -> bool {
        self.a.kind != Kind::General || !self.a.stored.serves_as(&self.c.stored.rows, &Axis::whole(self.b.rows.len))
    }

    fn b_moves(&self) -> bool {
        !self.b.serves_as(&Axis::whole(self.b.rows.len), &self.c.stored.cols)
    }
}

impl<T: Scalar> Variant<T> {
    /// Returns the busiest rank's cost in multiply-adds: its arithmetic, plus [`MULTIPLY_ADDS_PER_SENT_ELEMENT`] for
    /// each element that it communicates.
    #[inline(never)]
    fn cost(&self) -> f64 {
        let Product { a: Structured { stored: a, kind }, b, c: Structured { stored: c, .. }, .. } = self.product;
        let own = |axis: Axis| axis.longest() as f64;
        match self.stationary {
            Stationary::C => {
                let moved =
                    f64::from(self.product.a_moves()) * own(c.rows) + f64::from(self.product.b_moves()) * own(c.cols);
                a.cols.len as f64 * (own(c.rows) * own(c.cols) + MULTIPLY_ADDS_PER_SENT_ELEMENT * moved)
            }
            Stationary::A => {
                let b_moves = !b.serves_as(&a.cols, &Axis::whole(b.cols.len));
                let passes = if kind.is_mirrored() { 2.0 } else { 1.0 };
                let moved = 2.0 * own(a.rows) + f64::from(b_moves) * own(a.cols);
                c.cols.len as f64 * (own(a.rows) * own(a.cols) + MULTIPLY_ADDS_PER_SENT_ELEMENT * passes * moved)
            }
        }
    }
}
