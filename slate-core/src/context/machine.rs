//! What the choice of a method knows of the machine. It is the same on all ranks of a grid.

use super::Target;

/// The method that reduces a Hermitian matrix to a tridiagonal one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stages {
    /// Directly. Half of that work runs at the speed of memory, but the vectors have only one way back.
    One,
    /// Through a band, all at the speed of gemm. It wins for few vectors, and where many cores share the memory.
    Two,
}

/// A rank's rates, each in units of seconds. Only their ratios matter to a choice.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// Real operations in a large gemm on the target.
    pub flops: f64,
    /// The same on the host's cores.
    pub host_flops: f64,
    /// Bytes that the target reads from its memory.
    pub memory: f64,
    /// The same for the host.
    pub host_memory: f64,
    /// The bytes, not a rate, that stay in the host's last cache.
    pub host_cache: f64,
    /// Bytes from other ranks.
    pub network: f64,
    /// The time of a short message.
    pub latency: f64,
    /// The time from the host to the target and back.
    pub round_trip: f64,
    /// The threads that every rank has at least.
    pub threads: usize,
    /// The user's choice.
    pub stages: Option<Stages>,
    /// Where the user wants the bulges chased.
    pub chase: Option<Target>,
    /// Whether the user wants results checked, if they have said.
    pub verifies: Option<bool>,
    /// Whether the user wants an error where work would fall back from a GPU to the host.
    pub requires_gpu: bool,
}

/// How a grid's ranks are placed.
#[derive(Clone, Copy, Debug)]
pub struct Ranks {
    /// The threads that each has at least.
    pub threads: usize,
    /// The most that share a node.
    pub on_node: usize,
    /// Whether all do.
    pub is_one_node: bool,
    /// Whether each has a GPU.
    pub has_gpu: bool,
    /// Whether each has AVX-512.
    pub has_widest_vectors: bool,
}

impl Machine {
    /// Typical rates for such ranks. The host's were measured on Zen 3, Zen 4 and Ice Lake
    /// cores, and a GPU's gemm on an H200. The others are round figures.
    pub fn typical(Ranks { threads, on_node, is_one_node, has_gpu, has_widest_vectors }: Ranks) -> Self {
        let cores = threads as f64;
        let neighbours = on_node as f64;
        let (network, latency) = if is_one_node { (5e9, 2e-6) } else { ((25e9 / neighbours).min(5e9), 4e-6) };
        let host_flops = if has_widest_vectors { 60e9 } else { 42e9 } * cores;
        let host_memory = (11e9 * cores).min(200e9 / neighbours);
        let gpu = Self {
            flops: 60e12,
            host_flops,
            memory: 1.5e12,
            host_memory,
            host_cache: (12e6 * cores).min(256e6 / neighbours),
            network,
            latency,
            round_trip: 40e-6,
            threads,
            stages: None,
            chase: None,
            verifies: None,
            requires_gpu: false,
        };
        if has_gpu { gpu } else { gpu.on_host() }
    }

    /// Whether the target is the host.
    pub(crate) fn is_on_host(&self) -> bool {
        self.round_trip == 0.0
    }

    /// The seconds that the target takes for a panel of QR, apart from its work. A GPU's were measured on an H200.
    pub(crate) fn panel_delay(&self) -> f64 {
        if self.is_on_host() { 0.0 } else { 1.5e-3 }
    }

    /// The same machine with the host as its target.
    pub(super) fn on_host(self) -> Self {
        Self { flops: self.host_flops, memory: self.host_memory, round_trip: 0.0, ..self }
    }
}
