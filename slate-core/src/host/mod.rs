//! The host as a device: its memory, and the kernels that its threads run.

mod blas;
mod cauchy;
pub(crate) mod chase;
mod columns;
mod copy;
mod elementwise;
mod engage;
mod gemm;
mod gemv;
mod hemv;
pub(crate) mod householder;
mod lu;
mod matrix;
mod memory;
mod product;
mod qr;
mod sweeps;
mod triangle;
pub(crate) mod vectors;

pub(crate) use blas::Blas;
pub(crate) use matrix::HostMatrix;

use std::cell::RefCell;
use std::ops::Range;
use std::ptr::NonNull;
use std::rc::Rc;

use crate::device::{AnyOp, Device, Memory, Op, PanelMethod, Sizing};
use crate::layout::{Block, HostBlock};
use crate::scalar::{Precision, Scalar};
use crate::tasks::{Cores, Team};
use crate::tuning::Tuning;
use crate::tuning::threads::BULK_CHUNK;

/// The device that runs operations on a team of host threads. An operation runs immediately, unless it is part of the
/// bulk of an overlap.
pub(crate) struct Host {
    pub threads: usize,
    cores: Cores,
    /// The most real multiply-adds in a chunk of an overlap's bulk. Messages make no progress during such a chunk.
    pub bulk_chunk: usize,
    /// The BLAS that routines use if there is enough memory for its buffers.
    pub blas: &'static Blas,
    /// The threads and BLAS of the routine that has [engaged](Host::engage) the host. Between routines, the engine is
    /// the calling thread alone with the embedded gemm.
    engine: RefCell<Engine>,
    /// The address ranges that are currently borrowed through [`Host::lend`].
    lent: RefCell<Vec<Range<usize>>>,
}

/// The threads and the BLAS that operations run on.
#[derive(Clone)]
struct Engine {
    team: Rc<Team>,
    blas: &'static Blas,
}

impl Host {
    pub fn new(threads: usize, cores: Cores, blas: &'static Blas) -> Self {
        let engine = RefCell::new(Engine { team: Rc::new(Team::alone()), blas: &Blas::Embedded });
        Self { threads, cores, bulk_chunk: BULK_CHUNK, blas, engine, lent: RefCell::default() }
    }

    /// Returns a host that uses only the calling thread and the embedded gemm.
    pub fn serial() -> Self {
        Self::new(1, Cores::listed(""), &Blas::Embedded)
    }

    pub fn team(&self) -> Rc<Team> {
        self.engine.borrow().team.clone()
    }

    fn run<T: Scalar>(&self, mut op: Op<T>) {
        if cfg!(debug_assertions) {
            op.visit_blocks(&mut &*self);
        }
        let Engine { team, blas } = self.engine.borrow().clone();
        let team = &*team;
        let largest_chunk = if team.is_deferring() { self.bulk_chunk } else { usize::MAX };
        match op {
            Op::Gemm(product) => gemm::submit(team, blas, product, largest_chunk),
            Op::Hemv(op) => hemv::submit(team, op),
            Op::Convert { a, single, mask, factor, conversion } => {
                elementwise::convert(team, a, single, mask, factor, conversion)
            }
            Op::Widen { from, to } => elementwise::widen(team, from, to),
            Op::TriangularFactor { gram, taus, t } => team.submit(1, move |_| qr::triangular_factor(gram, taus, t)),
            Op::Copy(copy) => copy::submit(team, copy),
            Op::Map { a, mask, map } => elementwise::map(team, a, mask, map),
            Op::ScaleColumns { a, factors } => elementwise::scale_columns(team, a, factors),
            Op::ScaleElements { a, factors } => elementwise::scale_elements(team, a, factors),
            Op::Measure { a, mask, part, measure, out } => elementwise::measure(team, a, mask, part, measure, out),
            Op::PanelQr { v, r, t, method: PanelMethod::Unblocked } => {
                team.submit(1, move |_| qr::factor_unblocked(v, r, t))
            }
            Op::PanelQr { v, r, t, .. } => team.submit(1, move |_| qr::factor(blas, v, r, t)),
            Op::Reconstruct { q, u_inverse, r, t } => team.submit(1, move |_| qr::reconstruct(q, u_inverse, r, t)),
            Op::Trsm { a, b } => triangle::substitute(team, a, b),
            Op::Cholesky { a, first, failure } => team.submit(1, move |_| triangle::cholesky(a, first, failure)),
            Op::Eliminate { a, cols, pivots } => team.submit(1, move |_| lu::eliminate(a, cols.clone(), pivots)),
            Op::Rotate { a, rotations } => elementwise::rotate(team, a, rotations),
            Op::Cauchy(product) => cauchy::submit(team, product),
            Op::Chase(op) => team.submit(1, move |_| chase::run_alone(op)),
            Op::Sweeping(step) => sweeps::run(team, step, largest_chunk),
        }
    }
}

impl Sizing for Host {
    fn is_host(&self) -> bool {
        true
    }

    fn tuning(&self) -> Tuning {
        Tuning::HOST
    }

    fn sweeps_scratch(&self, precision: Precision, (rows, _): (usize, usize), band: usize, sweeps: usize) -> usize {
        sweeps::scratch(precision, rows, band, sweeps)
    }

    fn spare_columns(&self) -> usize {
        sweeps::STRIPE_COLUMNS
    }

    fn hemv_partial_sums(&self) -> usize {
        self.threads
    }
}

/// Returns a device that runs on the calling thread, as a reference for checking a GPU's kernels.
pub fn serial_host() -> Rc<dyn Device> {
    Rc::new(Host::serial())
}

/// A description of a host, for computing workspace sizes without creating the host.
pub struct PlannedHost {
    /// The number of threads on each rank.
    pub threads: usize,
    /// The host's block sizes.
    pub tuning: Tuning,
}

impl Sizing for PlannedHost {
    fn is_host(&self) -> bool {
        true
    }

    fn tuning(&self) -> Tuning {
        self.tuning
    }

    fn sweeps_scratch(&self, precision: Precision, (rows, _): (usize, usize), band: usize, sweeps: usize) -> usize {
        sweeps::scratch(precision, rows, band, sweeps)
    }

    fn spare_columns(&self) -> usize {
        sweeps::STRIPE_COLUMNS
    }

    fn hemv_partial_sums(&self) -> usize {
        self.threads
    }
}

impl Device for Host {
    fn name(&self) -> &'static str {
        "host"
    }

    fn allocate(&self, _: Memory, bytes: usize) -> Option<NonNull<u8>> {
        memory::allocate(bytes)
    }

    unsafe fn free(&self, _: Memory, ptr: NonNull<u8>, bytes: usize) {
        // SAFETY: the caller passes an allocation of this device that is not used again. No operation can be using it,
        // because the host queues nothing outside an overlap.
        unsafe { memory::free(ptr, bytes) };
    }

    unsafe fn upload(&self, from: HostBlock<u8>, to: Block<u8>) {
        // SAFETY: both blocks are host memory, and the caller has given this operation access to them.
        (0..to.cols()).for_each(|j| unsafe { to.col_mut(j).copy_from_slice(from.col(j)) });
    }

    unsafe fn download(&self, from: Block<u8>, to: HostBlock<u8>) {
        // SAFETY: both blocks are host memory, and the caller has given this operation access to them.
        (0..to.cols()).for_each(|j| unsafe { to.col_mut(j).copy_from_slice(from.col(j)) });
    }

    unsafe fn submit(&self, op: AnyOp) {
        crate::with_op!(op, |op| self.run(op));
    }

    fn wait(&self) {}

    fn overlap(&self, bulk: &mut dyn FnMut(), critical: &mut dyn FnMut()) {
        self.team().overlap(bulk, critical);
    }
}
