//! The machine that a run is planned for: an optional preset, overridden by the user's options.

use clap::ValueEnum;
use slate_core::algorithms::Forecast;
use slate_core::comm::squarest;
use slate_core::context::{Link, Machine, Ranks};
use slate_core::scalar::has_widest_vectors;
use slate_core::tuning::GpuRates;

use crate::options::Target;
use crate::result::Result;

/// The fraction of host or GPU memory that a job may use. The rest is for the system, MPI, the BLAS and a GPU's
/// context.
pub const USABLE: f64 = 0.9;

/// The largest number of ranks that is tried when searching for a job size that fits.
const MOST_RANKS: usize = 1 << 18;

#[derive(clap::Args)]
pub struct ClusterArguments {
    /// A known machine, whose GPU nodes set the defaults of the following options
    #[arg(long, ignore_case = true)]
    machine: Option<Preset>,
    /// Where the routine runs; devices means one GPU for each rank [default: host, or devices with --machine]
    #[arg(long, ignore_case = true)]
    target: Option<Target>,
    /// The host memory of a node, in GiB
    #[arg(long, value_name = "GIB", value_parser = rate)]
    node_memory: Option<f64>,
    /// The memory of a GPU, in GiB
    #[arg(long, value_name = "GIB", value_parser = rate)]
    gpu_memory: Option<f64>,
    /// Threads for each rank [default: 1, or 8 with GPUs]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    threads: Option<u16>,
    /// Ranks on a node [default: enough for 64 cores, or 4 with GPUs]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    ranks_per_node: Option<u16>,
    /// A rank's GFLOP/s in gemm, on the target
    #[arg(long, value_parser = rate)]
    gflops: Option<f64>,
    /// A rank's GFLOP/s in gemm on the host's cores, which do part of the work even with GPUs
    #[arg(long, value_parser = rate)]
    host_gflops: Option<f64>,
    /// A rank's memory bandwidth on the target, in GB/s
    #[arg(long, value_parser = rate)]
    memory_bandwidth: Option<f64>,
    /// The bandwidth at which a rank receives from other ranks, in GB/s
    #[arg(long, value_parser = rate)]
    network_bandwidth: Option<f64>,
    /// The latency of a short message, in microseconds
    #[arg(long, value_parser = rate)]
    latency: Option<f64>,
}

fn rate(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().ok().filter(|rate| (1e-6..=1e9).contains(rate)).ok_or("expected a number from 1e-6 to 1e9")
}

#[derive(Clone, Copy, ValueEnum)]
enum Preset {
    /// 4 MI250X per node, which appear as 8 GPUs
    Frontier,
    /// 4 A100 per node, with 40 GiB each
    Perlmutter,
}

/// A preset's figures, from its computing centre's user guide. Rates are per rank, in the units of the options.
#[derive(Clone, Copy)]
struct Specification {
    nodes: usize,
    gpus: usize,
    threads: usize,
    node_memory: f64,
    gpu_memory: f64,
    gflops: f64,
    memory_bandwidth: f64,
    network_bandwidth: f64,
}

impl Preset {
    /// Returns the preset's figures. The rates are not measurements, but 60 to 90% of the published peaks.
    fn specification(self) -> Specification {
        match self {
            Self::Frontier => Specification {
                nodes: 9408,
                gpus: 8,
                threads: 7,
                node_memory: 512.0,
                gpu_memory: 64.0,
                gflops: 30e3,
                memory_bandwidth: 1200.0,
                network_bandwidth: 10.0,
            },
            Self::Perlmutter => Specification {
                nodes: 1536,
                gpus: 4,
                threads: 16,
                node_memory: 256.0,
                gpu_memory: 40.0,
                gflops: 17e3,
                memory_bandwidth: 1200.0,
                network_bandwidth: 20.0,
            },
        }
    }
}

#[derive(Clone, Copy)]
pub struct Cluster<'a> {
    arguments: &'a ClusterArguments,
    preset: Option<Specification>,
    pub has_gpu: bool,
    pub threads: usize,
    /// The number of ranks on a full node.
    pub on_node: usize,
    node_memory: Option<f64>,
    gpu_memory: Option<f64>,
}

/// How much of one kind of memory (host or GPU) a job needs, and the size of that memory, in GiB.
pub struct Demand {
    pub memory: &'static str,
    pub needed: f64,
    pub size: f64,
}

impl ClusterArguments {
    pub fn resolve(&self) -> Result<Cluster<'_>> {
        let preset = self.machine.map(Preset::specification);
        let has_gpu = self.target.map_or(preset.is_some(), |target| target == Target::Devices);
        if self.gpu_memory.is_some() && !has_gpu {
            return Err("--gpu-memory needs --target d".into());
        }
        let threads = self.threads.map(usize::from).or(preset.map(|preset| preset.threads)).unwrap_or(if has_gpu {
            8
        } else {
            1
        });
        let usual = if has_gpu {
            preset.map_or(4, |preset| preset.gpus)
        } else {
            preset.map_or(64, |preset| preset.gpus * preset.threads) / threads
        };
        Ok(Cluster {
            arguments: self,
            preset,
            has_gpu,
            threads,
            on_node: self.ranks_per_node.map_or(usual, usize::from).max(1),
            node_memory: self.node_memory.or(preset.map(|preset| preset.node_memory)),
            gpu_memory: self.gpu_memory.or(preset.map(|preset| preset.gpu_memory)).filter(|_| has_gpu),
        })
    }
}

pub fn gib(bytes: usize) -> f64 {
    bytes as f64 / f64::from(1 << 30)
}

impl Cluster<'_> {
    pub fn grid_of(&self, nodes: usize) -> (usize, usize) {
        squarest(nodes * self.on_node)
    }

    pub fn most_nodes(&self) -> usize {
        self.preset.map_or(usize::MAX, |preset| preset.nodes).min(MOST_RANKS / self.on_node)
    }

    pub fn ranks_on_node(&self, (p, q): (usize, usize)) -> usize {
        self.on_node.min(p.saturating_mul(q)).max(1)
    }

    /// Whether the size of any memory is known.
    pub fn has_limit(&self) -> bool {
        self.node_memory.or(self.gpu_memory).is_some()
    }

    /// Returns the job's demand on each kind of memory whose size is known.
    pub fn demands(
        &self,
        Forecast { matrices, other_matrices, workspace, .. }: &Forecast,
        grid: (usize, usize),
    ) -> Vec<Demand> {
        let ranks = self.ranks_on_node(grid);
        let on_host = gib(matrices + other_matrices + workspace.host + workspace.heap) * ranks as f64;
        let on_gpu =
            gib(matrices + workspace.device) * self.preset.map_or(1, |preset| ranks.div_ceil(preset.gpus)) as f64;
        let memories = [("a node", on_host, self.node_memory), ("a GPU", on_gpu, self.gpu_memory)];
        memories.into_iter().filter_map(|(memory, needed, size)| Some(Demand { memory, needed, size: size? })).collect()
    }

    /// Whether the job fits in the usable part of every memory whose size is known.
    pub fn holds(&self, forecast: &Forecast, grid: (usize, usize)) -> bool {
        self.demands(forecast, grid).iter().all(|demand| demand.needed <= USABLE * demand.size)
    }

    /// Returns the machine for the cost model. Each rate is the user's if given, else the preset's, else a typical
    /// value.
    pub fn machine(&self, grid @ (p, q): (usize, usize)) -> Machine {
        let Self { arguments, threads, has_gpu, .. } = *self;
        let on_node = self.ranks_on_node(grid);
        let is_one_node = on_node == p.saturating_mul(q);
        let has_widest_vectors = self.preset.is_none() && has_widest_vectors();
        let gpu = has_gpu.then_some(GpuRates::TYPICAL);
        let typical = Machine::typical(Ranks { threads, on_node, is_one_node, gpu, has_widest_vectors });
        let gpus = self.preset.filter(|_| has_gpu);
        let network = self
            .preset
            .map(|preset| preset.network_bandwidth * preset.gpus as f64 / self.on_node.max(preset.gpus) as f64);
        let giga = |rate: Option<f64>, default: f64| rate.map_or(default, |rate| rate * 1e9);
        // Without a GPU the target is the host, so --gflops and --host-gflops default to each other.
        let either = arguments.gflops.or(arguments.host_gflops).filter(|_| !has_gpu);
        let network = Link {
            bandwidth: giga(arguments.network_bandwidth.or(network), typical.network.bandwidth),
            latency: arguments.latency.map_or(typical.network.latency, |microseconds| microseconds * 1e-6),
        };
        Machine {
            flops: giga(arguments.gflops.or(either).or(gpus.map(|gpus| gpus.gflops)), typical.flops),
            host_flops: giga(arguments.host_gflops.or(either), typical.host_flops),
            memory: giga(arguments.memory_bandwidth.or(gpus.map(|gpus| gpus.memory_bandwidth)), typical.memory),
            network,
            in_node: if is_one_node { network } else { typical.in_node },
            ..typical
        }
    }
}
