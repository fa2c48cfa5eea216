//! The eigensolver runs whose work, messages and memory are counted. They are launched once, and all tests read the
//! results.

use std::path::Path;
use std::sync::OnceLock;

use slate::{Complex, Context, Grid, GridOrder, Layout, Matrix, Scalar, Spectrum, Stages, Uplo};
use slate_core::PlannedHost;
use slate_core::algorithms::{Forecast, Job};
use slate_core::comm::communicator;
use slate_core::context::{Link, Machine, Parts, Ranks, Speeds, latest};
use slate_core::layout::Span;
use slate_core::tuning::Tuning;
use slate_testkit::{NO_VARIABLES, launch_self};

use crate::heap;

pub const RANKS: [usize; 4] = [4, 9, 16, 64];

pub const TUNING: Tuning = Tuning {
    panel: 16,
    block: 8,
    band: 8,
    hetrd_panel: 8,
    subgrid_columns: 8,
    tsqr_rows: 64,
    batch_sweeps: 8,
    leaf: 16,
    subtree: 32,
    multipole_leaf: 16,
    min_batch_rows: 8,
    max_batch_rows: 16,
    margin_to_form_q: 0,
    mailbox_bytes: 16 << 10,
    ..Tuning::HOST
};

#[derive(Clone, Copy, PartialEq)]
pub struct Case {
    pub n: usize,
    nb: usize,
    pub vectors: usize,
    stages: Stages,
    is_complex: bool,
}

const ALL_VECTORS: Case = Case { n: 512, nb: 8, vectors: 512, stages: Stages::Two, is_complex: false };

/// A case whose Z flows through sliding windows on 16 ranks. The last stage may work in Z's own blocks, so the blocks
/// are small enough for every process column to have some.
pub const FEW_VECTORS: Case = Case { nb: 2, vectors: 32, ..ALL_VECTORS };

pub const CASES: [Case; 4] = [
    ALL_VECTORS,
    FEW_VECTORS,
    Case { n: 384, nb: 12, vectors: 384, stages: Stages::One, is_complex: true },
    // The blocks of this case are so large that A is copied to smaller blocks.
    Case { n: 384, nb: 50, vectors: 0, stages: Stages::Two, is_complex: true },
];

impl Case {
    pub fn element_size(self) -> usize {
        if self.is_complex { 16 } else { 8 }
    }

    /// One node with this many `ranks`. The blocks are about an eighth of the usual size, so a column takes eight times
    /// the usual number of messages. The latency is cut to match, so that the cost model chooses as for a large matrix.
    fn machine(self, ranks: usize) -> Machine {
        let ranks = Ranks { threads: 1, on_node: ranks, is_one_node: true, gpu: None, has_widest_vectors: false };
        let typical = Machine::typical(ranks);
        let link = Link { latency: typical.in_node.latency / 8.0, ..typical.in_node };
        Machine { stages: Some(self.stages), network: link, in_node: link, ..typical }
    }

    fn layout(self, cols: usize) -> Layout {
        Layout::new(self.n, cols).blocks(self.nb, self.nb)
    }

    fn solve<T: Scalar>(self, ctx: &Context) {
        let noise = |i: usize, j: usize| ((i * self.n + j) as f64).powi(2).sin();
        let element = |i: usize, j: usize| T::from_parts(noise(i, j), noise(j, i));
        let mut a = Matrix::from_fn(ctx.grid(), self.layout(self.n), element).unwrap();
        let mut z = (self.vectors > 0).then(|| Matrix::zeros(ctx.grid(), self.layout(self.vectors)).unwrap());
        let which = if self.vectors > 0 { Spectrum::Indices(0..self.vectors) } else { Spectrum::All };
        slate::heev(ctx, a.view_mut().hermitian(Uplo::Lower), which, z.as_mut().map(Matrix::view_mut)).unwrap();
    }

    /// Solves the case, and saves the line that [`Run::parse`] reads. Collective.
    fn report(self, (p, q): (usize, usize), file: &Path) {
        let grid = Grid::new(&slate::world(), p, q, GridOrder::RowMajor).unwrap();
        let speeds = Speeds::Given(self.machine(p * q));
        let parts = Parts { threads: Some(1), tuning: Some(TUNING), speeds, ..Parts::default() };
        let ctx = parts.assemble(&grid).unwrap();
        let solve = if self.is_complex { Self::solve::<Complex<f64>> } else { Self::solve::<f64> };
        // A thread's first gemm allocates its packing buffers, whatever the sizes. A warm-up solve keeps them out of
        // the count.
        solve(Self { n: 128, vectors: 128, ..self }, &ctx);
        let heap = heap::peak_of(|| solve(self, &ctx));

        let all = communicator(&grid, Span::All);
        let mut line = all.collect(&[heap]).iter().max().unwrap().to_string();
        for stage in latest(&ctx).stages {
            let counts = stage.counts;
            let bytes = [counts.sent, counts.received];
            let messages = [counts.messages_sent, counts.messages_received];
            let numbers = all.collect(&[[counts.flops as u64, stage.workspace as u64], bytes, messages].concat());
            line = numbers.iter().fold(format!("{line};{}", stage.name), |line, number| format!("{line} {number}"));
        }
        if grid.rank() == 0 {
            std::fs::write(file, line).unwrap();
        }
    }
}

/// The costs of one stage on one rank. `workspace`, `sent` and `received` count bytes. `sends` and `receives` count
/// messages.
pub struct Costs {
    pub flops: f64,
    pub workspace: f64,
    pub sent: f64,
    pub received: f64,
    pub sends: f64,
    pub receives: f64,
}

pub struct Run {
    pub case: Case,
    grid: (usize, usize),
    /// The peak allocated bytes of any rank, including A and Z.
    pub heap: f64,
    stages: Vec<(String, Vec<Costs>)>,
}

pub fn square(ranks: usize) -> (usize, usize) {
    (ranks.isqrt(), ranks.isqrt())
}

fn schedule(ranks: usize) -> impl Iterator<Item = (Case, (usize, usize))> {
    let others = [(FEW_VECTORS, (1, 16)), (ALL_VECTORS, (4, 1))];
    CASES.map(|case| (case, square(ranks))).into_iter().chain(others).filter(move |(_, (p, q))| p * q == ranks)
}

pub fn runs() -> &'static [Run] {
    static RUNS: OnceLock<Vec<Run>> = OnceLock::new();
    let launch = |ranks: usize| {
        // The launcher may put other ranks' output in the middle of a long line, so the lines go through files.
        let file = |index: usize| Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("scale-{index}.txt"));
        let body = || {
            let cases = schedule(Grid::world().unwrap().size()).enumerate();
            cases.for_each(|(index, (case, grid))| case.report(grid, &file(index)));
        };
        launch_self(ranks, NO_VARIABLES, body).finishes(ranks);
        let read = |(index, (case, grid))| Run::parse(case, grid, &std::fs::read_to_string(file(index)).unwrap());
        schedule(ranks).enumerate().map(read).collect::<Vec<_>>()
    };
    RUNS.get_or_init(|| RANKS.into_iter().flat_map(launch).collect())
}

impl Run {
    fn parse(case: Case, grid: (usize, usize), line: &str) -> Self {
        let stage = |text: &str| {
            let (name, numbers) = text.split_once(' ').unwrap();
            let numbers: Vec<f64> = numbers.split(' ').map(|number| number.parse().unwrap()).collect();
            let costs = numbers.as_chunks().0.iter().map(|&[flops, workspace, sent, received, sends, receives]| {
                Costs { flops, workspace, sent, received, sends, receives }
            });
            assert_eq!(costs.len(), grid.0 * grid.1, "{line}");
            (name.to_owned(), costs.collect())
        };
        let (heap, stages) = line.split_once(';').unwrap();
        Self { case, grid, heap: heap.parse().unwrap(), stages: stages.split(';').map(stage).collect() }
    }

    pub fn of(case: Case, grid: (usize, usize)) -> &'static Self {
        runs().iter().find(|run| (run.case, run.grid) == (case, grid)).expect("it is scheduled")
    }

    pub fn ranks(&self) -> f64 {
        (self.grid.0 * self.grid.1) as f64
    }

    pub fn stages(&self) -> impl Iterator<Item = &str> {
        self.stages.iter().map(|(name, _)| name.as_str())
    }

    /// Returns each rank's costs in a stage.
    pub fn costs(&self, stage: &str) -> std::slice::Iter<'_, Costs> {
        self.stages.iter().find(|(name, _)| name == stage).expect("the stage ran").1.iter()
    }

    /// Returns the mean number of bytes that a rank received in a stage.
    pub fn received(&self, stage: &str) -> f64 {
        self.costs(stage).map(|costs| costs.received).sum::<f64>() / self.ranks()
    }

    /// Returns the forecast that `slate-tester plan` would make for this run.
    pub fn forecast(&self) -> Forecast {
        let Self { case, grid, .. } = *self;
        let machine = case.machine(grid.0 * grid.1);
        let device = &PlannedHost { threads: 1, tuning: TUNING };
        let job = Job {
            layout: case.layout(case.n),
            is_generalized: false,
            other_matrices: 0,
            vectors: case.vectors,
            grid,
            device,
            machine,
        };
        if case.is_complex { job.forecast::<Complex<f64>>() } else { job.forecast::<f64>() }.unwrap()
    }
}

impl std::fmt::Display for Run {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Case { n, vectors, stages, .. } = self.case;
        let (p, q) = self.grid;
        write!(f, "{vectors} of {n}, {stages:?}, {p}x{q}")
    }
}
