//! Random contexts and operands for the unit tests. Block sizes are tiny, so that small matrices take every path.

use std::sync::atomic::{AtomicUsize, Ordering};

use mpi::traits::Communicator;
use num_complex::Complex64;
use proptest::prelude::*;
use slate_testkit::oracle::{Dense, noise};

use crate::algorithms::gather_all;
use crate::comm::{Arguments, Grid, GridOrder, world};
use crate::context::{Arena, Context, Loan, Parts, Speeds, Stages, Target};
use crate::dist::Dist;
use crate::layout::HostBlock;
use crate::matrix::{Layout, Matrix, ViewMut};
use crate::scalar::Scalar;
use crate::simulated::Simulated;
use crate::tuning::{Traversal, Tuning};

/// The numbers of ranks that tests run on. They give the grids 1x1, 1x2, 2x1, 2x2, 1x5, 2x3, 3x2 and more.
pub const RANKS: &[usize] = &[1, 2, 4, 5, 6];

/// A random configuration of a context: the grid, the threads, the device and the block sizes.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    shape: usize,
    by_rows: bool,
    threads: usize,
    simulated: bool,
    lookahead: bool,
    pub instruction_set: InstructionSet,
    pub stages: Option<Stages>,
    pub verify: bool,
    pub precision: usize,
    /// Which way the ranks pretend to share nodes.
    nodes: usize,
    /// The factors on the network's assumed latency, and on its time for a byte.
    network: [f64; 2],
    /// The index of the candidate that the eigensolver's model is made to choose. With `None` it chooses for itself.
    candidate: Option<usize>,
    pub tuning: Tuning,
}

/// The instruction set that the host's kernels use.
#[derive(Clone, Copy, Debug)]
pub enum InstructionSet {
    Best,
    /// No vectors, and no fused multiply-add.
    Portable,
    /// AVX2, where the best is AVX-512.
    Narrower,
    /// The other three choices, cycling from rank to rank, so that ranks round differently.
    Mixed,
}

impl InstructionSet {
    const ALL: [Self; 4] = [Self::Best, Self::Portable, Self::Narrower, Self::Mixed];
}

/// Block sizes that let small matrices take every path.
fn tunings() -> impl Strategy<Value = Tuning> {
    let reductions = [1..20usize, 1..9, 1..12, 1..10, 1..12, 1..5, 1..12];
    let tridiagonal = [2..7usize, 2..20, 1..8, 1..12, 0..9, 0..4];
    (reductions, tridiagonal, [1..24usize, 0..8, 1..9]).prop_map(|(reductions, tridiagonal, ranks)| {
        let [panel, block, band, hetrd_panel, tsqr_rows, chase_sweeps, batch_sweeps] = reductions;
        let [leaf, subtree, multipole_leaf, min_batch_rows, more_rows, margin_to_form_q] = tridiagonal;
        let [subgrid_columns, whole_columns_ranks, kib] = ranks;
        Tuning {
            panel,
            factorization_panel: 2 * band,
            lu_device_ranks: 2 * more_rows % 7,
            interchange_columns: block,
            block,
            band,
            max_chased_band: 2 * hetrd_panel,
            delayed_panels: 1 + subtree % 5,
            rows_per_delayed_column: 0,
            tile: 0,
            rows_per_panel_column: 4,
            filling_tiles: 0,
            multipole_traversal: [Traversal::DepthFirst, Traversal::ByLevel][leaf % 2],
            hetrd_panel,
            subgrid_columns,
            tsqr_rows,
            tall_panel: 16 * tsqr_rows,
            slice_rows: 0,
            has_unblocked_qr: kib % 4 != 0,
            chase_sweeps,
            batch_sweeps,
            leaf,
            subtree,
            multipole_leaf,
            min_batch_rows,
            min_batch_elements: 0,
            max_batch_rows: min_batch_rows + more_rows,
            margin_to_form_q,
            whole_columns_ranks,
            spare_memory_percent: 10,
            mailbox_bytes: kib << 10,
        }
    })
}

pub fn setups() -> impl Strategy<Value = Setup> {
    (0..12usize, any::<[bool; 2]>(), 1..=4usize, prop::bool::weighted(0.8), 0..16usize, 0..5usize, tunings()).prop_map(
        |(shape, [by_rows, simulated], threads, lookahead, variant, stages, tuning)| Setup {
            shape,
            by_rows,
            threads,
            simulated,
            lookahead,
            instruction_set: InstructionSet::ALL[variant / 4],
            stages: [Some(Stages::One), Some(Stages::Two), None][stages / 2],
            verify: shape.is_multiple_of(3) == by_rows,
            precision: variant % 4,
            nodes: tuning.subtree % 5,
            // The speed varies, so that each choice between messages and arithmetic is tested both ways.
            network: [[1e-6, 1.0][tuning.multipole_leaf % 2], [1e-6, 1.0, 1e6][tuning.leaf % 3]],
            candidate: (shape + tuning.tsqr_rows + 12 * threads).checked_sub(25),
            tuning,
        },
    )
}

impl Setup {
    pub fn grid(&self) -> Grid {
        let size = world().size() as usize;
        let p = (1..=size).filter(|p| size.is_multiple_of(*p)).cycle().nth(self.shape).unwrap();
        let order = if self.by_rows { GridOrder::RowMajor } else { GridOrder::ColumnMajor };
        // The ranks pretend to be on one node, on their own nodes, or to share nodes in turn or in runs.
        let node_of = |rank: usize| [0, rank, rank % 2, rank / 2, rank / 3][self.nodes];
        Grid::new(&world(), p, size / p, order).unwrap().with_nodes(&node_of)
    }

    /// This setup on nodes of several ranks with slow links between them. Unless the stages are set, the eigensolver
    /// takes two, on all ranks.
    pub fn on_slow_network(self) -> Self {
        let tuning = Tuning { subgrid_columns: 1, ..self.tuning };
        let candidate = Some(2 * self.candidate.unwrap_or(0) + 1);
        Self { nodes: 2 + self.nodes % 3, network: [1e-6, 1e6], candidate, tuning, ..self }
    }

    pub fn context(&self) -> Context {
        let index = match self.instruction_set {
            InstructionSet::Mixed => world().rank() as usize % 3,
            one => one as usize,
        };
        INSTRUCTION_SET.store(index, Ordering::Relaxed);
        CANDIDATE.store(self.candidate.map_or(0, |index| index + 1), Ordering::Relaxed);
        let device = self.simulated.then(|| Simulated::new() as _);
        let mut ctx = Parts {
            device,
            threads: Some(self.threads),
            lookahead: self.lookahead,
            stages: self.stages,
            chase: [Some(Target::Devices), Some(Target::Host), None][self.threads % 3],
            verify: Some(self.verify),
            speeds: Speeds::Typical,
            ..Parts::default()
        }
        .assemble(&self.grid())
        .unwrap();
        ctx.tuning = self.tuning;
        ctx.slow_network_by(self.network[0], self.network[1]);
        ctx
    }
}

static CANDIDATE: AtomicUsize = AtomicUsize::new(0);

/// Returns the index of the candidate that the latest setup makes the eigensolver's model choose, if any.
pub fn forced_candidate() -> Option<usize> {
    CANDIDATE.load(Ordering::Relaxed).checked_sub(1)
}

static INSTRUCTION_SET: AtomicUsize = AtomicUsize::new(0);

/// Returns the instruction set that the latest setup selected, or `None` for the best one.
pub fn lesser_instruction_set() -> Option<pulp::Arch> {
    match INSTRUCTION_SET.load(Ordering::Relaxed) {
        1 => Some(pulp::Arch::Scalar),
        #[cfg(target_arch = "x86_64")]
        2 => pulp::x86::V3::try_new().map(pulp::Arch::V3),
        _ => None,
    }
}

/// Calls a generic function in the precision of a setup.
macro_rules! in_precision {
    ($setup:expr, $function:ident($($argument:expr),*)) => {
        match $setup.precision {
            0 => $function::<f32>($($argument),*),
            1 => $function::<f64>($($argument),*),
            2 => $function::<num_complex::Complex32>($($argument),*),
            _ => $function::<num_complex::Complex64>($($argument),*),
        }
    };
}
pub(crate) use in_precision;

pub fn narrow<T: Scalar>(x: Complex64) -> T {
    T::from_parts(x.re, x.im)
}

pub fn widen<T: Scalar>(x: T) -> Complex64 {
    Complex64::new(x.parts().0, x.parts().1)
}

/// Returns a random matrix whose elements `T` represents exactly.
pub fn random<T: Scalar>(seed: u64, shape: (usize, usize)) -> Dense {
    Dense::from_shape_fn(shape, |(i, j)| widen(narrow::<T>(noise(seed, i, j))))
}

/// The block sizes, the offset and the orientation of an operand within a larger matrix.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    blocks: [usize; 4],
    source: [usize; 2],
    offset: [usize; 2],
    transposed: bool,
    conjugated: bool,
}

pub fn placements() -> impl Strategy<Value = Placement> {
    let block = || prop_oneof![4 => 1..9usize, 1 => 9..70usize];
    ([(); 4].map(|()| block()), [0..6usize, 0..6], [0..9usize, 0..9], [(); 2].map(|()| prop::bool::weighted(0.3)))
        .prop_map(|(blocks, source, offset, [transposed, conjugated])| Placement {
            blocks,
            source,
            offset,
            transposed,
            conjugated,
        })
}

/// An operand that is surrounded by NaN in a larger matrix, so that accesses outside it are detected.
pub struct Framed<T: Scalar> {
    matrix: Matrix<'static, T>,
    placement: Placement,
}

impl<T: Scalar> Framed<T> {
    const MARGIN: usize = 3;

    pub fn new(grid: &Grid, placement: Placement, values: &Dense) -> Self {
        let Placement { blocks, source, offset, transposed, .. } = placement;
        let (p, q) = grid.shape();
        let (rows, cols) = if transposed { values.t().dim() } else { values.dim() };
        let layout = Layout::new(offset[0] + rows + Self::MARGIN, offset[1] + cols + Self::MARGIN)
            .blocks(blocks[0], blocks[1])
            .first_block(blocks[2], blocks[3])
            .source(source[0] % p, source[1] % q);
        let mut framed = Self { matrix: Matrix::from_fn(grid, layout, |_, _| narrow(NAN)).unwrap(), placement };
        framed.view().fill_with(|i, j| narrow(values[(i, j)]));
        framed
    }

    pub fn view(&mut self) -> ViewMut<'_, T> {
        let Placement { offset, transposed, conjugated, .. } = self.placement;
        let (rows, cols) = self.matrix.shape();
        let view =
            self.matrix.view_mut().slice(offset[0]..rows - Self::MARGIN, offset[1]..cols - Self::MARGIN).unwrap();
        let view = if transposed { view.transpose() } else { view };
        if conjugated { view.adjoint().transpose() } else { view }
    }

    /// Gathers the operand's values, and asserts that the elements around it are still NaN.
    pub fn values(&mut self, ctx: &Context) -> Dense {
        let values = gather_all(ctx, self.view().view()).unwrap().mapv(widen);
        let numbers = |all: Dense| all.iter().filter(|x| !x.is_nan()).count();
        let whole = gather_all(ctx, self.matrix.view()).unwrap().mapv(widen);
        assert_eq!(numbers(whole), numbers(values.clone()), "something outside the operand changed");
        values
    }
}

pub const NAN: Complex64 = Complex64::new(f64::NAN, f64::NAN);

/// Runs `body` as the body of a routine, with the workspace that `plan` reserves.
pub fn as_routine<P, R>(ctx: &Context, plan: impl Fn(&mut Arena<'_>) -> P, body: impl FnOnce(P) -> R) -> R {
    ctx.routine(&Arguments::of("test"), Loan::default(), || Ok(()), |(), arena| plan(arena), |(), work| Ok(body(work)))
        .unwrap()
}

/// Calls `visit` on the host with the global indices and the value of each local element of `a`, and stores any
/// changes.
fn visit_local<T: Scalar>(ctx: &Context, a: Dist<T>, mut visit: impl FnMut((usize, usize), &mut T)) {
    let mut copy = vec![T::zero(); a.local.len()];
    // SAFETY: the vector outlives the waits below.
    let host = unsafe { HostBlock::from_raw(copy.as_mut_ptr(), a.local.rows(), a.local.cols(), 0) };
    // SAFETY: the blocks have the same shape, and the next line waits for the copy.
    unsafe { ctx.device.download(a.local.cast(), host.cast()) };
    ctx.device.wait();
    let indices = a.cols.owned().flat_map(|j| a.rows.owned().map(move |i| (i, j)));
    // SAFETY: no queued operation uses the vector.
    indices.zip(unsafe { host.elements() }).for_each(|(at, x)| visit(at, x));
    // SAFETY: the blocks have the same shape, and the next line waits for the copy.
    unsafe { ctx.device.upload(host.cast(), a.local.cast()) };
    ctx.device.wait();
}

pub fn set<T: Scalar>(ctx: &Context, a: Dist<T>, values: &Dense) {
    visit_local(ctx, a, |at, x| *x = narrow(values[at]));
}

/// Gathers all of `a` by an all-reduce, so that the result does not depend on the transfers under test.
pub fn get<T: Scalar>(ctx: &Context, a: Dist<T>) -> Dense {
    let mut all = Dense::zeros((a.rows.len, a.cols.len));
    visit_local(ctx, a, |at, x| all[at] = widen(*x));
    if a.rows.span.or(a.cols.span) != crate::layout::Span::None {
        ctx.comm(a.rows.span.or(a.cols.span)).all_reduce(all.as_slice_mut().unwrap(), crate::comm::Reduction::Sum);
    }
    all
}
