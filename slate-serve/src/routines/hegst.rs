//! The reduction of a generalized eigenproblem to a standard one.

use slate::{Diag, Pencil, Scalar, Uplo};
use slate_core::scalar::real;

use crate::call::{Incoming, Outcome};
use crate::sizes::Class;
use crate::workspace::{Geometry, Lengths, Needs};

#[derive(PartialEq, Eq)]
enum ReductionRoutine {
    Hegst,
    /// The variant of p?hegst that also takes WORK and LWORK.
    Hengst,
}

pub fn hegst<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    reduce::<T>(incoming, ReductionRoutine::Hegst)
}

pub fn hengst<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    reduce::<T>(incoming, ReductionRoutine::Hengst)
}

fn reduce<T: Scalar>(incoming: &mut Incoming<'_>, routine: ReductionRoutine) -> Outcome {
    let args = &mut incoming.args;
    let pencil = args.pencil();
    let uplo = args.uplo();
    let n = args.size("N");
    let a = args.matrix::<T>();
    let b = args.matrix::<T>();
    let scale = args.output::<T::Real>();
    let workspace = (routine == ReductionRoutine::Hengst).then(|| args.work::<T>());
    let mut call = incoming.open_with_info()?.forwarding_only_if(a.is_whole_like(&a, n) && b.is_whole_like(&a, n));
    let needs = Needs::of(call.ctx.grid(), &a, [n], |g, [n]| {
        hengst_lengths(g, n, pencil == Pencil::AxLambdaBx && uplo == Uplo::Lower)
    });
    if let Some(workspace) = &workspace {
        call.require_workspace(workspace, needs);
    }
    let [mut a, b] = call.agree(|| Ok([call.wrap(&a, [n; 2])?, call.wrap(&b, [n; 2])?]))?;
    scale.set(real(1.0));
    if let Some(workspace) = &workspace {
        call.unless_query(workspace, needs, &[n], Class::FACTORIZATION)?;
    }
    call.unless_small::<T>(&[n], Class::FACTORIZATION)?;
    if let Some(workspace) = &workspace {
        workspace.answer(needs);
    }
    call.finish(slate::hegst(call.ctx, pencil, a.view_mut().hermitian(uplo), b.view().triangular(uplo, Diag::NonUnit)))
}

/// Returns the workspace of p?hengst. `may_be_fast` is true for IBTYPE = 1 with the lower triangle, where ScaLAPACK has
/// a faster method that needs workspace for panels.
fn hengst_lengths(g: Geometry, n: usize, may_be_fast: bool) -> Lengths {
    let rows = g.first().rows(n);
    let cols = g.first().cols(n);
    let panels = (2 * rows + cols + g.nb) * g.nb;
    let answered = if may_be_fast { panels } else { 0 };
    Lengths::of_work((g.nb * (rows + 1).max(3)).max(g.if_served(answered, g.if_forwarded(panels))))
}
