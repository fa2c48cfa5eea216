//! The facts about the machine by which routines choose their methods. They are the same on all ranks of a grid.

use crate::comm::NodeShape;
use crate::layout::{Place, Span};
use crate::tuning::{GpuRates, rates};

/// The processors that routines run on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// The host's cores.
    #[default]
    Host,
    /// One NVIDIA or AMD GPU for each rank. A routine that does not fit the GPUs' memory warns and runs on the host,
    /// unless `SLATE_REQUIRE_GPU=1` makes that the error `Unavailable`.
    Devices,
}

/// The method that reduces a Hermitian matrix to a tridiagonal one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stages {
    /// A direct reduction. Half of its work is bound by memory bandwidth, but the eigenvectors need only one
    /// back-transformation.
    One,
    /// A reduction to a band, at the speed of gemm, and then from the band. It is faster for few eigenvectors, and
    /// where many cores share the memory bandwidth.
    Two,
}

/// A rank's speeds, and the user's settings that affect the choice of a method. Only ratios of speeds decide a choice.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// Where routines run.
    pub target: Target,
    /// The target's rate in a large gemm, in real operations a second.
    pub flops: f64,
    /// How many times faster the target's gemm is in single precision than in double.
    pub single_speedup: f64,
    /// The rate of the host's cores in a large gemm.
    pub host_flops: f64,
    /// The target's memory bandwidth, in bytes a second.
    pub memory: f64,
    /// The host's memory bandwidth, in bytes a second.
    pub host_memory: f64,
    /// This rank's share of the host's last-level cache, in bytes.
    pub host_cache: f64,
    /// A rank's share of the link to other nodes. If there is only one node, it is the link within that node.
    pub network: Link,
    /// The link to the other ranks on the same node.
    pub in_node: Link,
    /// The greatest number of ranks that share a node, and so its link to other nodes.
    pub on_node: usize,
    /// The fewest threads that any rank has.
    pub threads: usize,
    /// The eigensolver's method, if the user has chosen one.
    pub stages: Option<Stages>,
    /// Where the bulge chase runs, if the user has chosen a place.
    pub chase: Option<Target>,
    /// Whether results are checked, if the user has said.
    pub verifies: Option<bool>,
    /// Whether the user wants an error where work would fall back from a GPU to the host.
    pub requires_gpu: bool,
}

/// The speed of messages to one rank, while all ranks receive at once.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    /// The bytes in a second.
    pub bandwidth: f64,
    /// The seconds that a short message takes.
    pub latency: f64,
}

/// How a grid's ranks are placed.
#[derive(Clone, Copy, Debug)]
pub struct Ranks {
    /// The fewest threads that any rank has.
    pub threads: usize,
    /// The greatest number of ranks that share a node.
    pub on_node: usize,
    /// Whether all ranks are on one node.
    pub is_one_node: bool,
    /// If each rank has a GPU, the rates of the slowest.
    pub gpu: Option<GpuRates>,
    /// Whether each rank's processor has AVX-512.
    pub has_widest_vectors: bool,
}

impl Machine {
    /// A machine with the [typical rates](rates) for ranks that are placed like these.
    pub fn typical(Ranks { threads, on_node, is_one_node, gpu, has_widest_vectors }: Ranks) -> Self {
        let cores = threads as f64;
        let neighbours = on_node as f64;
        let share_of_network = (rates::NODE_NETWORK_BANDWIDTH / neighbours).min(rates::RANK_BANDWIDTH);
        let in_node = Link { bandwidth: rates::RANK_BANDWIDTH, latency: rates::LATENCY_IN_NODE };
        let GpuRates { flops, single_flops, memory } = gpu.unwrap_or(GpuRates::TYPICAL);
        let on_gpus = Self {
            target: Target::Devices,
            flops,
            single_speedup: single_flops / flops,
            host_flops: if has_widest_vectors { rates::AVX512_CORE_FLOPS } else { rates::CORE_FLOPS } * cores,
            memory,
            host_memory: (rates::CORE_MEMORY_BANDWIDTH * cores).min(rates::NODE_MEMORY_BANDWIDTH / neighbours),
            host_cache: (rates::CORE_CACHE_BYTES * cores).min(rates::NODE_CACHE_BYTES / neighbours),
            network: if is_one_node {
                in_node
            } else {
                Link { bandwidth: share_of_network, latency: rates::NETWORK_LATENCY }
            },
            in_node,
            on_node,
            threads,
            stages: None,
            chase: None,
            verifies: None,
            requires_gpu: false,
        };
        if gpu.is_some() { on_gpus } else { on_gpus.on_host() }
    }

    /// Whether the target is the host.
    pub(crate) fn is_on_host(&self) -> bool {
        self.target == Target::Host
    }

    /// Whether messages can travel while the target computes, in a grid with this `place` and these `nodes`.
    pub(crate) fn hides_messages(&self, place: Place, nodes: NodeShape) -> bool {
        place.count(Span::All) > 1 && (!self.is_on_host() || nodes.are_several_in(place))
    }

    /// The seconds that it takes to start work on the target and to get a result back to the host.
    pub fn round_trip(&self) -> f64 {
        if self.is_on_host() { 0.0 } else { rates::GPU_ROUND_TRIP }
    }

    /// The seconds that the target takes for a panel of QR, apart from the arithmetic.
    pub(crate) fn panel_delay(&self) -> f64 {
        if self.is_on_host() { 0.0 } else { rates::GPU_PANEL_DELAY }
    }

    /// This machine with the host as its target.
    pub fn on_host(self) -> Self {
        Self { target: Target::Host, flops: self.host_flops, single_speedup: 2.0, memory: self.host_memory, ..self }
    }
}
