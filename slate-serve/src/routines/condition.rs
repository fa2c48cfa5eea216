//! The condition estimates.

use slate::{Context, Diag, Norm, Scalar, View};

use crate::arguments::Arguments;
use crate::call::{Incoming, Outcome};
use crate::sizes::Class;
use crate::workspace::{Geometry, Lengths, Needs, OtherArrays, Query};

/// What the argument A holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Given {
    /// The factors of the matrix. The next argument is ANORM, the norm of the original matrix.
    Factors,
    /// The matrix itself, which is triangular.
    Triangle,
}

/// Reads NORM. A condition estimate accepts only the 1-norm and the infinity norm.
fn which(args: &mut Arguments<'_>) -> Norm {
    args.option("NORM", &[(b'1', Norm::One), (b'O', Norm::One), (b'I', Norm::Infinity)])
}

pub fn gecon<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let which = which(&mut incoming.args);
    estimate::<T>(incoming, Given::Factors, |ctx, lu, norm| slate::gecon(ctx, which, lu, norm))
}

pub fn pocon<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let uplo = incoming.args.uplo();
    estimate::<T>(incoming, Given::Factors, |ctx, factor, norm| {
        slate::pocon(ctx, factor.triangular(uplo, Diag::NonUnit), norm)
    })
}

pub fn trcon<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let which = which(&mut incoming.args);
    let uplo = incoming.args.uplo();
    let diag = incoming.args.diag();
    estimate::<T>(incoming, Given::Triangle, |ctx, a, _| slate::trcon(ctx, which, a.triangular(uplo, diag)))
}

/// Reads the remaining arguments, from N on, and sets RCOND to the result of `routine`.
fn estimate<T: Scalar>(
    incoming: &mut Incoming<'_>,
    given: Given,
    routine: impl Fn(&Context, View<'_, T>, T::Real) -> slate::Result<T::Real>,
) -> Outcome {
    let args = &mut incoming.args;
    let n = args.size("N");
    let a = args.matrix::<T>();
    let anorm = match given {
        Given::Factors => args.value(),
        Given::Triangle => T::zero().reals().0,
    };
    args.require(anorm.into() >= 0.0 || anorm.into().is_nan(), "ANORM");
    let rcond = args.output();
    let workspace =
        args.workspace::<T>(OtherArrays { rwork: T::IS_COMPLEX, iwork: !T::IS_COMPLEX }, Query::ByAnyLength);
    // ScaLAPACK's trcon is wrong for a submatrix.
    let mut call =
        incoming.open_with_info()?.forwarding_only_if(a.is_aligned() && (given == Given::Factors || a.starts_whole()));
    let needs = Needs::of(call.ctx.grid(), &a, [n], |g, [n]| {
        let rows = g.rows(n) + g.if_forwarded(g.mb);
        let cols = g.cols(n) + g.if_forwarded(g.nb);
        let blocks = |g: Geometry| g.nb * (g.p - 1).div_ceil(g.q).max(1);
        let own = blocks(g).max(cols + blocks(g.t()));
        let work = 2 * rows + 2.max(g.if_served(own, cols)) + g.if_forwarded(g.nb * g.p.max(g.q));
        let norms = if given == Given::Factors { 2 * cols } else { cols };
        if T::IS_COMPLEX {
            Lengths { work, rwork: norms + g.if_forwarded(rows), iwork: 0 }
        } else {
            Lengths { work: work + norms, rwork: 0, iwork: rows }
        }
    });
    call.require_workspace(&workspace, needs);
    let a = call.agree(|| call.wrap(&a, [n; 2]))?;
    call.unless_query_or_small(&workspace, needs, &[n], Class::CONDITION)?;
    workspace.answer(needs);
    rcond.fill(call.conclude(routine(call.ctx, a.view(), anorm))?);
    Ok(())
}
