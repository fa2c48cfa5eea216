//! Runs a kernel on a small input, and compares the result with the host's.

use std::rc::Rc;

use slate_core::device::{Allocation, Chase, Device, Kept, Memory, Op, PackedZ, PanelMethod, Share, Sweeping, Sweeps};
use slate_core::layout::{Block, HostBlock, Schedule};
use slate_core::scalar::{Scalar, epsilon};
use slate_core::serial_host;

use crate::ops::CHASED_BANDS;

/// Runs `work` on the `gpu` and on the host, and returns whether the results agree. Returns `None` if there is not
/// enough memory for the test.
pub fn agrees_with_host<T: Scalar>(gpu: Rc<dyn Device>, work: fn(&mut Bench) -> Option<()>) -> Option<bool> {
    let [found, expected] = [gpu, serial_host()].map(|device| {
        let mut bench = Bench { device, memory: Vec::new(), results: Vec::new() };
        work(&mut bench).map(|()| bench.results)
    });
    // The inputs have magnitude about 1, and a faulty kernel changes more than half of a result's digits.
    let tolerance = 10.0 * epsilon::<T>().sqrt();
    Some(found?.iter().zip(expected?).all(|(x, y)| (x - y).abs() <= tolerance))
}

/// Returns a pseudo-random number whose real and imaginary parts lie between -1 and 1.
fn noise<T: Scalar>(i: usize, j: usize) -> T {
    let angle = ((i * i + 7 * j * j + 3 * i * j + i) % 1009 + 1) as f64;
    T::from_parts((angle * angle).sin(), (3.0 * angle * angle).cos())
}

/// A device with the allocations and the results of one trial.
///
/// Each operation is the only user of its blocks. The blocks live as long as the bench, and the device is waited for
/// before a result is read.
pub struct Bench {
    device: Rc<dyn Device>,
    memory: Vec<Allocation>,
    results: Vec<f64>,
}

impl Bench {
    /// Allocates a matrix on the device, and fills it from `element`. Returns `None` if there is not enough memory.
    fn block<E>(&mut self, rows: usize, cols: usize, element: impl Fn(usize, usize) -> E) -> Option<Block<E>> {
        let mut elements = Vec::from_iter((0..rows * cols).map(|index| element(index % rows, index / rows)));
        let memory = Allocation::new(self.device.clone(), Memory::Device, size_of_val(&*elements), "a trial").ok()?;
        // SAFETY: `elements` and `memory` each hold `rows * cols` elements.
        let (from, to) =
            unsafe { (HostBlock::from_raw(elements.as_mut_ptr(), rows, cols, 0), memory.block(rows, cols)) };
        // SAFETY: nothing else uses the two blocks, and both outlive the wait below.
        unsafe { self.device.upload(from.cast(), to.cast()) };
        self.device.wait();
        self.memory.push(memory);
        Some(to)
    }

    fn submit<T: Scalar>(&self, op: Op<T>) {
        // SAFETY: the operation's blocks live as long as the bench, and only this device's queue uses them.
        unsafe { self.device.submit(op.checked_for(&*self.device)) };
    }

    fn fetch<T: Scalar>(&self, result: Block<T>) -> Vec<T> {
        let mut elements = vec![T::zero(); result.len()];
        // SAFETY: `elements` has the size of `result`, and is not touched until after the wait below.
        unsafe {
            self.device.download(
                result.cast(),
                HostBlock::from_raw(elements.as_mut_ptr(), result.rows(), result.cols(), 0).cast(),
            )
        };
        self.device.wait();
        elements
    }

    /// Downloads `result`, and adds its elements to the values that will be compared.
    fn keep<T: Scalar>(&mut self, result: Block<T>) {
        self.results.extend(self.fetch(result).iter().flat_map(|x| <[f64; 2]>::from(x.parts())));
    }

    /// Runs the bulge chase once for each thread block size of the kernel.
    pub fn chase<T: Scalar>(&mut self) -> Option<()> {
        CHASED_BANDS.into_iter().try_for_each(|band| self.chase_band::<T>(band))
    }

    /// Runs the bulge chase with bandwidth `b`. The matrix is large enough for two sweeps to be under way at once.
    fn chase_band<T: Scalar>(&mut self, b: usize) -> Option<()> {
        let n = 2 * b + 12;
        let schedule = Schedule::with_group(n, b, 1, 1);
        let steps = schedule.steps(0);
        let band = self.block(2 * b, n, |i, j| if i == j % b { T::one() } else { noise::<T>(i, j) })?;
        let work = self.block(2 * b, n, noise::<T>)?;
        let carried = self.block(b, n, noise::<T>)?;
        let reflectors = self.block(b, n * steps, noise::<T>)?;
        let share = |sweep: usize| Share { first_step: 0, steps, column: sweep * steps };
        let shares = self.block(schedule.sweeps(), 1, |sweep, _| share(sweep))?;
        self.submit(Op::Chase(Chase { band, work, carried, kept: Some(Kept { reflectors, shares }) }));
        self.keep(reflectors.col_range(0..4 * steps));
        // Later sweeps magnify rounding errors in the elements of T. So compare the traces of T, T² and T³, which are
        // not sensitive to them.
        let t = Vec::from_iter(self.fetch(work.row_range(0..2)).iter().map(|x| x.parts().0));
        let terms = t.windows(3).step_by(2).map(|row| {
            let [d, e, next] = [row[0], row[1], row[2]];
            [d, d * d + 2.0 * e * e, d * d * d + 3.0 * e * e * (d + next)]
        });
        let last = [1, 2, 3].map(|power| t[2 * n - 2].powi(power));
        let traces = terms.fold(last, |sums, terms| [0, 1, 2].map(|k| sums[k] + terms[k]));
        self.results.extend(traces.map(|trace| trace / n as f64));
        Some(())
    }

    /// Runs LU elimination on a panel that is tall enough for several thread blocks.
    pub fn eliminate<T: Scalar>(&mut self) -> Option<()> {
        let cols = 3..35;
        let a = self.block(600, 40, noise::<T>)?;
        let pivots = self.block(2, 40, |_, _| 0.0)?;
        self.submit(Op::Eliminate { a, cols, pivots });
        self.keep(a);
        self.keep(pivots);
        Some(())
    }

    /// Runs QR on two panels. One panel has a single TSQR slice, and the other has several.
    pub fn factor<T: Scalar>(&mut self) -> Option<()> {
        let width = 40;
        for rows in [width, 900] {
            let v = self.block(rows, width, noise::<T>)?;
            let r = self.block(width, width, noise::<T>)?;
            let t = self.block(width, width, noise::<T>)?;
            self.submit(Op::PanelQr { v, r, t, method: PanelMethod::Fastest });
            [v, r, t].into_iter().for_each(|result| self.keep(result));
        }
        Some(())
    }

    /// Runs `unmtr_hb2st` with enough columns for the dense method, and enough rows for several dense blocks.
    pub fn sweep<T: Scalar>(&mut self) -> Option<()> {
        let [band, sweeps, rows, cols] = [8, 16, 70, 64];
        let first_row = 1;
        // The reflectors need not be unitary. Small elements keep the result's magnitude near 1.
        let element = |i: usize, sweep: usize| {
            let is_inside = first_row + sweep + i < rows;
            noise::<T>(i, sweep) * T::from_parts(if is_inside { 0.25 } else { 0.0 }, 0.0)
        };
        let reflectors = self.block((rows - first_row).next_multiple_of(band), sweeps, element)?;
        let z = PackedZ {
            plain: self.block(rows, cols, noise::<T>)?,
            spare: self.block(rows, self.device.spare_columns(), noise::<T>)?,
        };
        let scratch =
            self.block(self.device.sweeps_scratch(T::PRECISION, (rows, cols), band, sweeps), 1, |_, _| 0u8)?;
        self.submit(Op::Sweeping(Sweeping::Start { z, scratch }));
        self.submit(Op::Sweeping(Sweeping::Apply(Sweeps { reflectors, band, first_row, first_col: 0, z, scratch })));
        self.submit(Op::Sweeping(Sweeping::Finish { z, scratch }));
        self.keep(z.plain);
        Some(())
    }
}
