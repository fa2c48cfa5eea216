//! The arguments and outputs of LAPACK's drivers. All drivers map to the same solver.

use std::ffi::c_int;

use slate::{Context, Layout, Matrix, Norm, Pencil, Scalar, Spectrum, Uplo};
use slate_core::algorithms::{heev_with_loan, hegv_with_loan};
use slate_core::context::Loan;
use slate_core::matrix::wrap;
use slate_serve::arguments::{Arguments, Output};
use slate_serve::routines::Range;
use slate_serve::workspace::{Lengths, OtherArrays, Query, Workspace};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Standard,
    Generalized,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    /// heev and hegv.
    Simple,
    /// heevd and hegvd.
    DivideAndConquer,
    /// heevr.
    Mrrr,
    /// heevx and hegvx.
    Expert,
}

impl Driver {
    /// Returns the least lengths that LAPACK accepts for a matrix of order `n`.
    fn least_workspace(self, is_complex: bool, wants_vectors: bool, n: usize) -> Lengths {
        let [work, rwork, iwork] = match (self, is_complex) {
            (Self::DivideAndConquer | Self::Expert, _) if n <= 1 => [1; 3],
            (Self::Simple, false) => [(3 * n).max(2) - 1, 0, 0],
            (Self::Simple, true) => [(2 * n).max(2) - 1, 0, 0],
            (Self::DivideAndConquer, false) if wants_vectors => [1 + 6 * n + 2 * n * n, 0, 3 + 5 * n],
            (Self::DivideAndConquer, true) if wants_vectors => [2 * n + n * n, 1 + 5 * n + 2 * n * n, 3 + 5 * n],
            (Self::DivideAndConquer, false) => [2 * n + 1, 0, 1],
            (Self::DivideAndConquer, true) => [n + 1, n, 1],
            (Self::Mrrr, false) => [26 * n, 0, 10 * n],
            (Self::Mrrr, true) => [2 * n, 24 * n, 10 * n],
            (Self::Expert, false) => [8 * n, 0, 0],
            (Self::Expert, true) => [2 * n, 0, 0],
        };
        Lengths { work, rwork, iwork }
    }
}

/// A column-major array, with its leading dimension.
#[derive(Clone, Copy)]
struct Array<T> {
    start: *mut T,
    ld: usize,
}

impl<T: Scalar> Array<T> {
    fn read(args: &mut Arguments<'_>, rows: c_int) -> Self {
        let Output(start) = args.output();
        let ld: c_int = args.value();
        args.require(ld >= rows.max(1), "a leading dimension");
        Self { start, ld: ld as usize }
    }

    fn wrap<'a>(self, ctx: &Context, rows: usize, cols: usize) -> slate::Result<Matrix<'a, T>> {
        // SAFETY: the array belongs to this call. The solver touches only the columns that LAPACK would.
        unsafe { wrap(ctx.grid(), Layout::new(rows, cols), 0..rows, 0..cols, self.start, self.ld) }
    }
}

/// The arguments of any driver. Those that a driver does not have are `None`.
pub struct Problem<T: Scalar> {
    pub n: usize,
    wants_vectors: bool,
    uplo: Uplo,
    a: Array<T>,
    metric: Option<(Pencil, Array<T>)>,
    which: Spectrum,
    found: Option<Output<c_int>>,
    w: Output<T::Real>,
    /// A driver without Z stores the eigenvectors in A.
    z: Option<Array<T>>,
    supports: Option<Output<c_int>>,
    workspace: Workspace<T>,
    failed_vectors: Option<Output<c_int>>,
    info: Output<c_int>,
}

impl<T: Scalar> Problem<T> {
    /// Reads all arguments. `args` then tells whether they are valid, and whether the call is a workspace query.
    pub fn read(args: &mut Arguments<'_>, form: Form, driver: Driver) -> Self {
        let has_range = matches!(driver, Driver::Mrrr | Driver::Expert);
        let has_lengths = matches!(driver, Driver::DivideAndConquer | Driver::Mrrr);
        let pencil = (form == Form::Generalized).then(|| args.pencil());
        let wants_vectors = args.job("JOBZ");
        let range = has_range.then(|| Range::read(args));
        let uplo = args.uplo();
        let n = args.size("N");
        let a = Array::read(args, n);
        let metric = pencil.map(|pencil| (pencil, Array::read(args, n)));
        let which = range.map_or(Spectrum::All, |range| range.read_bounds::<T>(args, n));
        // ABSTOL is ignored. The eigenvalues are always as accurate as the smallest ABSTOL asks for.
        args.skip(has_range.into());
        let found = has_range.then(|| args.output());
        let w = args.output();
        let z = has_range.then(|| Array::read(args, if wants_vectors { n } else { 1 }));
        let supports = (driver == Driver::Mrrr).then(|| args.output());
        let others = OtherArrays { rwork: has_lengths && T::IS_COMPLEX, iwork: has_lengths };
        let workspace = args.workspace(others, Query::ByAnyLength);
        let n = n.max(0) as usize;
        args.require(
            workspace.under(driver.least_workspace(T::IS_COMPLEX, wants_vectors, n)).is_none(),
            "the workspace is too short",
        );
        // The other drivers have RWORK and IWORK without their lengths.
        args.skip(c_int::from(!has_lengths && T::IS_COMPLEX) + c_int::from(driver == Driver::Expert));
        let failed_vectors = (driver == Driver::Expert).then(|| args.output());
        Self {
            n,
            wants_vectors,
            uplo,
            a,
            metric,
            which,
            found,
            w,
            z,
            supports,
            workspace,
            failed_vectors,
            info: args.output(),
        }
    }

    /// Returns whether the problem has a B that holds NaN or Inf.
    pub fn has_bad_metric(&self, ctx: &Context) -> bool {
        let size = |b: Array<T>| slate::norm(ctx, Norm::Max, b.wrap(ctx, self.n, self.n)?.view().hermitian(self.uplo));
        self.metric.is_some_and(|(_, b)| size(b).is_ok_and(|size| !size.into().is_finite()))
    }

    /// Returns the eigenvalues, and writes the eigenvectors and B's Cholesky factor.
    pub fn solve(&self, ctx: &Context) -> slate::Result<Vec<T::Real>> {
        let Self { n, uplo, mut workspace, .. } = *self;
        let mut a = self.a.wrap(ctx, n, n)?;
        let mut work = workspace.work();
        let z = match (self.z, &self.which) {
            _ if !self.wants_vectors => None,
            (Some(z), Spectrum::Indices(indices)) => Some(z.wrap(ctx, n, indices.len())?),
            (Some(z), _) => Some(z.wrap(ctx, n, n)?),
            // The vectors take A's place, so the solver gets a copy of A. It lies in WORK, if that is long enough.
            (None, _) => {
                let mut copy = match work.split_off_mut(..n * n) {
                    Some(room) => Matrix::from_scalapack(ctx.grid(), a.layout(), room, n)?,
                    None => Matrix::zeros_like(&a)?,
                };
                slate::copy(ctx, a.view().hermitian(uplo), copy.view_mut().hermitian(uplo))?;
                Some(std::mem::replace(&mut a, copy))
            }
        };
        let (a, mut z) = (a.view_mut().hermitian(uplo), z);
        let (which, z, loan) = (self.which.clone(), z.as_mut().map(Matrix::view_mut), Loan::default().and(work));
        match self.metric {
            None => heev_with_loan(ctx, a, which, z, loan),
            Some((pencil, b)) => {
                hegv_with_loan(ctx, pencil, a, b.wrap(ctx, n, n)?.view_mut().hermitian(uplo).into(), which, z, loan)
            }
        }
    }

    pub fn set_outputs(&self, values: Vec<T::Real>) {
        let count = values.len();
        self.w.fill(values);
        self.found.inspect(|found| found.set(count as c_int));
        if self.wants_vectors {
            self.failed_vectors.inspect(|failed| failed.fill((0..count).map(|_| 0)));
        }
        // LAPACK sets ISUPPZ only if all vectors are asked for, and SciPy passes an empty array otherwise.
        if self.wants_vectors && count == self.n && !matches!(self.which, Spectrum::Values { .. }) {
            self.supports.inspect(|supports| supports.fill((0..count).flat_map(|_| [1, self.n as c_int])));
        }
        // LAPACK's query has chosen these lengths, or the program has, and they suffice for a later call.
        self.workspace.answer_with(Some(self.workspace.lengths()));
        self.info.set(0);
    }

    pub fn fail(&self, info: usize) {
        self.found.inspect(|found| found.set(0));
        self.info.set(info as c_int);
    }
}
