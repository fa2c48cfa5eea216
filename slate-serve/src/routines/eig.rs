//! The Hermitian eigensolvers. All of ScaLAPACK's drivers map to the same solver, and differ only in their arguments.

use std::ffi::c_int;

use slate::{Context, Grid, Matrix, Pencil, Scalar, Spectrum, Uplo};
use slate_arguments::descriptor::Operand;
use slate_arguments::reason::Reason;
use slate_core::algorithms::{heev_with_loan, hegv_with_loan};
use slate_core::scalar::{epsilon, real};

use super::eig_workspace::{Driver, Sizes};
use crate::arguments::{Arguments, Output};
use crate::call::{Call, Incoming, Outcome};
use crate::session::Extremes;
use crate::sizes::Class;
use crate::workspace::{Geometry, Lengths, Needs, OtherArrays, Query, Workspace};

/// The bits of INFO for a Z with too few columns, and for a B that is not positive definite.
const TOO_FEW_COLUMNS: c_int = 4;
const INDEFINITE: c_int = 16;

pub fn heev<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    solve::<T>(incoming, Driver::Heev, None)
}

pub fn heevd<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    solve::<T>(incoming, Driver::Heevd, None)
}

pub fn heevr<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    solve::<T>(incoming, Driver::Heevr, None)
}

pub fn heevx<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    solve::<T>(incoming, Driver::Heevx, None)
}

pub fn hegvx<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let pencil = incoming.args.pencil();
    solve::<T>(incoming, Driver::Heevx, Some(pencil))
}

fn solve<T: Scalar>(incoming: &mut Incoming<'_>, driver: Driver, pencil: Option<Pencil>) -> Outcome {
    let mut problem = Eigenproblem::<T>::read(&mut incoming.args, driver, pencil);
    let call = incoming.open_with_info()?;
    let if_forwarded = problem.needs(call.ctx.grid(), Driver::lengths);
    let if_served = problem.needs(call.ctx.grid(), Driver::served_lengths);
    let mut call = call.forwarding_only_if(problem.suits_scalapack() && if_forwarded.is_some());
    call.require_workspace(&problem.workspace, if_served);
    let mut matrices = call.agree(|| problem.wrap(&call))?;
    let needs = if call.is_small(&[problem.n], Class::EIGENPROBLEM) { if_forwarded } else { if_served };
    call.unless_query(&problem.workspace, needs, &[problem.n], Class::EIGENPROBLEM)?;
    unless_grid_is_refused(&call, problem.a.context_position())?;

    let is_short = if_forwarded.is_some_and(|needs| problem.workspace.short_of(needs).is_some());
    let all_have_workspace = call.session.extremes(f64::from(is_short)).most == 0.0;
    let mut call = call.forwarding_only_if(all_have_workspace);
    call.unless_small::<T>(&[problem.n], Class::EIGENPROBLEM)?;
    let which = problem.common_spectrum(&call)?;
    let solved = call.conclude(problem.compute(call.ctx, which, &mut matrices))?;
    problem.workspace.answer(needs);
    problem.set_outputs(&call, solved);
    Ok(())
}

/// The arguments of any eigensolver driver. Arguments that the driver does not have are `None`.
struct Eigenproblem<T: Scalar> {
    driver: Driver,
    pencil: Option<Pencil>,
    uplo: Uplo,
    n: c_int,
    a: Operand<T>,
    b: Option<Operand<T>>,
    /// The eigenvalues that RANGE selects, with this rank's VL and VU, or IL and IU.
    which: Spectrum,
    /// The position of VL in the argument list, if the driver has VL.
    vl_position: c_int,
    found: Option<Found>,
    w: Output<T::Real>,
    /// The matrix for the eigenvectors, or `None` if they are not wanted.
    z: Option<Operand<T>>,
    workspace: Workspace<T>,
    diagnostics: Option<Diagnostics<T>>,
}

/// The outputs M and NZ of a driver that has a RANGE argument.
struct Found {
    /// The number of values.
    m: Output<c_int>,
    /// The number of vectors.
    nz: Output<c_int>,
}

/// The outputs in which p?heevx reports vectors that did not converge, and clusters that it did not orthogonalise.
struct Diagnostics<T: Scalar> {
    ifail: Output<c_int>,
    iclustr: Output<c_int>,
    gap: Output<T::Real>,
}

/// An eigenproblem's operands, once they are known to be valid.
struct Matrices<'m, T: Scalar> {
    a: Matrix<'m, T>,
    b: Option<Matrix<'m, T>>,
    z: Option<Matrix<'m, T>>,
}

impl<T: Scalar> Eigenproblem<T> {
    /// Reads the arguments from JOBZ up to, but not including, INFO.
    fn read(args: &mut Arguments<'_>, driver: Driver, pencil: Option<Pencil>) -> Self {
        let has_range = matches!(driver, Driver::Heevr | Driver::Heevx);
        let is_expert = driver == Driver::Heevx;
        let others = OtherArrays { rwork: T::IS_COMPLEX, iwork: driver != Driver::Heev };
        let query = if driver == Driver::Heevd && !T::IS_COMPLEX { Query::ByLwork } else { Query::ByAnyLength };

        let wants_vectors = args.job("JOBZ");
        let range = has_range.then(|| Range::read(args));
        let uplo = args.uplo();
        let n = args.size("N");
        let a = args.matrix();
        let b = pencil.map(|_| args.matrix());
        let vl_position = args.position + 1;
        let which = range.map_or(Spectrum::All, |range| range.read_bounds::<T>(args, n));
        if is_expert {
            // ABSTOL is ignored. The eigenvalues are always as accurate as the smallest ABSTOL asks for.
            args.skip(1);
        }
        let found = has_range.then(|| Found { m: args.output(), nz: args.output() });
        let w = args.output();
        if is_expert {
            // ORFAC is ignored. The eigenvectors are always orthogonal.
            args.skip(1);
        }
        let z = args.matrix_if(wants_vectors);
        let workspace = args.workspace(others, query);
        let diagnostics =
            is_expert.then(|| Diagnostics { ifail: args.output(), iclustr: args.output(), gap: args.output() });
        Self { driver, pencil, uplo, n, a, b, which, vl_position, found, w, z, workspace, diagnostics }
    }

    fn wants_vectors(&self) -> bool {
        self.z.is_some()
    }

    fn is_by_value(&self) -> bool {
        matches!(self.which, Spectrum::Values { .. })
    }

    /// Returns the maximum number of eigenvalues that the call can find.
    fn most_found(&self) -> c_int {
        if let Spectrum::Indices(indices) = &self.which { indices.len() as c_int } else { self.n }
    }

    /// Returns the number of columns of Z that may be written. The caller cannot know in advance how many eigenvalues
    /// lie in an interval, so Z may have too few columns.
    fn z_columns(&self) -> c_int {
        match self.z {
            Some(z) if self.is_by_value() => z.columns_left().min(self.n).max(0),
            _ => self.most_found(),
        }
    }

    /// Returns whether ScaLAPACK can be relied on to solve this problem correctly.
    fn suits_scalapack(&self) -> bool {
        let are_whole = [Some(self.a), self.b, self.z].iter().flatten().all(|x| x.is_whole_like(&self.a, self.n));
        let only_with_vectors = self.driver == Driver::Heevd || self.b.is_some();
        are_whole && (self.wants_vectors() || !only_with_vectors)
    }

    fn needs(&self, grid: &Grid, formula: fn(Driver, Sizes, Geometry) -> Lengths) -> Option<Needs> {
        let sizes = Sizes {
            is_complex: T::IS_COMPLEX,
            n: self.n as usize,
            vectors: self.wants_vectors().then_some(self.most_found() as usize),
            by_value: self.is_by_value(),
        };
        Needs::of(grid, &self.a, [self.n], |geometry, _| formula(self.driver, sizes, geometry))
    }

    fn wrap<'m>(&self, call: &Call<'_, '_>) -> Result<Matrices<'m, T>, Reason> {
        Ok(Matrices {
            a: call.wrap(&self.a, [self.n; 2])?,
            b: self.b.map(|b| call.wrap(&b, [self.n; 2])).transpose()?,
            z: self.z.map(|z| call.wrap(&z, [self.n, self.z_columns()])).transpose()?,
        })
    }

    /// Returns the wanted part of the spectrum, identical on all ranks. ScaLAPACK allows VL and VU to differ between
    /// ranks by a few rounding errors, so the maximum of each is used. Collective.
    fn common_spectrum(&self, call: &Call<'_, '_>) -> Outcome<Spectrum> {
        let Spectrum::Values { above, up_to } = self.which else { return Ok(self.which.clone()) };
        let common = |end: f64| {
            let Extremes { most, least } = call.session.extremes(end);
            (most == least || most - least <= 5.0 * epsilon::<T>() * most.abs()).then_some(most)
        };
        let refuse = |position: c_int| call.refuse(-position, "VL or VU differs between ranks; pass the same on all");
        match (common(above), common(up_to)) {
            (Some(above), Some(up_to)) => Ok(Spectrum::Values { above, up_to }),
            (None, _) => Err(refuse(self.vl_position)),
            (_, None) => Err(refuse(self.vl_position + 1)),
        }
    }

    /// Returns the eigenvalues, and writes the eigenvectors to Z. Collective.
    fn compute(
        &mut self,
        ctx: &Context,
        which: Spectrum,
        matrices: &mut Matrices<'_, T>,
    ) -> slate::Result<Vec<T::Real>> {
        let a = matrices.a.view_mut().hermitian(self.uplo);
        let z = matrices.z.as_mut().map(Matrix::view_mut);
        let loan = self.workspace.offer();
        match self.pencil.zip(matrices.b.as_mut()) {
            Some((pencil, b)) => {
                hegv_with_loan(ctx, pencil, a, b.view_mut().hermitian(self.uplo).into(), which, z, loan)
            }
            None => heev_with_loan(ctx, a, which, z, loan),
        }
    }

    /// Sets W, M, NZ, the diagnostics and INFO. `solved` has the values, or else the order of B's leading minor that is
    /// not positive definite.
    fn set_outputs(&self, call: &Call<'_, '_>, solved: Result<Vec<T::Real>, c_int>) {
        let values = solved.as_deref().unwrap_or_default();
        let count = values.len() as c_int;
        self.w.fill(values.iter().copied());
        if let Some(Found { m, nz }) = self.found {
            m.set(count);
            if self.wants_vectors() {
                nz.set(count.min(self.z_columns()));
            }
        }
        if let Some(diagnostics) = self.diagnostics.as_ref().filter(|_| self.wants_vectors()) {
            diagnostics.clear(count, call.ctx.grid());
        }
        call.set_info(if self.wants_vectors() && count > self.z_columns() { TOO_FEW_COLUMNS } else { 0 });
        if let (Err(minor), Some(diagnostics)) = (solved, &self.diagnostics) {
            diagnostics.ifail.set(minor);
            call.set_info(INDEFINITE);
        }
    }
}

impl<T: Scalar> Diagnostics<T> {
    /// Sets IFAIL, ICLUSTR and GAP to report that all `count` vectors have converged, and that every cluster is
    /// orthogonal.
    fn clear(&self, count: c_int, grid: &Grid) {
        self.ifail.fill((0..count).map(|_| 0));
        self.iclustr.fill((0..2 * grid.size()).map(|_| 0));
        self.gap.fill((0..grid.size()).map(|_| real(-1.0)));
    }
}

/// RANGE: how the eigenvalues are chosen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Range {
    All,
    Values,
    Indices,
}

impl Range {
    pub fn read(args: &mut Arguments<'_>) -> Self {
        args.option("RANGE", &[(b'A', Self::All), (b'V', Self::Values), (b'I', Self::Indices)])
    }

    /// Consumes VL, VU, IL and IU. Only the pair that this RANGE uses is read.
    pub fn read_bounds<T: Scalar>(self, args: &mut Arguments<'_>, n: c_int) -> Spectrum {
        match self {
            Self::All => {
                args.skip(4);
                Spectrum::All
            }
            Self::Values => {
                let above: f64 = args.value::<T::Real>().into();
                let up_to: f64 = args.value::<T::Real>().into();
                args.require(above < up_to || n == 0, "VL and VU");
                args.skip(2);
                if n == 0 { Spectrum::All } else { Spectrum::Values { above, up_to } }
            }
            Self::Indices => {
                args.skip(2);
                let first = args.integer("IL");
                args.require((1..=n.max(1)).contains(&first), "IL and IU");
                let last = args.integer("IU");
                args.require((n.min(first)..=n).contains(&last), "IL and IU");
                Spectrum::Indices(first.max(1) as usize - 1..last.max(0) as usize)
            }
        }
    }
}

/// Fails the call if the grid is not square and the settings require a square grid. INFO is then `-context_position`.
fn unless_grid_is_refused(call: &Call<'_, '_>, context_position: c_int) -> Outcome {
    let grid = call.ctx.grid();
    let (p, q) = grid.shape();
    if p == q || !call.session.settings.square_grid {
        return Ok(());
    }
    let side = (grid.size() as f64).sqrt().round() as usize;
    let complaint = format!(
        "SLATE_SCALAPACK_SQUARE_GRID=require refuses the {p}x{q} grid: the nearest square one is {side}x{side}; \
         use that, or unset the variable to solve on any grid"
    );
    Err(call.refuse(-context_position, &complaint))
}
