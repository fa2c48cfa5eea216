//! What the tests of all routines share: their contexts, operands and clock.

use std::time::Instant;

use mpi::collective::SystemOperation;
use mpi::traits::{CommunicatorCollectives, Equivalence};
use slate::{Context, Grid, GridOrder, Layout, Matrix, Options, Scalar};
use slate_core::comm::{Arguments, communicator};
use slate_core::context::latest;
use slate_core::error::{ErrorKind, error};
use slate_core::layout::Span;
use slate_core::scalar::epsilon;

use crate::Result;
use crate::cli::{Case, Cli, Origin, Target, Trans};
use crate::matrices::Number;
use crate::reference::ScaLapack;

/// One case, ready to run.
pub struct Trial<'a> {
    pub case: Case,
    pub check: bool,
    times_vendor: bool,
    pub scalapack: Option<&'a ScaLapack>,
    /// Results are checked here.
    pub host: Context,
    devices: Option<Context>,
}

#[derive(Default)]
pub struct Measured {
    /// As many as the routine has, if they were checked.
    pub errors: Vec<f64>,
    pub epsilon: f64,
    pub flops: f64,
    pub seconds: f64,
    pub stages: Vec<(&'static str, f64)>,
    pub reference_seconds: Option<f64>,
    pub vendor_seconds: Option<f64>,
    /// Whether the devices had too little memory, so that the host did the work.
    pub fell_back: bool,
}

/// A rank's part of a matrix, as a ScaLAPACK program holds it.
pub struct Array<T> {
    pub shape: (usize, usize),
    pub local: Vec<T>,
    pub lld: usize,
}

impl<'a> Trial<'a> {
    pub fn new(cli: &Cli, case: Case, scalapack: Option<&'a ScaLapack>) -> Result<Self> {
        let grid = Grid::new(&slate::world(), case.grid.0, case.grid.1, GridOrder::RowMajor)?;
        let on_devices = case.target == Target::Devices || case.origin == Origin::Devices;
        let devices = on_devices.then(|| Options::new().target(slate::Target::Devices).context(&grid)).transpose()?;
        Ok(Self {
            case,
            check: cli.check,
            times_vendor: cli.ref_vendor,
            scalapack,
            host: Context::new(&grid)?,
            devices,
        })
    }

    /// Where the routine runs.
    pub fn target(&self) -> &Context {
        self.devices.as_ref().filter(|_| self.case.target == Target::Devices).unwrap_or(&self.host)
    }

    /// The case's family of matrices.
    pub fn elements<T: Scalar>(&self, seed: u64) -> impl Fn(usize, usize) -> T + use<T> {
        let order = self.case.sizes.into_iter().max().unwrap_or(0);
        let element = self.case.matrix.elements(order, seed, T::IS_COMPLEX, epsilon::<T>());
        move |i, j| narrow(element(i, j))
    }

    fn layout(&self, (rows, cols): (usize, usize)) -> Layout {
        Layout::new(rows, cols).blocks(self.case.nb, self.case.nb)
    }

    /// A matrix that the library owns, on the host.
    pub fn matrix<T: Scalar>(
        &self,
        shape: (usize, usize),
        element: impl Fn(usize, usize) -> T,
    ) -> Result<Matrix<'static, T>> {
        Ok(Matrix::from_fn(self.host.grid(), self.layout(shape), element)?)
    }

    pub fn array<T: Scalar>(&self, shape: (usize, usize), element: impl Fn(usize, usize) -> T) -> Result<Array<T>> {
        let (grid, (rows, cols)) = (self.host.grid(), self.layout(shape).local_shape(self.host.grid())?);
        let mut array = Array { shape, local: Vec::new(), lld: rows.max(1) };
        let len = array.lld.saturating_mul(cols);
        let reserved =
            array.local.try_reserve_exact(len).map_err(|_| error(ErrorKind::OutOfMemory, "cannot allocate it"));
        communicator(grid, Span::All).agree(&Arguments::of("a ScaLAPACK array"), reserved)?;
        array.local.resize(len, T::zero());
        Matrix::from_scalapack(grid, self.layout(shape), &mut array.local, array.lld)?.view_mut().fill_with(element);
        Ok(array)
    }

    /// An operand at the case's origin. It may borrow from `holder`.
    pub fn operand<'h, T: Scalar>(
        &self,
        holder: &'h mut Option<Array<T>>,
        shape: (usize, usize),
        element: impl Fn(usize, usize) -> T,
    ) -> Result<Matrix<'h, T>> {
        if self.case.origin == Origin::Scalapack {
            let array = holder.insert(self.array(shape, element)?);
            return Ok(Matrix::from_scalapack(self.host.grid(), self.layout(shape), &mut array.local, array.lld)?);
        }
        let mut matrix = self.matrix(shape, element)?;
        if let Some(devices) = self.devices.as_ref().filter(|_| self.case.origin == Origin::Devices) {
            // A result stays where it was computed.
            slate::scale(devices, T::one(), matrix.view_mut())?;
        }
        Ok(matrix)
    }

    /// The time of the vendor's routine on the first rank, if that was asked for. The others wait.
    pub fn time_vendor(&self, time: impl FnOnce() -> std::result::Result<Option<f64>, String>) -> Result<Option<f64>> {
        let is_wanted = self.times_vendor && self.devices.is_some() && self.host.grid().rank() == 0;
        let seconds = if is_wanted { time().map_err(|cause| error(ErrorKind::Unavailable, cause)) } else { Ok(None) };
        Ok(communicator(self.host.grid(), Span::All).agree(&Arguments::of("--ref-vendor"), seconds)?)
    }

    /// Runs the routine under test. `flops` counts its operations as if they were real.
    pub fn measure<T: Scalar, R>(
        &self,
        flops: f64,
        routine: impl FnOnce(&Context) -> slate::Result<R>,
    ) -> Result<(R, Measured)> {
        let (result, seconds) = timed(|| routine(self.target()));
        let stages =
            latest(self.target()).stages.into_iter().map(|stage| (stage.name, stage.time.as_secs_f64())).collect();
        let fell_back = latest(self.target()).target != self.target().target();
        let flops = if T::IS_COMPLEX { 4.0 * flops } else { flops };
        Ok((result?, Measured { epsilon: epsilon::<T>(), flops, seconds, stages, fell_back, ..Measured::default() }))
    }
}

/// The result, and the time of the slowest rank.
pub fn timed<R>(work: impl FnOnce() -> R) -> (R, f64) {
    slate::world().barrier();
    let start = Instant::now();
    (work(), combined(&[start.elapsed().as_secs_f64()], SystemOperation::max())[0])
}

/// The ranks' `values`, combined element by element.
pub fn combined<V: Equivalence + Clone>(values: &[V], operation: SystemOperation) -> Vec<V> {
    let mut all = values.to_vec();
    slate::world().all_reduce_into(values, &mut all[..], operation);
    all
}

/// Shows `visit` each of this rank's elements of the matrix as `trans` sees it, with its row and column.
pub fn for_each_element<T: Scalar>(
    matrix: &Matrix<'_, T>,
    trans: Trans,
    mut visit: impl FnMut(usize, usize, Number),
) -> Result<()> {
    for (i, j) in (0..matrix.tiles().1).flat_map(|j| (0..matrix.tiles().0).map(move |i| (i, j))) {
        let (Some(tile), (rows, cols)) = (matrix.tile(i, j)?, matrix.tile_ranges(i, j)?) else { continue };
        for ((col, row), &element) in tile.t().indexed_iter() {
            let (i, j) = trans.turn((rows.start + row, cols.start + col));
            visit(i, j, widen(if trans == Trans::C { element.conjugate() } else { element }));
        }
    }
    Ok(())
}

pub fn narrow<T: Scalar>(x: Number) -> T {
    T::from_parts(x.re, x.im)
}

pub fn widen<T: Scalar>(x: T) -> Number {
    Number::new(x.parts().0, x.parts().1)
}

/// `error / scale`, where no error at all is fine at any scale.
pub fn relative(error: f64, scale: f64) -> f64 {
    if error == 0.0 { 0.0 } else { error / scale }
}
