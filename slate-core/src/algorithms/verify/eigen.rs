//! The checks of eigenproblems, and of the reduction of a generalized one.

use super::probe::{Matvec, random};
use super::{Probe, distance, general, length};
use crate::algorithms::pencil::Pencil;
use crate::context::Context;
use crate::dist::{Dist, Structured};
use crate::error::Result;
use crate::scalar::{Scalar, real};

/// The data about A and B that is saved before they are overwritten, to check a generalized eigenproblem. Correct
/// eigenpairs satisfy `Zᴴ left = Λ Zᴴ right`. `a_size` and `b_size` are the scales of A and B for the error bound.
pub(in crate::algorithms) struct SavedPencil<T> {
    left: Vec<T>,
    right: Vec<T>,
    a_size: f64,
    /// The trace of B, which is the squared Frobenius norm of its Cholesky factor.
    b_size: f64,
}

/// The facts about the reduction of a generalized eigenproblem to standard form that the check needs.
pub(in crate::algorithms) struct Reduced<T> {
    pub pencil: Pencil,
    /// The Cholesky factor of B.
    pub l: Structured<T>,
    /// The size of the reduced matrix's largest element.
    pub largest: f64,
}

impl<T: Scalar> Probe<T> {
    /// Calls `run`, and checks its result. `run` returns eigenvalues of `a`, and writes as many eigenvectors as fit in
    /// `z`. Without `z`, the check is made only if `all` eigenvalues are wanted. Collective.
    pub fn check_eigenpairs(
        &self,
        ctx: &Context,
        routine: &str,
        a: Structured<T>,
        z: Option<Dist<T>>,
        all: bool,
        run: impl FnOnce() -> Result<Vec<T::Real>>,
    ) -> Result<Vec<T::Real>> {
        let Some(matvec) = self.matvec.filter(|_| all || z.is_some()) else { return run() };
        let n = a.stored.rows.len;
        let norm = matvec.norm(ctx, a);
        let a_size = matvec.size_for(norm);
        let trace = trace(ctx, matvec, a);
        let y = random::<T>(n);
        let image = z.map(|_| matvec.times(ctx, a, &y));
        let values = run()?;

        if values.len() == n {
            let lambdas = || values.iter().map(|&value| value.into());
            let error = (lambdas().sum::<f64>() - trace).hypot(length(lambdas()) - norm);
            self.judge(ctx, routine, "the eigenvalues", error, a_size * (n as f64).sqrt())?;
        }
        if let Some((z, image)) = z.zip(image) {
            let z = filled(z, &values);
            let count = z.stored.cols.len as f64;
            let x = random(z.stored.cols.len);
            let products = matvec.times_each(ctx, z.h(), &[&image, &y, &matvec.times(ctx, z, &x)]);
            let error = residual(&products[0], &products[1], &values);
            self.judge(ctx, routine, "the eigenvectors", error, 2.0 * a_size * count.sqrt())?;
            self.judge(ctx, routine, "their orthogonality", distance(&products[2], &x), count)?;
        }
        Ok(values)
    }

    /// Saves what [`Probe::check_pencil`] will need to know about `a` and `b`. `b` is B or its Cholesky factor. Returns
    /// `None` if verification is off. Collective.
    pub fn save_pencil(
        &self,
        ctx: &Context,
        pencil: Pencil,
        a: Structured<T>,
        b: Structured<T>,
    ) -> Option<SavedPencil<T>> {
        let matvec = self.matvec?;
        let (factors, b_norm) = match b.kind.is_mirrored() {
            true => (vec![b], trace(ctx, matvec, b)),
            false => (vec![b, b.h()], matvec.norm(ctx, b).powi(2)),
        };
        let times_a = |y: &[T]| matvec.times(ctx, a, y);
        let times_b = |y: &[T]| matvec.times_product(ctx, &factors, y.to_vec());
        let y = random::<T>(a.stored.rows.len);
        let image = times_b(&y);
        // No case solves with B or its factor, which would amplify the rounding errors.
        let (left, right) = match pencil {
            Pencil::AxLambdaBx => (times_a(&y), image),
            Pencil::ABxLambdaX => (times_b(&times_a(&image)), image),
            Pencil::BAxLambdaX => (times_a(&image), y),
        };
        // The last term is NaN if the probe has overflowed, which disables the check.
        let a_size = matvec.size(ctx, a) + 0.0 * length(left.iter().copied());
        Some(SavedPencil { left, right, a_size, b_size: matvec.size_for(b_norm) })
    }

    /// Checks the `values` of a generalized problem, and their vectors in `z`. Collective.
    pub fn check_pencil(
        &self,
        ctx: &Context,
        SavedPencil { left, right, a_size, b_size }: SavedPencil<T>,
        Reduced { pencil, l, largest }: Reduced<T>,
        values: &[T::Real],
        z: Dist<T>,
    ) -> Result<()> {
        let Some(matvec) = self.matvec else { return Ok(()) };
        let z = filled(z, values);
        let count = z.stored.cols.len as f64;
        let z_size = self.size_of_result(ctx, matvec, z);
        // The errors scale with the norm of the reduced matrix. If B is nearly singular, that norm can be far larger
        // than the wanted eigenvalues.
        let c_size = matvec.size_for(largest * matvec.len as f64);
        let size = match pencil {
            Pencil::AxLambdaBx => (a_size + c_size * b_size) * z_size,
            Pencil::ABxLambdaX => (a_size * b_size + c_size) * b_size * z_size,
            Pencil::BAxLambdaX => (a_size * b_size + c_size) * z_size.max((b_size * count).sqrt()),
        };

        // For `B A x = λ x`, the vectors are orthogonal with respect to B⁻¹, which is not checked.
        let x = random(z.stored.cols.len);
        let image = (pencil != Pencil::BAxLambdaX).then(|| matvec.times_product(ctx, &[l, l.h(), z], x.clone()));
        let vectors = Vec::from_iter([&left, &right].into_iter().chain(&image).map(Vec::as_slice));
        let products = matvec.times_each(ctx, z.h(), &vectors);
        self.judge(ctx, "hegv", "the eigenvectors", residual(&products[0], &products[1], values), size)?;
        products.get(2).map_or(Ok(()), |back| {
            self.judge(ctx, "hegv", "their orthogonality", distance(back, &x), z_size * z_size * b_size)
        })
    }

    /// Calls `run`, and checks its result. `run` reduces `a` to standard form, using the Cholesky factor `l` of B.
    /// Collective.
    pub fn check_hegst(
        &self,
        ctx: &Context,
        pencil: Pencil,
        a: Structured<T>,
        l: Structured<T>,
        run: impl FnOnce(),
    ) -> Result<()> {
        let Some(matvec) = self.matvec else {
            run();
            return Ok(());
        };
        // The result C satisfies `L C Lᴴ = A` for `A x = λ B x`, and `C = Lᴴ A L` for the other two forms.
        let divides = pencil == Pencil::AxLambdaBx;
        let (before, after) = if divides { (vec![a], vec![l, a, l.h()]) } else { (vec![l.h(), a, l], vec![a]) };
        let x = random(a.stored.rows.len);
        let expected = matvec.times_product(ctx, &before, x.clone());
        // The last term is NaN if the probe has overflowed, which disables the check.
        let a_size = matvec.size(ctx, a) + 0.0 * length(expected.iter().copied());
        let l_size = matvec.size(ctx, l);
        run();

        let size = match divides {
            true if matvec.diagonal(ctx, l.stored).iter().any(T::is_zero) => f64::NAN,
            true => a_size + l_size * self.size_of_result(ctx, matvec, a) * l_size,
            false => l_size * a_size * l_size,
        };
        self.judge(ctx, "hegst", "the reduced matrix", distance(&matvec.times_product(ctx, &after, x), &expected), size)
    }
}

/// Returns the trace of a Hermitian matrix. Collective.
fn trace<T: Scalar>(ctx: &Context, matvec: Matvec<T>, a: Structured<T>) -> f64 {
    matvec.diagonal(ctx, a.stored).iter().map(|x| x.parts().0).sum()
}

/// Returns the columns of `z` that hold eigenvectors.
fn filled<T: Scalar>(z: Dist<T>, values: &[T::Real]) -> Structured<T> {
    general(z.col_range(0..values.len().min(z.cols.len)))
}

/// Returns `‖left - Λ right‖`.
fn residual<T: Scalar>(left: &[T], right: &[T], values: &[T::Real]) -> f64 {
    distance(left, &Vec::from_iter(right.iter().zip(values).map(|(&x, &value)| x * real(value.into()))))
}
