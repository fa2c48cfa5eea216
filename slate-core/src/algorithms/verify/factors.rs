//! The checks of factorizations and inverses.

use super::probe::random;
use super::{Probe, distance, general, length};
use crate::context::Context;
use crate::dist::{Dist, Structured};
use crate::error::Result;
use crate::scalar::{Scalar, real};

impl<T: Scalar> Probe<T> {
    /// Calls `run`, which factors `a`, and checks that the original `a` equals a unitary matrix times the product of
    /// the `factors`. The closure `unitary` multiplies a vector by that unitary matrix. Collective.
    pub fn check_factors<R>(
        &self,
        ctx: &Context,
        routine: &str,
        a: Structured<T>,
        factors: &[Structured<T>],
        run: impl FnOnce() -> Result<R>,
        unitary: impl FnOnce(&R, Vec<T>) -> Vec<T>,
    ) -> Result<R> {
        let Some(matvec) = self.matvec else { return run() };
        let x = random(a.stored.cols.len);
        let expected = matvec.times(ctx, a, &x);
        // The second term is NaN if the input is not finite, which disables the check.
        let a_size = matvec.size(ctx, a) + 0.0 * length(expected.iter().copied());
        let result = run()?;

        let found = unitary(&result, matvec.times_product(ctx, factors, x));
        let product_size: f64 = factors.iter().map(|&factor| self.size_of_result(ctx, matvec, factor)).product();
        self.judge(ctx, routine, "the factors", distance(&found, &expected), a_size + product_size)?;
        Ok(result)
    }

    /// Calls `run`, and checks that it sets `inverse` to the inverse of A. A is a unitary matrix times the product of
    /// the `factors`. The closure `unitary` multiplies a vector by that unitary matrix. Collective.
    pub fn check_inverse(
        &self,
        ctx: &Context,
        routine: &str,
        factors: &[Structured<T>],
        unitary: impl FnOnce(Vec<T>) -> Vec<T>,
        inverse: Structured<T>,
        run: impl FnOnce(),
    ) -> Result<()> {
        let Some(matvec) = self.matvec else {
            run();
            return Ok(());
        };
        let x = random(inverse.stored.rows.len);
        let image = unitary(matvec.times_product(ctx, factors, x.clone()));
        let a_size = matvec.size_of_product(ctx, factors) + 0.0 * length(image.iter().copied());
        run();

        let error = distance(&matvec.times(ctx, inverse, &image), &x);
        self.judge(ctx, routine, "the inverse", error, a_size * self.size_of_result(ctx, matvec, inverse))
    }

    /// Calls `run`, and checks its result. `run` returns the singular values of `a`, which must be equilibrated, and
    /// writes `u` and `v` if they are given. Collective.
    pub fn check_svd(
        &self,
        ctx: &Context,
        routine: &str,
        a: Dist<T>,
        u: Option<Dist<T>>,
        v: Option<Dist<T>>,
        run: impl FnOnce() -> Result<Vec<f64>>,
    ) -> Result<Vec<f64>> {
        let Some(matvec) = self.matvec else { return run() };
        let times = |a: Dist<T>, x: &[T]| matvec.times(ctx, general(a), x);
        let a_size = matvec.norm(ctx, general(a));
        let x = random(a.cols.len);
        let y = random(a.rows.len);
        let image = times(a, &x);
        // Each factor can be checked alone: U holds eigenvectors of `A Aᴴ`, and V holds eigenvectors of `Aᴴ A`.
        let sides = [(u, &y, times(a, &times(a.h(), &y))), (v, &x, times(a.h(), &image))];
        let values = run()?;

        let times_sigma =
            |x: Vec<T>| -> Vec<T> { x.into_iter().zip(&values).map(|(x, &value)| x * real(value)).collect() };
        let root_of_count = (values.len() as f64).sqrt();
        let error = (length(values.iter().copied()) - a_size).abs();
        self.judge(ctx, routine, "the singular values", error, a_size * root_of_count)?;
        for (side, probe, gram_image) in sides {
            let Some(side) = side else { continue };
            let error = distance(&times(side.h(), &gram_image), &times_sigma(times_sigma(times(side.h(), probe))));
            self.judge(ctx, routine, "the singular vectors", error, a_size * a_size * root_of_count)?;
            let error = distance(&times(side.h(), &times(side, &x)), &x);
            self.judge(ctx, routine, "their orthogonality", error, values.len() as f64)?;
        }
        if let Some((u, v)) = u.zip(v) {
            let error = distance(&times(u, &times_sigma(times(v.h(), &x))), &image);
            self.judge(ctx, routine, "U Σ Vᴴ", error, a_size * root_of_count)?;
        }
        Ok(values)
    }
}
