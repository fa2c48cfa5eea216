//! Every matrix product: SUMMA (van de Geijn and Watts, 1997), with any one operand left in place.

use std::ops::Range;

use super::Pair;
use crate::context::Context;
use crate::device::{Gemm, Map, Masked};
use crate::dist::{Dist, Structured};
use crate::layout::{Axis, Band, Kind, in_order, panels};
use crate::scalar::Scalar;

/// Moving an element takes about as long as this many multiply-adds.
const COST_OF_MOVING: f64 = 30.0;

/// With A in place, a rank fetches about this many panels' worth of B's rows at once.
const PANELS_DEEP: usize = 32;

/// The operand that does not move. B stays as the A of the transposed product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stationary {
    A,
    C,
}

/// `c = alpha a b + beta c`, on the stored elements of `c`. With a triangular `a`, `c` is `b`.
#[must_use]
#[derive(Clone, Copy)]
pub(in crate::algorithms) struct Product<T> {
    alpha: T,
    a: Structured<T>,
    b: Dist<T>,
    beta: T,
    c: Structured<T>,
    normwise: bool,
}

impl<T: Scalar> Product<T> {
    /// At most one of `a` and `c` has a structure.
    pub fn new(alpha: T, a: Structured<T>, b: Dist<T>, beta: T, c: Structured<T>) -> Self {
        Self { alpha, a, b, beta, c, normwise: false }
    }

    /// `alpha`, `a` and `b`.
    pub fn term(self) -> (T, Structured<T>, Dist<T>) {
        (self.alpha, self.a, self.b)
    }

    /// `b = alpha a b`, for a triangular `a`.
    pub fn triangular(alpha: T, a: Structured<T>, b: Dist<T>) -> Self {
        Self::new(alpha, a, b, T::zero(), b.seen_as(Kind::General))
    }

    /// Whether an error that is only small in norm will do.
    pub fn normwise(self, normwise: bool) -> Self {
        Self { normwise, ..self }
    }

    /// What a symmetric update of rank 2k adds to this product: its mirror image.
    pub fn mirrored(self) -> Self {
        let image = if matches!(self.c.kind, Kind::Symmetric(_)) { self.t() } else { self.t().conj() };
        Self { beta: T::one(), c: self.c, ..image }
    }

    /// The elements that each buffer of a pair needs, if `a` is general.
    pub fn room(self, panel: usize) -> [usize; 2] {
        let (stationary, product) = self.cheapest();
        let (a, c) = (product.a.stored, product.c.stored);
        let (lengths, width) = match stationary {
            Stationary::C => {
                let [a_moves, b_moves] = product.moving().map(usize::from);
                ([a_moves * c.local.rows(), b_moves * c.local.cols()], a.cols.len)
            }
            Stationary::A => ([a.local.cols().min(product.depth(panel)), a.local.rows()], c.cols.len),
        };
        lengths.map(|length| length * panel.min(width))
    }

    /// Collective.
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
        make_diagonal_real();
        match self.cheapest() {
            (Stationary::A, product) => product.with_a_in_place(ctx, buffers),
            (Stationary::C, product) => product.with_c_in_place(ctx, buffers),
        }
        make_diagonal_real();
    }

    fn t(self) -> Self {
        Self { a: self.b.t().seen_as(Kind::General), b: self.a.stored.t(), c: self.c.t(), ..self }
    }

    fn conj(self) -> Self {
        let Self { alpha, a, b, beta, c, normwise } = self;
        Self { alpha: alpha.conjugate(), a: a.conj(), b: b.conj(), beta: beta.conjugate(), c: c.conj(), normwise }
    }

    /// The equivalent product that takes the busiest rank the least time.
    pub(super) fn cheapest(self) -> (Stationary, Self) {
        let other = if self.a.kind == Kind::General { self.t() } else { self };
        let turned = if self.c.stored.local.is_transposed() { other } else { self };
        let plain_c = if turned.c.stored.local.is_conjugated() { turned.conj() } else { turned };
        let usable_a = |product: Self| if product.a.stored.is_only_conjugated() { product.conj() } else { product };
        let choices = [(Stationary::C, plain_c), (Stationary::A, usable_a(self)), (Stationary::A, usable_a(other))];
        let cost = |(stationary, product): &(Stationary, Self)| product.cost(*stationary);
        choices.into_iter().min_by(|x, y| cost(x).total_cmp(&cost(y))).expect("there are three")
    }

    /// Whether A and B must move to meet C.
    fn moving(&self) -> [bool; 2] {
        let (inner, c) = (Axis::whole(self.b.rows.len), self.c.stored);
        [self.a.kind != Kind::General || !self.a.stored.serves_as(&c.rows, &inner), !self.b.serves_as(&inner, &c.cols)]
    }

    fn cost(&self, stationary: Stationary) -> f64 {
        let (a, b, c) = (self.a.stored, self.b, self.c.stored);
        let size = |axis: Axis, counts: bool| if counts { axis.longest() as f64 } else { 0.0 };
        let (kept, streamed, moved) = match stationary {
            Stationary::C => (c, a.cols.len, size(c.rows, self.moving()[0]) + size(c.cols, self.moving()[1])),
            Stationary::A => (
                a,
                c.cols.len,
                2.0 * size(a.rows, true) + size(a.cols, !b.serves_as(&a.cols, &Axis::whole(b.cols.len))),
            ),
        };
        let passes = if stationary == Stationary::A && self.a.kind.is_mirrored() { 2.0 } else { 1.0 };
        streamed as f64 * (size(kept.rows, true) * size(kept.cols, true) + COST_OF_MOVING * passes * moved)
    }

    fn depth(&self, panel: usize) -> usize {
        panel * PANELS_DEEP * self.a.stored.cols.procs
    }

    /// Each step brings a panel of A's columns and one of B's rows to the ranks whose part of C needs them.
    fn with_c_in_place(self, ctx: &Context, buffers: &[Pair<T>; 2]) {
        let (Self { alpha, a, b, beta, normwise, .. }, Structured { stored: c, kind }) = (self, self.c);
        let (in_place, k) = (matches!(a.kind, Kind::Triangular(..)), b.rows.len);
        let fetch = |inner: Range<usize>, &[for_a, for_b]: &Pair<T>| {
            let (whole, c, old) =
                (Axis::whole(inner.len()), c.row_range(a.reach(inner.clone())), b.row_range(inner.clone()));
            let (b, beta) = if in_place {
                let copy = old.stand_in(whole, c.cols, for_b);
                old.copy_to(ctx, copy);
                ctx.clear(old.local);
                (copy, T::one())
            } else {
                (old.aligned(ctx, whole, c.cols, for_b), if inner.start == 0 { beta } else { T::one() })
            };
            let a = a.panel(ctx, inner, self.c.stored.rows, for_a);
            let masked = if kind == Kind::General { Masked::No } else { Masked::C(c.mask(kind.band())) };
            Gemm { alpha, a: a.local, b: b.local, beta, c: c.local, masked, normwise }
        };
        // With nothing to fetch, the steps only serve to show progress, so they are few and deep.
        let deep = (k / 32).max(4 * ctx.tuning.panel);
        // In place, a step changes only the rows of B that have been fetched.
        let steps = in_order(
            panels(0..k, if self.moving() == [false; 2] { deep } else { ctx.tuning.panel }),
            !in_place || a.kind.is_upper(),
        );
        ctx.pipeline(steps, buffers, fetch, |&gemm| ctx.gemm(gemm));
    }

    fn with_a_in_place(self, ctx: &Context, buffers: &[Pair<T>; 2]) {
        let (Self { alpha, a, .. }, one) = (self, T::one());
        if !a.kind.is_mirrored() {
            // A unit diagonal leaves a multiple of B, which is C.
            let beta = if a.kind.is_unit() { alpha } else { self.beta };
            return Self { beta, ..self }.sum_terms(ctx, a.kind.band(), buffers);
        }
        let has_own_diagonal = T::IS_COMPLEX && matches!(a.kind, Kind::Hermitian(_));
        self.sum_terms(ctx, if has_own_diagonal { a.kind.off_diagonal() } else { a.kind.band() }, buffers);
        Self { a: a.mirror(), beta: one, ..self }.sum_terms(ctx, a.kind.t().off_diagonal(), buffers);
        if has_own_diagonal {
            Self { a: a.stored.seen_as(Kind::RealDiagonal), beta: one, ..self }.with_c_in_place(ctx, buffers);
        }
    }

    /// For each panel of C's columns, ranks multiply their part of a `band` of A by the rows of B that it meets, and
    /// their terms are summed into C.
    fn sum_terms(self, ctx: &Context, band: Band, buffers: &[Pair<T>; 2]) {
        let (Self { alpha, b, beta, normwise, .. }, panel) = (self, ctx.tuning.panel);
        let (a, c, stored) = (self.a.stored, self.c.stored, self.c.kind.band());
        let depths = panels(0..a.cols.len, self.depth(panel));
        let steps: Vec<_> = panels(0..c.cols.len, panel)
            .flat_map(|cols| depths.clone().map(move |inner| (cols.clone(), inner)))
            .collect();
        let terms = |cols: &Range<usize>| {
            let rows = stored.reach(c.rows.len, cols.clone());
            (Dist::within(buffers[cols.start / panel % 2][1], a.rows.sub(rows.clone()), Axis::whole(cols.len())), rows)
        };
        let deliver = |(cols, inner): &(Range<usize>, Range<usize>)| {
            if inner.end == a.cols.len {
                let (terms, rows) = terms(cols);
                let stored = stored.from(rows.start, cols.start);
                terms.to(c.sub(rows, cols.clone())).only(stored).summed().scaled(alpha, beta).run(ctx);
            }
        };
        let fetch = |step: usize, &[for_b, _]: &Pair<T>| {
            // The step before this one is still being computed.
            step.checked_sub(2).inspect(|&done| deliver(&steps[done]));
            let ((cols, inner), (terms, rows)) = (&steps[step], terms(&steps[step].0));
            let a = a.sub(rows, inner.clone());
            let b = b.sub(inner.clone(), cols.clone()).aligned(ctx, a.cols, Axis::whole(cols.len()), for_b);
            let masked = if band == Band::ALL { Masked::No } else { Masked::A(a.mask(band.from(0, inner.start))) };
            let beta = if inner.start == 0 { T::zero() } else { T::one() };
            Gemm { alpha: T::one(), a: a.local, b: b.local, beta, c: terms.local, masked, normwise }
        };
        ctx.pipeline(0..steps.len(), buffers, fetch, |&gemm| ctx.gemm(gemm));
        steps[steps.len().saturating_sub(2)..].iter().for_each(deliver);
    }
}
