//! The tests of the norms, add, copy and scale, against sums over the elements themselves.

use mpi::collective::SystemOperation;
use slate::{Context, Norm, Scalar, View};

use crate::case::Case;
use crate::check::{greatest, relative};
use crate::factor::{Factor, for_each_element};
use crate::flops::volume;
use crate::form::Structure;
use crate::number::{Number, narrow};
use crate::result::Result;
use crate::trial::{Measured, Trial};
use crate::world::{all_reduce, all_reduce_one};

/// The max, one, infinity and Frobenius norms.
pub fn norm<T: Scalar>(trial: &Trial<'_>, structure: Structure) -> Result<Measured> {
    fn all<T: Scalar, S: slate::Structure>(ctx: &Context, a: View<'_, T, S>) -> slate::Result<Vec<f64>> {
        let norms = [Norm::Max, Norm::One, Norm::Infinity, Norm::Frobenius];
        norms.into_iter().map(|which| slate::norm(ctx, which, a).map(Into::into)).collect()
    }
    let case @ Case { sizes: [m, n, _], trans_a: trans, .. } = trial.case;
    let m = if matches!(structure, Structure::Hermitian | Structure::Symmetric) { n } else { m };
    let a0 = &case.input(0, trans.turn((m, n))).seen_as(structure);
    let holder = &mut None;
    let a = trial.stored::<T>(holder, a0)?;
    let uplo = a0.form.uplo;
    let (found, mut measured) = trial.measure(volume([4, m, n]), |ctx| match structure {
        Structure::General => all(ctx, a.view().with(trans.into())),
        Structure::Hermitian => all(ctx, a.view().hermitian(uplo).with(trans.into())),
        Structure::Symmetric => all(ctx, a.view().symmetric(uplo).with(trans.into())),
        Structure::Triangular => all(ctx, a.view().triangular(uplo, a0.form.diag).with(trans.into())),
    })?;

    measured.errors = trial.errors(|| {
        let error =
            |(found, expected): (f64, f64)| relative((found - expected).abs(), expected * (m.max(n) as f64).sqrt());
        [greatest(found.into_iter().zip(norms(&Factor::from(a0).under(trans))).map(error))]
    });
    Ok(measured)
}

/// The max, one, infinity and Frobenius norms, from the elements. Collective.
pub fn norms(a: &Factor<'_>) -> [f64; 4] {
    let (m, n) = a.shape;
    let mut most = 0.0;
    let mut cols = vec![0.0; n];
    let mut rows = vec![0.0; m];
    let mut squares = vec![0.0; n];
    a.for_each(&mut |i, j, element| {
        let size = element.norm();
        (most, cols[j], rows[i], squares[j]) =
            (size.max(most), cols[j] + size, rows[i] + size, squares[j] + size * size);
    });
    let [cols, rows, squares] = [cols, rows, squares].map(|sums| all_reduce(&sums, SystemOperation::sum()));
    [all_reduce_one(most, SystemOperation::max()), greatest(cols), greatest(rows), squares.iter().sum::<f64>().sqrt()]
}

/// The cases of `b = alpha a + beta b`.
#[derive(Clone, Copy)]
pub enum Sum {
    Add,
    Copy,
    Scale,
}

pub fn add<T: Scalar>(trial: &Trial<'_>, sum: Sum) -> Result<Measured> {
    let case @ Case { sizes: [m, n, _], trans_a: trans, .. } = trial.case;
    let [alpha, beta] = match sum {
        Sum::Add => case.scalars(),
        Sum::Copy => [Number::ONE, Number::ZERO],
        Sum::Scale => [Number::ZERO, case.scalars()[1]],
    };
    let a0 = &case.input(0, trans.turn((m, n)));
    let b0 = &case.input(1, (m, n));
    let holders = &mut Default::default();
    let [a, mut b] = trial.operands::<T, 2>(holders, [a0, b0])?;
    let ((), mut measured) = trial.measure(volume([3, m, n]), |ctx| match sum {
        Sum::Add => slate::add(ctx, narrow(alpha), a.view().with(trans.into()), narrow(beta), b.view_mut()),
        Sum::Copy => slate::copy(ctx, a.view().with(trans.into()), b.view_mut()),
        Sum::Scale => slate::scale(ctx, narrow(beta), b.view_mut()),
    })?;

    measured.errors = trial.errors(|| {
        let [mut error, mut scale] = [0.0; 2];
        let seen = a0.under(trans);
        for_each_element(&b, &mut |i, j, found| {
            let terms = [alpha * seen.at(i, j), beta * b0.at(i, j)];
            error += (found - terms[0] - terms[1]).norm_sqr();
            scale += terms[0].norm_sqr() + terms[1].norm_sqr();
        });
        let sums = all_reduce(&[error, scale], SystemOperation::sum());
        [relative(sums[0], sums[1]).sqrt()]
    });
    Ok(measured)
}
