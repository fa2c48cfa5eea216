//! Makes a context: each rank's threads and BLAS, and the choices that all ranks must share.

use std::rc::Rc;

use bytemuck::{Pod, Zeroable};

use super::machine::Ranks;
use super::{Context, Machine, Path, Stages, Target, tracing};
use crate::comm::{self, Arguments, Grid, Nodes, Pace};
use crate::device::Device;
use crate::error::{Result, ensure};
use crate::fenv::without_traps;
use crate::host::{Blas, Host};
use crate::layout::Span;
use crate::process::Process;
use crate::scalar::simd::has_widest_vectors;
use crate::settings::{Reader, requires_gpu, warn_once};
use crate::tasks::{Cores, Lease};
use crate::tuning::threads::BULK_CHUNK_ON_NETWORK;
use crate::tuning::{GpuRates, Tuning};

/// Checks that all ranks ask for the same target. This is the first message of every new context. Collective.
///
/// # Errors
/// `Inconsistent` if the targets differ.
pub fn agree_on_target(grid: &Grid, target: Target) -> Result<()> {
    comm::communicator(grid, Span::All).agree(&Arguments::of("Context").with("the target", target), Ok(()))
}

/// What a context is made from.
pub struct Parts {
    /// The GPU. Without one, the target is the host.
    pub device: Option<Rc<dyn Device>>,
    /// The path from the GPU to MPI. It is direct only if MPI has passed a test on the GPU's memory.
    pub path: Path,
    /// The rates of the slowest rank's GPU.
    pub gpu_rates: GpuRates,
    /// Block sizes to use in place of the target's own.
    pub tuning: Option<Tuning>,
    /// The number of threads for this rank. By default the environment decides.
    pub threads: Option<usize>,
    /// Whether the critical path overlaps the bulk updates.
    pub lookahead: bool,
    /// The eigensolver's method. By default the environment decides, and then the cost model.
    pub stages: Option<Stages>,
    /// Where the bulge chase runs. By default the environment decides, and then the cost model.
    pub chase: Option<Target>,
    /// Whether results are checked. By default the environment decides. If the ranks differ, yes wins over no.
    pub verify: Option<bool>,
    /// Where the machine's speeds come from.
    pub speeds: Speeds,
}

/// The source of the speeds by which routines choose their methods.
#[derive(Clone, Copy)]
pub enum Speeds {
    /// Typical speeds, except that the links are timed if the ranks are on several nodes.
    Timed,
    /// Typical speeds.
    Typical,
    /// The speeds and settings of this machine, which must be the same on all ranks.
    Given(Machine),
}

impl Default for Parts {
    fn default() -> Self {
        Self {
            device: None,
            path: Path::Staged,
            gpu_rates: GpuRates::TYPICAL,
            tuning: None,
            threads: None,
            lookahead: true,
            stages: None,
            chase: None,
            verify: None,
            speeds: Speeds::Timed,
        }
    }
}

/// A rank's settings, for an all-reduce that keeps the maximum of each field. So methods are chosen for the rank with
/// the fewest threads.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Votes {
    negated_threads: i64,
    has_narrow_vectors: i64,
    /// The number of stages that the first rank's environment asks for, or 0.
    stages: i64,
    /// Where the first rank's environment wants the bulge chase: 1 for the host, 2 for GPUs, or 0.
    chase: i64,
    traces: i64,
    /// 0 if the user has not said, 1 for no and 2 for yes.
    verifies: i64,
    requires_gpu: i64,
    /// The rank's number of threads if they outnumber its cores, or 0.
    crowded_threads: i64,
}

impl Parts {
    /// Makes the context. Collective.
    pub fn assemble(self, grid: &Grid) -> Result<Context> {
        without_traps(|| {
            let all = comm::communicator(grid, Span::All);
            let reader = Reader { warns: all.rank() == 0 };
            let nodes = grid.nodes();
            let cores = Cores::of_rank();
            let node = all.node(0);
            let neighbours = node.collect(&cores.0);
            let threads = self.threads.unwrap_or_else(|| cores.threads(&neighbours, reader));

            let choice_of_first_rank = |name: &str, values: &[&str]| {
                reader.one_of(name, values).filter(|_| all.rank() == 0).map_or(0, |index| index as i64 + 1)
            };
            let mut votes = Votes {
                negated_threads: -(threads.min(1 << 20) as i64),
                has_narrow_vectors: (!has_widest_vectors()).into(),
                stages: choice_of_first_rank("SLATE_EIG_STAGES", &["1", "2"]),
                chase: choice_of_first_rank("SLATE_EIG_CHASE", &["host", "devices"]),
                traces: tracing::is_wanted().into(),
                verifies: self
                    .verify
                    .or_else(|| reader.switch("SLATE_VERIFY"))
                    .map_or(0, |wanted| 1 + i64::from(wanted)),
                requires_gpu: requires_gpu(reader).into(),
                crowded_threads: if threads > cores.count() { threads.min(1 << 20) as i64 } else { 0 },
            };
            all.keep_greatest(&mut votes);
            if votes.crowded_threads > 0 && reader.warns {
                warn_once(&format!(
                    "a rank has {} threads, which outnumber its cores; ask the launcher for more, as by srun -c, or lower SLATE_NUM_THREADS",
                    votes.crowded_threads
                ));
            }
            if votes.traces == 1 {
                tracing::join(all);
            }
            let typical = self.machine(votes, nodes);
            let machine = match self.speeds {
                Speeds::Timed if nodes.all().len() > 1 => typical.with_links_of(all, nodes),
                Speeds::Timed | Speeds::Typical => typical,
                Speeds::Given(machine) => machine,
            };
            all.set_pace(Pace::for_link(machine.network.bandwidth, machine.network.latency));
            let arguments = Arguments::of("Context").with("the eigensolver's stages", self.stages);
            all.agree(
                &arguments,
                start_host(threads, cores, nodes, reader).map(|host| self.into_context(grid, host, machine)),
            )
        })
    }

    fn machine(&self, votes: Votes, nodes: &Nodes) -> Machine {
        let stages = [None, Some(Stages::One), Some(Stages::Two)][votes.stages as usize];
        let chase = [None, Some(Target::Host), Some(Target::Devices)][votes.chase as usize];
        let ranks = Ranks {
            threads: -votes.negated_threads as usize,
            on_node: nodes.all().iter().map(Vec::len).max().unwrap_or(1),
            is_one_node: nodes.all().len() == 1,
            gpu: self.device.is_some().then_some(self.gpu_rates),
            has_widest_vectors: votes.has_narrow_vectors == 0,
        };
        Machine {
            stages: self.stages.or(stages),
            chase: self.chase.or(chase),
            verifies: [None, Some(false), Some(true)][votes.verifies as usize],
            requires_gpu: votes.requires_gpu == 1,
            ..Machine::typical(ranks)
        }
    }

    fn into_context(self, grid: &Grid, host: Rc<Host>, machine: Machine) -> Context {
        let device = self.device.unwrap_or_else(|| host.clone());
        Context {
            grid: grid.clone(),
            tuning: self.tuning.unwrap_or(device.tuning()),
            device,
            host,
            machine,
            lookahead: self.lookahead,
            path: self.path,
            mailboxes: Default::default(),
            rounds: Rc::default(),
            operands: Default::default(),
            record: Default::default(),
            watcher: None,
            cancellation: None,
            process: Process::current(),
        }
    }
}

/// Starts the worker threads now, so that a failure is reported when the context is made, and not in a routine.
fn start_host(threads: usize, cores: Cores, nodes: &Nodes, reader: Reader) -> Result<Rc<Host>> {
    ensure!(threads > 0, Argument, "a rank needs at least one thread");
    Lease::new(threads, cores)?;
    let mut host = Host::new(threads, cores, Blas::choose(threads, reader));
    if nodes.all().len() > 1 {
        host.bulk_chunk = BULK_CHUNK_ON_NETWORK;
    }
    Ok(Rc::new(host))
}
