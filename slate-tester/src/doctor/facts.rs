//! What is known of a job, before any judgement. The names are those of the JSON report.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use slate_core::tasks::Cores;

#[derive(Serialize, Deserialize)]
pub struct Facts {
    pub ranks: Vec<Rank>,
    pub gpu_aware_mpi: GpuAwareMpi,
    pub links: Vec<Link>,
}

/// Lists of numbers have the kernel's form, such as `0-3,8`. As there, each hardware thread counts as a core.
#[derive(Serialize, Deserialize)]
pub struct Rank {
    pub rank: usize,
    pub host: String,
    /// The first rank that shares its memory. Host names need not differ between nodes.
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
    pub gpu: Slot,
    /// The setting by which it asks for a GPU, if any. A saved report need not have it.
    #[serde(default)]
    pub gpu_asked_by: Option<String>,
}

/// A rank's GPU, or why it has none.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Slot {
    Usable(Gpu),
    Unusable(String),
    Absent(String),
}

#[derive(Serialize, Deserialize)]
pub struct Gpu {
    /// The same on all ranks of a node, whatever each sees.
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

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// There is one rank, or some have no GPU.
    Untried,
    Declined,
    Passed,
    Refused(String),
    Damaged(String),
    Slower(String),
}

/// The way that a message takes.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Path {
    /// From one host's memory to another's.
    Host,
    /// Between GPUs, through pinned memory.
    Staged,
    /// Between GPUs, whose addresses MPI is given.
    Direct,
}

/// How far a message goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    WithinNode,
    BetweenNodes,
}

/// The pairs of ranks that have tried one path, within or between nodes. Figures are medians, for one direction.
#[derive(Serialize, Deserialize)]
pub struct Link {
    pub path: Path,
    pub is_between_nodes: bool,
    pub pairs: usize,
    pub microseconds: f64,
    pub gigabytes_per_second: f64,
    pub slowest_pair: [usize; 2],
    pub slowest_gigabytes_per_second: f64,
    /// The sender and receiver wherever a payload arrived damaged.
    pub damaged: Vec<[usize; 2]>,
}

impl Facts {
    /// The ranks of each node.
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
        if let Slot::Usable(gpu) = &self.gpu { Some(gpu) } else { None }
    }
}

/// "rank 3 on node17".
impl std::fmt::Display for Rank {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "rank {} on {}", self.rank, self.host)
    }
}

impl Path {
    /// "staged messages between nodes".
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
