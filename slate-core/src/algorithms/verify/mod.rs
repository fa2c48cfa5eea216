//! Checks results against products with a random vector (Freivalds, 1977), at a cost of O(n²).
//!
//! An operand that the routine will overwrite is multiplied by the vector beforehand. Input that is not finite is not
//! checked. Each tolerance follows from the backward error of LAPACK's method, so a correct result passes at any
//! condition number.

mod eigen;
mod factors;
mod probe;
#[cfg(test)]
mod tests;

use crate::context::{Arena, Context};
use crate::dist::{Dist, Structured};
use crate::error::{ErrorKind, Result, error};
use crate::layout::{Kind, Span};
use crate::scalar::{Scalar, epsilon, greatest_finite, least_normal, magnitude, real};
use crate::tuning::algorithms::MIN_CHECKED_EIGENPROBLEM;
pub(super) use eigen::Reduced;
use probe::{Matvec, random};

/// A solve's tolerance is this many times a product's, because the factors of a large matrix have larger norms than the
/// matrix itself.
const GROWTH: f64 = 10.0;

/// Verifies the result of a routine. If verification is off, the probe has no buffers, and its methods only run the
/// routine.
#[derive(Clone, Copy)]
pub(super) struct Probe<T> {
    matvec: Option<Matvec<T>>,
    /// Whether the user asked for verification explicitly, as opposed to getting it by default.
    is_asked_for: bool,
}

/// One term `alpha a b` of a matrix product.
#[derive(Clone, Copy)]
pub(super) struct Term<T> {
    pub alpha: T,
    pub a: Structured<T>,
    pub b: Dist<T>,
}

/// Returns the 2-norm, which is NaN if an element is NaN.
#[inline(never)]
fn length<T: Scalar>(x: impl IntoIterator<Item = T>) -> f64 {
    let sizes = Vec::from_iter(x.into_iter().map(magnitude));
    let largest = sizes.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    largest * sizes.iter().map(|size| (size / largest).powi(2)).sum::<f64>().sqrt()
}

#[inline(never)]
fn distance<T: Scalar>(x: &[T], y: &[T]) -> f64 {
    length(x.iter().zip(y).map(|(&x, &y)| x - y))
}

fn general<T: Scalar>(a: Dist<T>) -> Structured<T> {
    a.seen_as(Kind::General)
}

impl<T: Scalar> Probe<T> {
    /// Reserves a probe for these `operands`. Unless the user has chosen, verification is on for a GPU and off for the
    /// host.
    pub fn reserve(arena: &mut Arena<'_>, operands: &[Dist<T>]) -> Self {
        let len = operands.iter().map(|a| a.rows.len.max(a.cols.len)).max().unwrap_or(0);
        Self::with_default(arena, len, !arena.machine.is_on_host())
    }

    /// Reserves a probe for an eigenproblem of order `n`. Unless the user has chosen, verification is on for a GPU, and
    /// on the host for a large problem.
    pub fn for_eigenproblem(arena: &mut Arena<'_>, n: usize) -> Self {
        Self::with_default(arena, n, !arena.machine.is_on_host() || n >= MIN_CHECKED_EIGENPROBLEM)
    }

    fn with_default(arena: &mut Arena<'_>, len: usize, by_default: bool) -> Self {
        let wish = arena.machine.verifies;
        Self {
            matvec: wish.unwrap_or(by_default).then(|| Matvec::reserve(arena, len)),
            is_asked_for: wish == Some(true),
        }
    }

    pub fn is_on(&self) -> bool {
        self.matvec.is_some()
    }

    /// Returns the size of a computed solution, inverse or factor, for use in a tolerance. Collective.
    ///
    /// Such a result can overflow in LAPACK too, and the caller can see the overflow. So by default, a result that is
    /// not finite is not checked. If the user asked for verification, the result gets the size 0, which makes the check
    /// fail.
    fn size_of_result(&self, ctx: &Context, matvec: Matvec<T>, a: Structured<T>) -> f64 {
        let norm = matvec.norm(ctx, a);
        if self.is_asked_for && !norm.is_finite() { 0.0 } else { matvec.size_for(norm) }
    }

    /// Fails on all ranks if `error_size` is NaN, or far exceeds the rounding error of terms of this `size`. The check
    /// passes if `size` is NaN, or so large that the probe itself may have overflowed. Collective.
    fn judge(&self, ctx: &Context, routine: &str, what: &str, error_size: f64, size: f64) -> Result<()> {
        let len = self.matvec.map_or(0, |matvec| matvec.len) as f64;
        let is_in_range = size * len < greatest_finite::<T>();
        if is_in_range {
            ctx.record_verification();
        }
        let allowed = (32.0 + 4.0 * len.sqrt()) * (epsilon::<T>() * size + len * least_normal::<T>());
        let mut verdict = [error_size, allowed];
        let Some(rank) = ctx.first_of_all(
            (is_in_range && (error_size > allowed || error_size.is_nan())).then_some(ctx.place().index(Span::All)),
        ) else {
            return Ok(());
        };
        ctx.comm(Span::All).broadcast(&mut verdict, rank);
        let [found, allowed] = verdict;
        let message = format!(
            "{routine}: THE RESULT IS WRONG: a probe of {what} is off by {found:.1e}, where rounding explains {allowed:.1e}. Suspect the \
             hardware, the BLAS or MPI: run `slate-tester doctor`, and try SLATE_GPU_AWARE_MPI=0"
        );
        Err(error(ErrorKind::Verification, message))
    }

    /// Calls `run`, and checks that it sets `c` to `beta c` plus the sum of the `terms`. Collective.
    pub fn check_product(
        &self,
        ctx: &Context,
        routine: &str,
        terms: &[Term<T>],
        beta: T,
        c: Structured<T>,
        run: impl FnOnce(),
    ) -> Result<()> {
        let Some(matvec) = self.matvec else {
            run();
            return Ok(());
        };
        let x = random(c.stored.cols.len);
        let mut expected = vec![T::zero(); c.stored.rows.len];
        let mut size = 0.0;
        let mut add = |factor: T, term: Vec<T>, term_size: f64| {
            expected.iter_mut().zip(term).for_each(|(sum, term)| *sum += factor * term);
            size += magnitude(factor) * term_size;
        };
        if !beta.is_zero() {
            add(beta, matvec.times(ctx, c, &x), matvec.size(ctx, c));
        }
        for &Term { alpha, a, b } in terms.iter().filter(|term| !term.alpha.is_zero()) {
            add(
                alpha,
                matvec.times(ctx, a, &matvec.times(ctx, general(b), &x)),
                matvec.size(ctx, a) * matvec.size(ctx, general(b)),
            );
        }
        run();
        self.judge(
            ctx,
            routine,
            "the product",
            distance(&matvec.times(ctx, c, &x), &expected),
            size + 0.0 * length(expected.iter().copied()),
        )
    }

    /// Calls `run`, and checks that it solves `A x = b`, where A is the product of the `factors`. If A is tall, `x`
    /// must be the least-squares solution. Collective.
    pub fn check_solve<R>(
        &self,
        ctx: &Context,
        routine: &str,
        factors: &[Structured<T>],
        b: Dist<T>,
        x: Dist<T>,
        run: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        self.check_solve_with_growth(ctx, routine, factors, [b, x], run, |_| None)
    }

    /// Checks a solve as [`Probe::check_solve`] does, for a `run` that may use an LU factorization. In that case
    /// `upper` returns U, and the tolerance allows for the element growth in U. Collective.
    pub fn check_solve_with_growth<R>(
        &self,
        ctx: &Context,
        routine: &str,
        factors: &[Structured<T>],
        [b, x]: [Dist<T>; 2],
        run: impl FnOnce() -> Result<R>,
        upper: impl FnOnce(&R) -> Option<Structured<T>>,
    ) -> Result<R> {
        let Some(matvec) = self.matvec else { return run() };
        let sizes = factors.iter().map(|&factor| matvec.size(ctx, factor)).collect::<Vec<f64>>();
        let mut y = random(x.rows.len.min(b.rows.len));
        if b.rows.len > x.rows.len {
            // A least-squares residual is orthogonal to the range of A, so take the probe vector from that range.
            y = matvec.times(ctx, factors[0], &y).into_iter().map(|y| y * real(1.0 / sizes[0])).collect();
        }
        let expected = matvec.times(ctx, general(b.h()), &y);
        let b_size = matvec.size(ctx, general(b));
        let image = factors.iter().fold(y, |y, factor| matvec.times(ctx, factor.h(), &y));
        let result = run()?;

        // A triangle with a zero on its diagonal has no solution to check.
        let is_singular = |a: &Structured<T>| {
            matches!(a.kind, Kind::Triangular(..))
                && !a.kind.is_unit()
                && matvec.diagonal(ctx, a.stored).iter().any(T::is_zero)
        };
        let u_size = upper(&result).map_or(0.0, |u| self.size_of_result(ctx, matvec, u));
        // The last term is NaN if the probe has overflowed, which disables the check.
        let a_size = sizes.iter().product::<f64>().max(u_size) + 0.0 * length(image.iter().copied());
        let x_size = self.size_of_result(ctx, matvec, general(x));
        let size = if factors.iter().any(is_singular) { f64::NAN } else { GROWTH * (a_size * x_size + b_size) };
        self.judge(
            ctx,
            routine,
            "the solution",
            distance(&matvec.times(ctx, general(x.h()), &image), &expected),
            size,
        )?;
        Ok(result)
    }
}
