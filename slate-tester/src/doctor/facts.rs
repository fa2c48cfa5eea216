//! The facts that are gathered about a job, before they are checked for problems. The field names are the keys of the
//! JSON report.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use slate_core::tasks::Cores;

#[derive(Serialize, Deserialize)]
pub struct Facts {
    pub ranks: Vec<Rank>,
    pub gpu_aware_mpi: GpuAwareMpi,
    pub links: Vec<Link>,
}

/// The facts about one rank. Lists of numbers use the Linux kernel's format, such as `0-3,8`. As in the kernel, each
/// hardware thread counts as a core.
#[derive(Serialize, Deserialize)]
pub struct Rank {
    pub rank: usize,
    pub host: String,
    /// Identifies the node by the lowest rank that shares memory with this one. Different nodes may have the same host
    /// name.
    pub node: usize,
    pub cores: String,
    pub physical_cores: usize,
    pub cores_of_node: usize,
    pub numa: String,
    pub threads: usize,
    pub mpi: String,
    pub thread_level: String,
    pub blas: String,
    pub simd: String,
    pub gpu: GpuStatus,
    /// The environment setting that makes this rank ask for a GPU, if any. A saved report may omit this field.
    #[serde(default)]
    pub gpu_asked_by: Option<String>,
}

/// A rank's GPU, or the reason why the rank has no usable one.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GpuStatus {
    Usable(Gpu),
    Unusable(String),
    Absent(String),
}

#[derive(Serialize, Deserialize)]
pub struct Gpu {
    /// An identifier that is the same on all ranks of a node, whichever GPUs each rank can see.
    pub id: String,
    pub visible: Vec<String>,
    pub model: String,
    pub bus: String,
    pub numa: Option<usize>,
    pub is_near: Option<bool>,
    pub driver: String,
    pub libraries: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct GpuAwareMpi {
    pub is_asked_for: bool,
    pub verdict: Verdict,
}

/// The outcome of the test of GPU-aware MPI.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// The test did not run, because there is only one rank or some ranks have no GPU.
    Untried,
    Declined,
    Passed,
    Refused(String),
    Damaged(String),
    Slower(String),
}

/// The route that a message takes.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Path {
    /// From one host's memory to another's.
    Host,
    /// Between GPUs, staged through pinned host memory.
    Staged,
    /// Between GPUs, with device addresses passed to MPI (GPU-aware MPI).
    Direct,
}

/// Whether a message stays within a node.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    WithinNode,
    BetweenNodes,
}

/// The measurements of one path, either within nodes or between nodes. The latency and bandwidth are one-way figures,
/// and are medians over the pairs of ranks that were tested.
#[derive(Serialize, Deserialize)]
pub struct Link {
    pub path: Path,
    pub is_between_nodes: bool,
    pub pairs: usize,
    pub microseconds: f64,
    pub gigabytes_per_second: f64,
    pub slowest_pair: [usize; 2],
    pub slowest_gigabytes_per_second: f64,
    /// The sending and receiving rank of each pair in which a payload arrived corrupted.
    pub damaged: Vec<[usize; 2]>,
}

impl Facts {
    /// Returns the ranks, grouped by node.
    pub fn nodes(&self) -> Vec<Vec<&Rank>> {
        let mut nodes = BTreeMap::<_, Vec<_>>::new();
        self.ranks.iter().for_each(|rank| nodes.entry(rank.node).or_default().push(rank));
        nodes.into_values().collect()
    }
}

impl Rank {
    pub fn cores(&self) -> Cores {
        Cores::listed(&self.cores)
    }

    pub fn gpu(&self) -> Option<&Gpu> {
        if let GpuStatus::Usable(gpu) = &self.gpu { Some(gpu) } else { None }
    }
}

/// Formats a rank like "rank 3 on node17".
impl std::fmt::Display for Rank {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "rank {} on {}", self.rank, self.host)
    }
}

impl Path {
    /// Returns a description such as "staged messages between nodes".
    pub fn describe(self, reach: Reach) -> String {
        let path = match self {
            Self::Host => "host",
            Self::Staged => "staged",
            Self::Direct => "direct",
        };
        let reach = match reach {
            Reach::WithinNode => "within a node",
            Reach::BetweenNodes => "between nodes",
        };
        format!("{path} messages {reach}")
    }
}

impl Link {
    pub fn describe(&self) -> String {
        self.path.describe(if self.is_between_nodes { Reach::BetweenNodes } else { Reach::WithinNode })
    }
}
