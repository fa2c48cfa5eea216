//! The support that the tests of all routines share: contexts, operands and timing.

use slate::{Context, Layout, Matrix, Options, Scalar};
use slate_core::comm::{Arguments, communicator};
use slate_core::context::{latest, show_progress};
use slate_core::error::{ErrorKind, error};
use slate_core::layout::Span;

use crate::case::Case;
use crate::inputs::Input;
use crate::number::narrow;
use crate::options::{Origin, Target};
use crate::reference::{Argument, LocalArray, ScaLapack};
use crate::result::Result;
use crate::world::timed;

/// The command-line settings that apply to every case.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub check: bool,
    /// Whether heev is checked with one random vector, in O(n²).
    pub probes: bool,
    /// The largest error that passes, in units of the type's machine epsilon.
    pub tol: f64,
    pub times_vendor: bool,
    /// The ScaLAPACK library, if it is to be timed for comparison.
    pub scalapack: Option<&'a ScaLapack>,
}

/// One case, ready to run.
pub struct Trial<'a> {
    pub case: Case,
    pub check: bool,
    /// Whether heev is checked with one random vector, in O(n²).
    pub probes: bool,
    /// The largest error that passes.
    pub tolerance: f64,
    times_vendor: bool,
    pub scalapack: Option<&'a ScaLapack>,
    /// The context with the host as its target. Results are always checked on this context.
    pub host: Context,
    devices: Option<Context>,
}

/// What a routine's test reports.
#[derive(Default)]
pub struct Measured {
    /// One error for each of the routine's error columns, in order. Empty if the results were not checked.
    pub errors: Vec<f64>,
    pub flops: f64,
    pub seconds: f64,
    pub stages: Vec<StageTime>,
    pub reference_seconds: Option<f64>,
    pub vendor_seconds: Option<f64>,
    /// Whether the devices had too little memory, so that the host did the work.
    pub fell_back: bool,
}

pub struct StageTime {
    pub name: &'static str,
    pub seconds: f64,
}

impl<'a> Trial<'a> {
    pub fn new(case: Case, settings: Settings<'a>) -> Result<Self> {
        let Settings { check, probes, tol, times_vendor, scalapack } = settings;
        let (p, q) = case.grid;
        let grid = crate::world::grid(Some((p, q)))?;
        let on_devices = case.target == Target::Devices || case.origin == Origin::Devices;
        let options = case.stages.map_or(Options::new(), |stages| Options::new().eig_stages(stages.into()));
        let mut devices = on_devices.then(|| options.target(slate::Target::Devices).context(&grid)).transpose()?;
        let mut host = options.context(&grid)?;
        // Progress reports are turned off, because their lines would interrupt the table in a log.
        devices.iter_mut().chain([&mut host]).for_each(|ctx| show_progress(ctx, false));
        Ok(Self {
            case,
            check,
            probes,
            tolerance: tol * case.precision.epsilon(),
            times_vendor,
            scalapack,
            host,
            devices,
        })
    }

    /// Returns the context on which the routine under test runs.
    pub fn target(&self) -> &Context {
        self.devices.as_ref().filter(|_| self.case.target == Target::Devices).unwrap_or(&self.host)
    }

    /// Returns the context that leaves its results in the memory that the case's origin specifies.
    pub fn origin(&self) -> &Context {
        self.devices.as_ref().filter(|_| self.case.origin == Origin::Devices).unwrap_or(&self.host)
    }

    pub fn layout(&self, (rows, cols): (usize, usize)) -> Layout {
        Layout::new(rows, cols).blocks(self.case.nb, self.case.nb)
    }

    /// Creates a matrix in host memory that the library owns.
    pub fn matrix<T: Scalar>(
        &self,
        shape: (usize, usize),
        element: &dyn Fn(usize, usize) -> T,
    ) -> Result<Matrix<'static, T>> {
        Ok(Matrix::from_fn(self.host.grid(), self.layout(shape), element)?)
    }

    /// Creates this rank's local array of a matrix, as a ScaLAPACK program would. Collective.
    pub fn array<T: Scalar>(
        &self,
        shape: (usize, usize),
        element: &dyn Fn(usize, usize) -> T,
    ) -> Result<LocalArray<T>> {
        let grid = self.host.grid();
        let (rows, cols) = self.layout(shape).local_shape(grid)?;
        let mut array = LocalArray { shape, local: Vec::new(), lld: rows.max(1) };
        let len = array.lld.saturating_mul(cols);
        let reserved =
            array.local.try_reserve_exact(len).map_err(|_| error(ErrorKind::OutOfMemory, "cannot allocate it"));
        communicator(grid, Span::All).agree(&Arguments::of("a ScaLAPACK array"), reserved)?;
        array.local.resize(len, T::zero());
        Matrix::from_scalapack(grid, self.layout(shape), &mut array.local, array.lld)?.view_mut().fill_with(element);
        Ok(array)
    }

    /// Creates an operand in the memory that the case's origin specifies. For the ScaLAPACK origin, the local array is
    /// stored in `holder`, and the matrix borrows it.
    pub fn operand<'h, T: Scalar>(
        &self,
        holder: &'h mut Option<LocalArray<T>>,
        shape: (usize, usize),
        element: &dyn Fn(usize, usize) -> T,
    ) -> Result<Matrix<'h, T>> {
        if self.case.origin == Origin::Scalapack {
            let array = holder.insert(self.array(shape, element)?);
            return Ok(Matrix::from_scalapack(self.host.grid(), self.layout(shape), &mut array.local, array.lld)?);
        }
        let mut matrix = self.matrix(shape, element)?;
        if self.case.origin == Origin::Devices {
            // Scaling by 1 on the GPUs moves the matrix there, because a result stays where it was computed.
            slate::scale(self.origin(), T::one(), matrix.view_mut())?;
        }
        Ok(matrix)
    }

    /// Creates the operand that `input` describes, with NaN in the elements that must not be read.
    pub fn stored<'h, T: Scalar>(&self, holder: &'h mut Option<LocalArray<T>>, input: &Input) -> Result<Matrix<'h, T>> {
        self.operand(holder, input.shape, &|i, j| narrow(input.stored(i, j)))
    }

    pub fn operands<'h, T: Scalar, const N: usize>(
        &self,
        holders: &'h mut [Option<LocalArray<T>>; N],
        inputs: [&Input; N],
    ) -> Result<[Matrix<'h, T>; N]> {
        let all = holders.iter_mut().zip(inputs).map(|(holder, input)| self.stored(holder, input));
        Ok(all.collect::<Result<Vec<_>>>()?.try_into().expect("there is one for each input"))
    }

    /// Runs `check` and returns its errors, or returns no errors if checking is turned off.
    pub fn errors<const N: usize>(&self, check: impl FnOnce() -> [f64; N]) -> Vec<f64> {
        if self.check { check().into() } else { Vec::new() }
    }

    /// Times ScaLAPACK's routine of the same name, if `--ref` is set.
    pub fn time_reference<T: Scalar>(&self, arguments: &[Argument<'_>]) -> Result<Option<f64>> {
        let time = |scalapack: &ScaLapack| {
            let array = |input: &Input| self.array::<T>(input.shape, &|i, j| narrow(input.at(i, j)));
            let arrays = arguments.iter().filter_map(Argument::input).map(array).collect::<Result<_>>()?;
            scalapack.time(&self.case, arguments, arrays)
        };
        self.scalapack.map(time).transpose()
    }

    /// Times the GPU vendor's routine on the first rank, if `--ref-vendor` is set. The other ranks wait.
    pub fn time_vendor(&self, time: impl FnOnce() -> std::result::Result<f64, String>) -> Result<Option<f64>> {
        let is_wanted = self.times_vendor && self.devices.is_some() && self.host.grid().rank() == 0;
        let seconds =
            if is_wanted { time().map(Some).map_err(|cause| error(ErrorKind::Unavailable, cause)) } else { Ok(None) };
        Ok(communicator(self.host.grid(), Span::All).agree(&Arguments::of("--ref-vendor"), seconds)?)
    }

    /// Converts a count of operations in the case's type to real flops.
    pub fn flops(&self, operations: f64) -> f64 {
        if self.case.precision.is_complex() { 4.0 * operations } else { operations }
    }

    /// Runs and times the routine under test. `flops` counts its operations as if the type were real.
    pub fn measure<R>(&self, flops: f64, routine: impl FnOnce(&Context) -> slate::Result<R>) -> Result<(R, Measured)> {
        let (result, seconds) = timed(|| routine(self.target()));
        let record = latest(self.target());
        let stages = record
            .stages
            .iter()
            .map(|stage| StageTime { name: stage.name, seconds: stage.time.as_secs_f64() })
            .collect();
        let fell_back = record.target != self.target().target();
        Ok((result?, Measured { flops: self.flops(flops), seconds, stages, fell_back, ..Measured::default() }))
    }
}
