//! Checks results against products with a random vector (Freivalds, 1977), at a cost of O(n²).
//!
//! What a routine will overwrite is multiplied beforehand. Input that is not finite is not checked.

mod factors;
mod probe;
#[cfg(test)]
mod tests;

use super::pencil::Pencil;
use crate::context::{Arena, Context};
use crate::dist::{Dist, Structured};
use crate::error::{ErrorKind, Result, error};
use crate::layout::{Kind, Span};
use crate::scalar::{Scalar, epsilon, least_normal, magnitude, real};
use probe::{Matvec, random};

/// Pivoting lets the elements of a large matrix grow, and so a solve's error may be this many times a product's.
const GROWTH: f64 = 10.0;

/// Without verification it is empty, and each of its methods only runs the routine.
#[derive(Clone, Copy)]
pub(super) struct Probe<T> {
    matvec: Option<Matvec<T>>,
    /// The longest side of an operand.
    len: usize,
}

/// `alpha a b`.
#[derive(Clone, Copy)]
pub(super) struct Term<T> {
    pub alpha: T,
    pub a: Structured<T>,
    pub b: Dist<T>,
}

fn length<T: Scalar>(x: impl IntoIterator<Item = T>) -> f64 {
    x.into_iter()
        .map(magnitude)
        .fold(0.0, |length: f64, x| if x.is_nan() || length.is_nan() { f64::NAN } else { length.hypot(x) })
}

fn distance<T: Scalar>(x: &[T], y: &[T]) -> f64 {
    length(x.iter().zip(y).map(|(&x, &y)| x - y))
}

fn general<T: Scalar>(a: Dist<T>) -> Structured<T> {
    a.seen_as(Kind::General)
}

impl<T: Scalar> Probe<T> {
    pub fn reserve(arena: &mut Arena<'_>, operands: &[Dist<T>]) -> Self {
        let len = operands.iter().map(|a| a.rows.len.max(a.cols.len)).max().unwrap_or(0);
        Self { matvec: arena.machine.verifies.then(|| Matvec::reserve(arena, len)), len }
    }

    /// Fails on all ranks if the `error` is NaN, or far beyond the rounding of terms of this `size`. Collective.
    fn judge(&self, ctx: &Context, routine: &str, what: &str, error_size: f64, size: f64) -> Result<()> {
        let len = self.len as f64;
        let allowed = (32.0 + 4.0 * len.sqrt()) * (epsilon::<T>() * size + len * least_normal::<T>());
        let mut verdict = [error_size, allowed];
        let Some(rank) = ctx.first_of_all(
            (size.is_finite() && (error_size > allowed || error_size.is_nan())).then_some(ctx.place().index(Span::All)),
        ) else {
            return Ok(());
        };
        ctx.comm(Span::All).broadcast(&mut verdict, rank).wait();
        let [found, allowed] = verdict;
        let message = format!(
            "{routine}: THE RESULT IS WRONG: a probe of {what} is off by {found:.1e}, where rounding explains {allowed:.1e}. Suspect the \
             hardware, the BLAS or MPI: run `slate-tester doctor`, and try SLATE_GPU_AWARE_MPI=0"
        );
        Err(error(ErrorKind::Verification, message))
    }

    /// Around `run`, which sets `c` to `beta c` plus the `terms`. Collective.
    pub fn multiplying(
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

    /// Around `run`, which solves `A x = b` for the product A of the `factors`; by least squares if A is tall. Collective.
    pub fn solving<R>(
        &self,
        ctx: &Context,
        routine: &str,
        factors: &[Structured<T>],
        b: Dist<T>,
        x: Dist<T>,
        run: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        let Some(matvec) = self.matvec else { return run() };
        let sizes = factors.iter().map(|&factor| matvec.size(ctx, factor)).collect::<Vec<f64>>();
        let mut y = random(x.rows.len.min(b.rows.len));
        if b.rows.len > x.rows.len {
            // The residual is orthogonal to A's range.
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
        let x_size = matvec.size_of_result(ctx, general(x));
        let size = if factors.iter().any(is_singular) {
            f64::NAN
        } else {
            GROWTH * (sizes.iter().product::<f64>() * x_size + b_size)
        };
        self.judge(
            ctx,
            routine,
            "the solution",
            distance(&matvec.times(ctx, general(x.h()), &image), &expected),
            size,
        )?;
        Ok(result)
    }

    /// Around `run`, which gives eigenvalues of `a` and sets their vectors in `z`, as far as it has columns. A generalized
    /// problem has its form, and the factors of its B. Collective.
    pub fn diagonalizing(
        &self,
        ctx: &Context,
        routine: &str,
        a: Structured<T>,
        metric: Option<(Pencil, &[Structured<T>])>,
        z: Option<Dist<T>>,
        run: impl FnOnce() -> Result<Vec<T::Real>>,
    ) -> Result<Vec<T::Real>> {
        let Some(matvec) = self.matvec else { return run() };
        let n = a.stored.rows.len;
        let (pencil, factors) = metric.unwrap_or((Pencil::AxLambdaBx, &[]));
        let times_b = |y: Vec<T>| matvec.times_product(ctx, factors, y);
        let y = random::<T>(n);
        let a_size = matvec.size(ctx, a);
        let b_size = matvec.size_of_product(ctx, factors);
        // The vectors have `Zᴴ left = Λ Zᴴ right`.
        let (left, right, [left_size, right_size]) = match pencil {
            Pencil::AxLambdaBx => (matvec.times(ctx, a, &y), times_b(y), [a_size, b_size]),
            Pencil::ABxLambdaX => (times_b(matvec.times(ctx, a, &y)), y, [a_size * b_size, 1.0]),
            Pencil::BAxLambdaX => (matvec.times(ctx, a, &times_b(y.clone())), y, [a_size * b_size, 1.0]),
        };
        let trace: f64 = matvec.diagonal(ctx, a.stored).iter().map(|x| x.parts().0).sum();
        let values = run()?;

        let lambdas = || values.iter().map(|&value| value.into());
        if metric.is_none() && values.len() == n {
            let error = (lambdas().sum::<f64>() - trace).hypot(length(lambdas()) - a_size);
            self.judge(ctx, routine, "the eigenvalues", error, a_size * (n as f64).sqrt())?;
        }
        let Some(z) = z.map(|z| general(z.col_range(0..values.len().min(z.cols.len)))) else { return Ok(values) };
        let z_size = matvec.size(ctx, z);
        let largest = lambdas().map(f64::abs).fold(0.0, f64::max);
        let scaled: Vec<T> =
            matvec.times(ctx, z.h(), &right).into_iter().zip(lambdas()).map(|(x, value)| x * real(value)).collect();
        let size = (left_size + largest * right_size) * if z_size.is_finite() { z_size } else { 0.0 };
        self.judge(ctx, routine, "the eigenvectors", distance(&matvec.times(ctx, z.h(), &left), &scaled), size)?;
        if pencil != Pencil::BAxLambdaX {
            let x = random(z.stored.cols.len);
            let back = matvec.times(ctx, z.h(), &times_b(matvec.times(ctx, z, &x)));
            self.judge(ctx, routine, "their orthogonality", distance(&back, &x), z_size * z_size * b_size)?;
        }
        Ok(values)
    }
}
