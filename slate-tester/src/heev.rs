//! The test of heev: the residual `‖A Z - Z Λ‖₁ / (n ‖A‖₁)`, and the orthogonality `‖Zᴴ Z - I‖₁ / n`.

use slate::{Matrix, Norm, Scalar};
use slate_core::scalar::real;

use crate::Result;
use crate::cli::{Jobz, Uplo};
use crate::trial::{Measured, Trial, relative};

pub fn run<T: Scalar>(trial: &Trial<'_>) -> Result<Measured> {
    let (n, vectors, lower) = (trial.case.sizes[1], trial.case.jobz == Jobz::V, trial.elements::<T>(0));
    let whole = |i: usize, j: usize| match i.cmp(&j) {
        std::cmp::Ordering::Greater => lower(i, j),
        std::cmp::Ordering::Equal => real(lower(i, j).parts().0),
        std::cmp::Ordering::Less => lower(j, i).conjugate(),
    };
    let uplo = if trial.case.uplo == Uplo::Lower { slate::Uplo::Lower } else { slate::Uplo::Upper };
    let stored = |i: usize, j: usize| {
        if i == j || (i > j) == (uplo == slate::Uplo::Lower) { whole(i, j) } else { real(f64::NAN) }
    };

    let [holder_a, holder_z] = &mut [None, None];
    let mut a = trial.operand(holder_a, (n, n), stored)?;
    let mut z = vectors.then(|| trial.operand(holder_z, (n, n), |_, _| real(f64::NAN))).transpose()?;
    // The count of a reduction in one stage and its back-transformation, whatever the method.
    let flops = (n as f64).powi(3) * if vectors { 10.0 / 3.0 } else { 4.0 / 3.0 };
    let (values, mut measured) = trial.measure::<T, _>(flops, |ctx| {
        slate::heev(ctx, a.view_mut().hermitian(uplo), .., z.as_mut().map(Matrix::view_mut))
    })?;

    if trial.check {
        // Values alone are checked with the vectors of a second solve.
        let z = match z {
            Some(z) => z,
            None => {
                let mut z = trial.matrix((n, n), |_, _| T::zero())?;
                a.view_mut().fill_with(stored);
                slate::heev(&trial.host, a.view_mut().hermitian(uplo), .., Some(z.view_mut()))?;
                z
            }
        };
        a.view_mut().fill_with(whole);
        measured.errors = errors(trial, &a, &values, &z)?;
    }
    if let Some(scalapack) = trial.scalapack {
        let arrays = [trial.array((n, n), whole)?, trial.array((n, n), |_, _| T::zero())?];
        measured.reference_seconds = Some(scalapack.heev(&trial.case, arrays)?);
    }
    drop(a);
    measured.vendor_seconds = trial.time_vendor(|| slate_gpu::reference::time_heev(n, vectors, whole))?;
    Ok(measured)
}

fn errors<T: Scalar>(trial: &Trial<'_>, a: &Matrix<'_, T>, values: &[T::Real], z: &Matrix<'_, T>) -> Result<Vec<f64>> {
    let (ctx, n, one) = (&trial.host, values.len(), T::one());
    let size = |matrix: &Matrix<'_, T>| slate::norm(ctx, Norm::One, matrix.view()).map(Into::<f64>::into);

    let mut difference = trial.matrix((n, n), |_, _| T::zero())?;
    slate::copy(ctx, z.view(), difference.view_mut())?;
    for (i, j) in (0..z.tiles().1).flat_map(|j| (0..z.tiles().0).map(move |i| (i, j))) {
        let cols = difference.tile_ranges(i, j)?.1;
        if let Some(mut tile) = difference.tile_mut(i, j)? {
            tile.indexed_iter_mut().for_each(|((_, col), x)| *x *= real(values[cols.start + col].into()));
        }
    }
    slate::gemm(ctx, one, a.view(), z.view(), -one, difference.view_mut())?;
    let residual = if values.is_sorted() { relative(size(&difference)?, n as f64 * size(a)?) } else { f64::NAN };

    difference.view_mut().fill_with(|i, j| if i == j { one } else { T::zero() });
    slate::gemm(ctx, one, z.view().adjoint(), z.view(), -one, difference.view_mut())?;
    Ok(vec![residual, relative(size(&difference)?, n as f64)])
}
