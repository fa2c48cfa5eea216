//! The Hermitian eigensolvers. All of ScaLAPACK's drivers are the one solver here, with other arguments around it.

use std::ffi::c_int;

use slate::{Diag, Grid, Matrix, Pencil, Scalar, Spectrum};
use slate_core::algorithms::{heev_with_loan, hegv_with_loan};
use slate_core::scalar::{epsilon, real};

use super::eig_workspace::{Driver, Sizes, reduction};
use super::least;
use crate::arguments::{Arguments, Output};
use crate::call::{Call, Incoming, Outcome};
use crate::session::Extremes;
use crate::workspace::Needs;

/// The bits of INFO for a Z with too few columns, and for a B that is not positive definite.
const NO_ROOM: c_int = 4;
const INDEFINITE: c_int = 16;

pub fn heev<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    solve::<T>(incoming, Driver::Plain, None)
}

pub fn heevd<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    solve::<T>(incoming, Driver::DivideAndConquer, None)
}

pub fn heevr<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    solve::<T>(incoming, Driver::Representations, None)
}

pub fn heevx<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    solve::<T>(incoming, Driver::Expert, None)
}

pub fn hegvx<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let pencil = pencil(&mut incoming.args);
    solve::<T>(incoming, Driver::Expert, Some(pencil))
}

fn pencil(args: &mut Arguments<'_>) -> Pencil {
    let number = args.integer("IBTYPE");
    args.require((1..=3).contains(&number), "IBTYPE");
    [Pencil::AxLambdaBx, Pencil::ABxLambdaX, Pencil::BAxLambdaX][number.clamp(1, 3) as usize - 1]
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Range {
    All,
    Values,
    Indices,
}

impl Range {
    /// Reads VL, VU, IL and IU, or those of them that count.
    fn read<T: Scalar>(self, args: &mut Arguments<'_>, n: c_int) -> Spectrum {
        match self {
            Self::All => {
                args.skip(4);
                Spectrum::All
            }
            Self::Values => {
                let [above, up_to] = [(); 2].map(|()| args.value::<T::Real>().into());
                args.skip(2);
                args.require(above < up_to || n == 0, "VL and VU");
                if n == 0 { Spectrum::All } else { Spectrum::Values { above, up_to } }
            }
            Self::Indices => {
                args.skip(2);
                let first = args.integer("IL");
                let last = args.integer("IU");
                args.require((1..=n.max(1)).contains(&first) && (n.min(first)..=n).contains(&last), "IL and IU");
                Spectrum::Indices(first.max(1) as usize - 1..last.max(0) as usize)
            }
        }
    }
}

/// IFAIL, ICLUSTR and GAP.
type Diagnostics<T> = (Output<c_int>, Output<c_int>, Output<<T as Scalar>::Real>);

fn solve<T: Scalar>(incoming: &mut Incoming<'_>, driver: Driver, pencil: Option<Pencil>) -> Outcome {
    let args = &mut incoming.args;
    let is_expert = driver == Driver::Expert;
    let vectors = args.job("JOBZ");
    let has_range = is_expert || driver == Driver::Representations;
    let range =
        has_range.then(|| args.option("RANGE", &[(b'A', Range::All), (b'V', Range::Values), (b'I', Range::Indices)]));
    let uplo = args.uplo();
    let n = args.size("N");
    let a = args.matrix::<T>();
    let b = pencil.map(|_| args.matrix::<T>());
    let after_matrices = args.position;
    let which = range.map_or(Spectrum::All, |range| range.read::<T>(args, n));
    // Values are always as accurate as the least ABSTOL asks for, and vectors are orthogonal whatever ORFAC is.
    args.skip(is_expert.into());
    let counts = has_range.then(|| [args.output::<c_int>(), args.output()]);
    let w = args.output();
    args.skip(is_expert.into());
    let asking = if driver == Driver::DivideAndConquer && !T::IS_COMPLEX { 1 } else { 3 };
    let z = args.matrix_if::<T>(vectors);
    let mut workspace = args.workspace::<T>([T::IS_COMPLEX, driver != Driver::Plain], asking);
    let diagnostics: Option<Diagnostics<T>> = is_expert.then(|| (args.output(), args.output(), args.output()));
    let grid_position = a.context_position();

    let is_whole = [Some(a), b, z].iter().flatten().all(|x| x.is_whole_like(&a, n));
    let mut call =
        incoming.open_with_info(is_whole && (vectors || !(driver == Driver::DivideAndConquer || b.is_some())))?;
    let grid = call.ctx.grid();
    let by_value = matches!(which, Spectrum::Values { .. });
    let count = if let Spectrum::Indices(indices) = &which { indices.len() as c_int } else { n };
    let sizes =
        Sizes { is_complex: T::IS_COMPLEX, n: n as usize, vectors: vectors.then_some(count as usize), by_value };
    let needs = Needs::of(grid, &a, [n], |geometry, _| driver.lengths(sizes, geometry));
    call.require_workspace(&workspace, needs);
    let room = z.filter(|_| by_value).map_or(count, |z| z.columns_left().min(n).max(0));
    let (mut a, mut b, mut z) = call.agree(|| {
        Ok((
            call.wrap(&a, [n; 2])?,
            b.map(|b| call.wrap(&b, [n; 2])).transpose()?,
            z.map(|z| call.wrap(&z, [n, room])).transpose()?,
        ))
    })?;
    call.unless_query(&workspace, needs)?;
    if let Some(complaint) = unless_square(grid).filter(|_| call.session.settings.square_grid) {
        return Err(call.refuse(-grid_position, &complaint));
    }
    call.unless_small(&[n], least::EIGENPROBLEM)?;

    let which = common_interval::<T>(&call, which, after_matrices + 1)?;
    let a = a.view_mut().hermitian(uplo);
    let z = z.as_mut().map(Matrix::view_mut);
    let solved = call.conclude(match pencil.zip(b.as_mut()) {
        Some((pencil, b)) => {
            hegv_with_loan(call.ctx, pencil, a, b.view_mut().hermitian(uplo).into(), which, z, workspace.lend())
        }
        None => heev_with_loan(call.ctx, a, which, z, workspace.lend()),
    })?;
    let found = solved.as_ref().map_or(0, Vec::len) as c_int;
    workspace.answer(needs);
    w.fill(solved.iter().flatten().copied());
    counts.inspect(|[m, _]| m.set(found));
    counts.filter(|_| vectors).inspect(|[_, nz]| nz.set(found.min(room)));
    if let Some((failed, clusters, gaps)) = diagnostics.filter(|_| vectors) {
        failed.fill((0..found).map(|_| 0));
        clusters.fill((0..2 * grid.size()).map(|_| 0));
        gaps.fill((0..grid.size()).map(|_| real(-1.0)));
    }
    call.set_info(if vectors && found > room { NO_ROOM } else { 0 });
    if let (Err(minor), Some((failed, ..))) = (solved, diagnostics) {
        failed.set(minor);
        call.set_info(INDEFINITE);
    }
    Ok(())
}

/// ScaLAPACK lets the ends of an interval differ between ranks by a few roundings. Collective.
fn common_interval<T: Scalar>(call: &Call<'_, '_>, which: Spectrum, position: c_int) -> Outcome<Spectrum> {
    let Spectrum::Values { above, up_to } = which else { return Ok(which) };
    let [above, up_to] = [(above, position), (up_to, position + 1)].map(|(end, position)| {
        let Extremes { most, least } = call.session.extremes(end);
        if most == least || most - least <= 5.0 * epsilon::<T>() * most.abs() { Ok(most) } else { Err(position) }
    });
    let interval = above.and_then(|above| Ok(Spectrum::Values { above, up_to: up_to? }));
    interval.map_err(|position| call.refuse(-position, "VL or VU differs between ranks; pass the same on all"))
}

/// What is wrong with a grid that is not square.
fn unless_square(grid: &Grid) -> Option<String> {
    let (p, q) = grid.shape();
    let side = (grid.size() as f64).sqrt().round() as usize;
    let advice =
        || format!("the nearest square one is {side}x{side}; use that, or unset the variable to solve on any grid");
    (p != q).then(|| format!("SLATE_SCALAPACK_SQUARE_GRID=require refuses the {p}x{q} grid: {}", advice()))
}

pub fn hegst<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    reduce::<T>(incoming, false)
}

pub fn hengst<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    reduce::<T>(incoming, true)
}

fn reduce<T: Scalar>(incoming: &mut Incoming<'_>, has_workspace: bool) -> Outcome {
    let args = &mut incoming.args;
    let pencil = pencil(args);
    let uplo = args.uplo();
    let n = args.size("N");
    let a = args.matrix::<T>();
    let b = args.matrix::<T>();
    let scale = args.output::<T::Real>();
    let workspace = has_workspace.then(|| args.workspace::<T>([false; 2], 1));
    let mut call = incoming.open_with_info([a, b].iter().all(|x| x.is_whole_like(&a, n)))?;
    let needs = Needs::of(call.ctx.grid(), &a, [n], |geometry, [n]| reduction(n, geometry));
    workspace.iter().for_each(|workspace| call.require_workspace(workspace, needs));
    let [mut a, b] = call.agree(|| Ok([call.wrap(&a, [n; 2])?, call.wrap(&b, [n; 2])?]))?;
    scale.set(real(1.0));
    workspace.iter().try_for_each(|workspace| call.unless_query(workspace, needs))?;
    call.unless_small(&[n], least::FACTORIZATION)?;
    workspace.iter().for_each(|workspace| workspace.answer(needs));
    call.finish(slate::hegst(call.ctx, pencil, a.view_mut().hermitian(uplo), b.view().triangular(uplo, Diag::NonUnit)))
}
