//! The tests of the norms, add, copy and scale. The results are compared with plain loops over the elements.

use slate::{Context, Norm, Scalar, View};
use slate_core::comm::Reduction;

use crate::case::Case;
use crate::check::{greatest, relative};
use crate::factor::{Factor, for_each_element};
use crate::flops::volume;
use crate::form::Structure;
use crate::number::{Number, narrow};
use crate::result::Result;
use crate::trial::{Measured, Trial};
use crate::world::{all_reduce, all_reduce_one};

/// Tests the max, one, infinity and Frobenius norms.
pub fn norm<T: Scalar>(trial: &Trial<'_>, structure: Structure) -> Result<Measured> {
    fn all<T: Scalar, S: slate::Structure>(ctx: &Context, a: View<'_, T, S>) -> slate::Result<Norms> {
        let norm = |which: Norm| slate::norm(ctx, which, a).map(Into::<f64>::into);
        Ok(Norms {
            max: norm(Norm::Max)?,
            one: norm(Norm::One)?,
            infinity: norm(Norm::Infinity)?,
            frobenius: norm(Norm::Frobenius)?,
        })
    }
    let case @ Case { m, n, trans_a: trans, .. } = trial.case;
    let m = if matches!(structure, Structure::Hermitian | Structure::Symmetric) { n } else { m };
    let a0 = &case.input(0, trans.op_dims((m, n))).seen_as(structure);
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
        let expected = norms(&Factor::from(a0).op(trans));
        let error = |found: f64, expected: f64| relative((found - expected).abs(), expected * (m.max(n) as f64).sqrt());
        [greatest([
            error(found.max, expected.max),
            error(found.one, expected.one),
            error(found.infinity, expected.infinity),
            error(found.frobenius, expected.frobenius),
        ])]
    });
    Ok(measured)
}

pub struct Norms {
    pub max: f64,
    pub one: f64,
    pub infinity: f64,
    pub frobenius: f64,
}

/// Computes the norms from the elements, without the library's routines. Collective.
pub fn norms(a: &Factor<'_>) -> Norms {
    let (m, n) = a.shape;
    let mut max = 0.0;
    let mut col_sums = vec![0.0; n];
    let mut row_sums = vec![0.0; m];
    let mut col_squares = vec![0.0; n];
    a.for_each(&mut |i, j, element| {
        let size = element.norm();
        max = size.max(max);
        col_sums[j] += size;
        row_sums[i] += size;
        col_squares[j] += size * size;
    });
    Norms {
        one: greatest(all_reduce(&col_sums, Reduction::Sum)),
        infinity: greatest(all_reduce(&row_sums, Reduction::Sum)),
        frobenius: all_reduce(&col_squares, Reduction::Sum).iter().sum::<f64>().sqrt(),
        max: all_reduce_one(max, Reduction::Max),
    }
}

/// The special cases of `b = alpha a + beta b` that are tested.
#[derive(Clone, Copy)]
pub enum Sum {
    Add,
    Copy,
    Scale,
}

pub fn add<T: Scalar>(trial: &Trial<'_>, sum: Sum) -> Result<Measured> {
    let case @ Case { m, n, trans_a: trans, .. } = trial.case;
    let alpha = match sum {
        Sum::Add => case.alpha(),
        Sum::Copy => Number::ONE,
        Sum::Scale => Number::ZERO,
    };
    let beta = match sum {
        Sum::Add | Sum::Scale => case.beta(),
        Sum::Copy => Number::ZERO,
    };
    let a0 = &case.input(0, trans.op_dims((m, n)));
    let b0 = &case.input(1, (m, n));
    let holders = &mut Default::default();
    let [a, mut b] = trial.operands::<T, 2>(holders, [a0, b0])?;
    let ((), mut measured) = trial.measure(volume([3, m, n]), |ctx| match sum {
        Sum::Add => slate::add(ctx, narrow(alpha), a.view().with(trans.into()), narrow(beta), b.view_mut()),
        Sum::Copy => slate::copy(ctx, a.view().with(trans.into()), b.view_mut()),
        Sum::Scale => slate::scale(ctx, narrow(beta), b.view_mut()),
    })?;

    measured.errors = trial.errors(|| {
        let mut error = 0.0;
        let mut scale = 0.0;
        let seen = a0.op(trans);
        for_each_element(&b, &mut |i, j, found| {
            let from_a = alpha * seen.at(i, j);
            let from_b = beta * b0.at(i, j);
            error += (found - from_a - from_b).norm_sqr();
            scale += from_a.norm_sqr() + from_b.norm_sqr();
        });
        let error = all_reduce_one(error, Reduction::Sum);
        let scale = all_reduce_one(scale, Reduction::Sum);
        [relative(error, scale).sqrt()]
    });
    Ok(measured)
}
