//! Finds what is wrong with a job, and how to fix it. Each kind of problem is reported once, with its first example,
//! however many ranks have it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use slate_gpu::examine::Waste;

use super::facts::{Facts, GpuStatus, Path, Rank, Verdict};
use super::lists::{counted, grouped};

const BIND: &str = "give each rank cores of its own, one for each thread: srun --cpus-per-task=T --cpu-bind=cores, \
                    or mpirun --map-by slot:PE=T";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    /// The job will fail, give wrong results, run many times slower, or not do what it was asked to.
    Fault,
    /// The job may run somewhat slower than it could.
    Warning,
}
use Severity::{Fault, Warning};

#[derive(Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub kind: &'static str,
    pub what: String,
    pub fix: String,
    /// The ranks that have the problem. The set is empty if the problem concerns the whole job.
    pub ranks: BTreeSet<usize>,
}

impl Finding {
    fn new(severity: Severity, kind: &'static str, what: String, fix: &str) -> Self {
        Self { severity, kind, what, fix: fix.into(), ranks: BTreeSet::new() }
    }

    /// Makes a finding from one of the library's messages, in which the fix follows a semicolon.
    fn quoting(severity: Severity, kind: &'static str, message: &str) -> Self {
        let (what, fix) = message.split_once("; ").unwrap_or((message, "set SLATE_GPU_AWARE_MPI=0"));
        Self::new(severity, kind, what.into(), fix)
    }

    fn on(self, ranks: impl IntoIterator<Item = usize>) -> Self {
        Self { ranks: ranks.into_iter().collect(), ..self }
    }
}

/// Returns all findings about a job, with faults before warnings.
pub fn of(facts: &Facts) -> Vec<Finding> {
    let has_gpus = facts.ranks.iter().any(|rank| rank.gpu().is_some());
    let mut each = Vec::from_iter(damaged_payloads(facts).chain(gpu_aware_mpi(facts)));
    each.extend(facts.ranks.iter().filter_map(|rank| own_gpu(rank).or_else(|| missing_gpu(rank, has_gpus))));
    for node in facts.nodes() {
        each.extend(wasted_gpus(&node));
        let demand = demand(&node);
        each.extend(node.iter().flat_map(|rank| [shared_cores(rank, &demand), confined(rank, &demand)]).flatten());
    }

    let merge = |mut first: Finding, next: Finding| {
        first.ranks.extend(next.ranks);
        first
    };
    let kinds = grouped(each, |finding| (finding.severity, finding.kind, finding.fix.clone()));
    let mut findings = Vec::from_iter(kinds.into_iter().filter_map(|(_, alike)| alike.into_iter().reduce(merge)));
    findings.sort_by_key(|finding| finding.severity);
    findings
}

/// The load on one core.
#[derive(Clone, Copy, Default)]
struct Load {
    /// The number of ranks that may run on the core.
    ranks: usize,
    /// The number of threads on the core, if each rank spreads its threads evenly over its cores.
    threads: f64,
}

/// The load of each core that a node's ranks may use.
type Demand = BTreeMap<usize, Load>;

fn demand(node: &[&Rank]) -> Demand {
    let mut demand = Demand::new();
    for rank in node {
        let cores = rank.cores();
        for core in cores.iter() {
            let load = demand.entry(core).or_default();
            load.ranks += 1;
            load.threads += rank.threads as f64 / cores.count() as f64;
        }
    }
    demand
}

fn shared_cores(rank: &Rank, demand: &Demand) -> Option<Finding> {
    let own = Vec::from_iter(rank.cores().iter().map(|core| demand[&core]));
    let others = own.iter().map(|load| load.ranks - 1).max().filter(|&others| others > 0)?;
    let load = own.iter().map(|load| load.threads).sum::<f64>() / own.len() as f64;
    let what = format!("{rank} shares its {} with {}", counted(own.len(), "core"), counted(others, "other rank"));
    let finding = if load > 1.0 + 1e-9 {
        let fix = format!("start fewer ranks or threads, and {BIND}");
        Finding::new(Fault, "shared-cores", format!("{what}, at {load:.2} threads a core"), &fix)
    } else {
        Finding::new(Warning, "shared-cores", format!("{what}, so its threads may move away from their memory"), BIND)
    };
    Some(finding.on([rank.rank]))
}

fn confined(rank: &Rank, demand: &Demand) -> Option<Finding> {
    let cores = rank.cores().count();
    let used = demand.len();
    let finding = if rank.threads > cores {
        let what = format!("{rank} has {} threads confined to {}", rank.threads, counted(cores, "core"));
        Finding::new(Fault, "confined-threads", what, &format!("lower SLATE_NUM_THREADS or OMP_NUM_THREADS, or {BIND}"))
    } else if rank.physical_cores == 1 && 2 * used <= rank.cores_of_node {
        let what =
            format!("{rank} is confined to one core, and the job uses {used} of the node's {}", rank.cores_of_node);
        Finding::new(Warning, "confined-threads", what, &format!("if the rest are the job's too, {BIND}"))
    } else {
        return None;
    };
    Some(finding.on([rank.rank]))
}

fn wasted_gpus(node: &[&Rank]) -> Option<Finding> {
    let gpus = node.iter().map(|rank| rank.gpu()).collect::<Option<Vec<_>>>()?;
    let mut loads: BTreeMap<_, usize> = gpus.iter().flat_map(|gpu| &gpu.visible).map(|id| (id, 0)).collect();
    gpus.iter().for_each(|gpu| *loads.entry(&gpu.id).or_default() += 1);
    let waste = Waste::of(&Vec::from_iter(loads.into_values()))?;
    let what = format!("{} {waste}", node[0].host);
    let finding = match waste {
        Waste::Crowded(_) => Finding::new(Fault, "crowded-gpu", what, waste.fix()),
        _ => Finding::new(Warning, "idle-gpus", what, waste.fix()),
    };
    Some(finding.on(node.iter().map(|rank| rank.rank)))
}

fn own_gpu(rank: &Rank) -> Option<Finding> {
    let finding = match &rank.gpu {
        GpuStatus::Unusable(cause) => {
            let fix =
                "load the CUDA or ROCm that suits the driver, and see that nvidia-smi or rocm-smi shows the GPU free";
            Finding::new(Fault, "unusable-gpu", format!("{rank} cannot use its GPU: {cause}"), fix)
        }
        GpuStatus::Usable(gpu) if gpu.is_near == Some(false) => {
            let place = gpu.numa.map_or_else(|| "other cores".into(), |numa| format!("NUMA node {numa}"));
            let what = format!("{rank} runs on NUMA node {}, far from its GPU {} at {place}", rank.numa, gpu.bus);
            let fix = "spread the ranks over the NUMA nodes that have GPUs, and let each see all GPUs: \
                       srun --distribution=block:cyclic --gpu-bind=none, or mpirun --map-by numa:PE=T";
            Finding::new(Warning, "far-gpu", what, fix)
        }
        _ => return None,
    };
    Some(finding.on([rank.rank]))
}

/// Reports a rank without a GPU, but only if the rank asks for one or other ranks have one (`has_gpus`).
fn missing_gpu(rank: &Rank, has_gpus: bool) -> Option<Finding> {
    let GpuStatus::Absent(cause) = &rank.gpu else { return None };
    let what = match &rank.gpu_asked_by {
        _ if has_gpus => format!("{rank} has no GPU, so no rank can use one: {cause}"),
        Some(setting) => format!("{setting} is set, but {rank} has no GPU: {cause}"),
        None => return None,
    };
    let fix = "ask for GPUs on every node, and let each rank see them: srun --gpus-per-node=N --gpu-bind=none";
    Some(Finding::new(Fault, "missing-gpu", what, fix).on([rank.rank]))
}

fn gpu_aware_mpi(facts: &Facts) -> Option<Finding> {
    const KIND: &str = "gpu-aware-mpi";
    let is_asked_for = facts.gpu_aware_mpi.is_asked_for;
    match &facts.gpu_aware_mpi.verdict {
        Verdict::Damaged(cause) => Some(Finding::quoting(Fault, KIND, cause)),
        Verdict::Refused(cause) if is_asked_for => {
            Some(Finding::quoting(Fault, KIND, &format!("GPU-aware MPI is asked for, but {cause}")))
        }
        Verdict::Refused(cause) | Verdict::Slower(cause) => Some(Finding::quoting(Warning, KIND, cause)),
        Verdict::Untried if is_asked_for && facts.ranks.iter().all(|rank| matches!(rank.gpu, GpuStatus::Absent(_))) => {
            let message =
                "GPU-aware MPI is asked for, but no rank has a GPU; ask for GPUs, or unset SLATE_GPU_AWARE_MPI";
            Some(Finding::quoting(Fault, KIND, message))
        }
        _ => None,
    }
}

fn damaged_payloads(facts: &Facts) -> impl Iterator<Item = Finding> {
    let name = |rank: usize| facts.ranks.get(rank).map_or_else(|| format!("rank {rank}"), Rank::to_string);
    facts.links.iter().filter_map(move |link| {
        let [from, to] = link.damaged.first()?.map(name);
        let what = format!("{} arrived damaged, from {from} to {to}", link.describe());
        let fix = match link.path {
            Path::Direct => "set SLATE_GPU_AWARE_MPI=0, and tell the machine's administrators",
            _ => "trust no result from these nodes, and tell the machine's administrators",
        };
        Some(Finding::new(Fault, "damaged-payload", what, fix).on(link.damaged.concat()))
    })
}
