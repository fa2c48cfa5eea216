//! The condition estimates.

use slate::{Context, Diag, Norm, Scalar, View};

use super::least;
use crate::arguments::Arguments;
use crate::call::{Incoming, Outcome};
use crate::workspace::Needs;

fn which(args: &mut Arguments<'_>) -> Norm {
    args.option("NORM", &[(b'1', Norm::One), (b'O', Norm::One), (b'I', Norm::Infinity)])
}

pub fn gecon<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let which = which(&mut incoming.args);
    estimate::<T>(incoming, true, |ctx, lu, norm| slate::gecon(ctx, which, lu, norm))
}

pub fn pocon<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let uplo = incoming.args.uplo();
    estimate::<T>(incoming, true, |ctx, factor, norm| slate::pocon(ctx, factor.triangular(uplo, Diag::NonUnit), norm))
}

pub fn trcon<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let which = which(&mut incoming.args);
    let uplo = incoming.args.uplo();
    let diag = incoming.args.diag();
    estimate::<T>(incoming, false, |ctx, a, _| slate::trcon(ctx, which, a.triangular(uplo, diag)))
}

fn estimate<T: Scalar>(
    incoming: &mut Incoming<'_>,
    has_norm: bool,
    routine: impl Fn(&Context, View<'_, T>, T::Real) -> slate::Result<T::Real>,
) -> Outcome {
    let args = &mut incoming.args;
    let n = args.size("N");
    let a = args.matrix::<T>();
    let norm = if has_norm { args.value() } else { T::zero().reals().0 };
    let rcond = args.output();
    let workspace = args.workspace::<T>([T::IS_COMPLEX, !T::IS_COMPLEX], 3);
    args.require(norm.into() >= 0.0 || norm.into().is_nan(), "ANORM");
    // ScaLAPACK's trcon is wrong for a submatrix.
    let mut call = incoming.open_with_info(a.is_aligned() && (has_norm || a.starts_whole()))?;
    let needs = Needs::of(call.ctx.grid(), &a, [n], |g, [n]| {
        let rows = g.rows(n) + g.spare(g.mb);
        let cols = g.cols(n) + g.spare(g.nb);
        let work = 2 * rows + 2.max(cols) + g.spare(g.nb * g.p.max(g.q));
        let norms = cols * (1 + usize::from(has_norm));
        if T::IS_COMPLEX { [work, norms + g.spare(rows), 0] } else { [work + norms, 0, rows] }
    });
    call.require_workspace(&workspace, needs);
    let a = call.agree(|| call.wrap(&a, [n; 2]))?;
    call.unless_query(&workspace, needs)?;
    call.unless_small(&[n], least::CONDITION)?;
    workspace.answer(needs);
    rcond.fill(call.conclude(routine(call.ctx, a.view(), norm))?);
    Ok(())
}
