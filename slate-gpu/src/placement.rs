//! Chooses a GPU for each rank. GPUs are identified by their UUIDs, since each rank may number them differently.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use slate_core::comm::{Arguments, Comm, processor_name};
use slate_core::error::{ErrorKind, error};
use slate_core::settings::warn_once;
use slate_core::tasks::{Cores, launched_here, local_rank};
use slate_core::tuning::gpu::MAX_RANKS_PER_GPU;

use crate::gpu::Gpu;
use crate::vendor::{Api, Visible};

/// A GPU as one rank sees it.
#[derive(Clone, Copy, Debug)]
struct Candidate {
    uuid: u128,
    /// Whether the GPU is attached to any of the rank's cores.
    is_near: bool,
    /// Whether the rank may take this GPU.
    is_allowed: bool,
    /// Whether the rank's program already uses this GPU.
    is_in_use: bool,
}

/// A poor use of a node's GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waste {
    /// The most loaded GPU has too many ranks. The value is its number of ranks.
    Crowded(usize),
    /// Some GPUs have no rank. The values are the number of idle GPUs and the number of visible GPUs.
    Idle(usize, usize),
}

impl Waste {
    /// Returns the waste on a node, if any, given the number of ranks on each visible GPU. Crowding is reported in
    /// preference to idle GPUs.
    pub fn of(loads: &[usize]) -> Option<Self> {
        let most = loads.iter().copied().max()?;
        let idle = loads.iter().filter(|&&load| load == 0).count();
        if most > MAX_RANKS_PER_GPU {
            Some(Self::Crowded(most))
        } else {
            (idle > 0).then_some(Self::Idle(idle, loads.len()))
        }
    }

    /// Returns advice on how to avoid this waste.
    pub fn fix(self) -> &'static str {
        match self {
            Self::Crowded(_) => "start one rank for each GPU, and give each more threads",
            Self::Idle(..) => "start one rank for each GPU",
        }
    }
}

/// The text is meant to follow the node's name in a sentence.
impl std::fmt::Display for Waste {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Crowded(most) => write!(f, "has {most} ranks on one GPU"),
            Self::Idle(idle, gpus) => write!(f, "has {idle} of its {gpus} visible GPUs idle"),
        }
    }
}

/// Returns the ordinal of this rank's GPU, and prints one warning if GPUs are wasted. Collective over `all`. `node`
/// holds the ranks of `all` that are on this node.
pub fn choose(api: &Api, all: &Comm, node: &Comm) -> usize {
    let (ordinal, waste) = place(api, node);
    let finding = waste.map(|waste| {
        let host = processor_name();
        error(ErrorKind::Unavailable, format!("{host} {waste}; {}", waste.fix()))
    });
    if let Err(finding) = all.agree(&Arguments::of("GPU placement"), finding.map_or(Ok(()), Err))
        && all.rank() == 0
    {
        warn_once(&finding.to_string());
    }
    ordinal
}

/// Returns the ordinal of this rank's GPU, and any waste on the node. Collective over `node`.
pub fn place(api: &Api, node: &Comm) -> (usize, Option<Waste>) {
    // A grid that has only some of the node's ranks cannot communicate with the others. In that case the launcher's
    // local rank number decides, and the other ranks follow the same rule. A rank that has already opened a GPU keeps
    // it.
    let launched = launched_here().unwrap_or(0).max(node.size());
    let numbered =
        local_rank().filter(|_| launched > node.size()).map(|rank| rank * api.gpus.len() / launched % api.gpus.len());
    let held = Gpu::opened().and_then(|held| api.gpus.iter().position(|gpu| gpu.device == held.identity.device));
    let fixed = held.or(numbered);
    // GPU 0 is every rank's current device by default. A rank that is alone on its node in this grid cannot tell
    // whether the node's other ranks have GPU 0 too, so it does not treat GPU 0 as the program's choice.
    let programs = api.dialect.current_device().and_then(|device| api.gpus.iter().position(|gpu| gpu.device == device));
    let in_use = held.or(programs.filter(|&ordinal| ordinal > 0 || node.size() > 1 || launched == 1));
    let cores = Cores::of_rank();
    let candidate = |(ordinal, gpu): (usize, &Visible)| Candidate {
        uuid: distinct_uuid(gpu, &api.gpus[..ordinal]),
        is_near: is_near(gpu, &cores) == Some(true),
        is_allowed: fixed.is_none_or(|fixed| fixed == ordinal),
        is_in_use: in_use == Some(ordinal),
    };
    let ranks = exchange(node, api.gpus.iter().enumerate().map(candidate).collect());
    let choices = choices_of_program(&ranks).unwrap_or_else(|| assign(&ranks));
    (choices[node.rank()], finding(&ranks, &choices, launched))
}

/// Returns an identifier that is unique to `gpu`. Some of AMD's cards share a UUID, and so do the partitions of one
/// card. They are told apart by their PCI addresses, or else by their order. `earlier` lists the GPUs with lower
/// ordinals.
pub fn distinct_uuid(gpu: &Visible, earlier: &[Visible]) -> u128 {
    let mut hasher = DefaultHasher::new();
    (&gpu.bus, earlier.iter().filter(|other| (other.uuid, &other.bus) == (gpu.uuid, &gpu.bus)).count())
        .hash(&mut hasher);
    u128::from_be_bytes(gpu.uuid) ^ u128::from(hasher.finish())
}

/// Returns whether a GPU is attached to any of these cores, or `None` if the operating system does not report that.
pub fn is_near(gpu: &Visible, cores: &Cores) -> Option<bool> {
    gpu.attribute("local_cpulist").map(|list| Cores::listed(&list).meets(cores))
}

/// All-gathers the candidate GPUs of every rank on the node. Collective.
fn exchange(node: &Comm, own: Vec<Candidate>) -> Vec<Vec<Candidate>> {
    let words: Vec<[u64; 5]> = own
        .iter()
        .map(|gpu| {
            [(gpu.uuid >> 64) as u64, gpu.uuid as u64, gpu.is_near.into(), gpu.is_allowed.into(), gpu.is_in_use.into()]
        })
        .collect();
    let decode = |&[high, low, near, open, in_use]: &[u64; 5]| Candidate {
        uuid: u128::from(high) << 64 | u128::from(low),
        is_near: near == 1,
        is_allowed: open == 1,
        is_in_use: in_use == 1,
    };
    node.collect_each(words.as_flattened())
        .iter()
        .map(|words| words.as_chunks().0.iter().map(decode).collect())
        .collect()
}

/// Returns the ordinal of the GPU that each rank's program already uses, provided that every rank uses one and no two
/// ranks share one. These GPUs are preferred because the program's memory and contexts are on them.
fn choices_of_program(ranks: &[Vec<Candidate>]) -> Option<Vec<usize>> {
    let choices: Vec<usize> =
        ranks.iter().map(|gpus| gpus.iter().position(|gpu| gpu.is_in_use)).collect::<Option<_>>()?;
    let distinct: BTreeSet<u128> = ranks.iter().zip(&choices).map(|(gpus, &choice)| gpus[choice].uuid).collect();
    (distinct.len() == ranks.len()).then_some(choices)
}

/// Returns the ordinal of a GPU for each rank. An even load matters more than affinity. In a first pass, ranks take
/// GPUs that are near their cores, until those GPUs have an even share. The remaining ranks then take the least loaded
/// GPUs. In each pass, the ranks with the fewest options choose first.
fn assign(ranks: &[Vec<Candidate>]) -> Vec<usize> {
    let mut loads: BTreeMap<u128, usize> = ranks.iter().flatten().map(|gpu| (gpu.uuid, 0)).collect();
    let share = (ranks.len() / loads.len()).max(1);
    let mut choices = vec![None; ranks.len()];
    let count = |rank: usize, counts: fn(&Candidate) -> bool| ranks[rank].iter().filter(|gpu| counts(gpu)).count();
    let mut order: Vec<usize> = (0..ranks.len()).collect();
    order.sort_by_key(|&rank| (count(rank, |gpu| gpu.is_allowed), count(rank, |gpu| gpu.is_near)));

    for near_only in [true, false] {
        for &rank in &order {
            let gpus = &ranks[rank];
            let has_choice = count(rank, |gpu| gpu.is_allowed) > 1;
            let suits = |gpu: &Candidate| {
                gpu.is_allowed && (!near_only || !has_choice || (gpu.is_near && loads[&gpu.uuid] < share))
            };
            let best =
                (0..gpus.len()).filter(|&i| suits(&gpus[i])).min_by_key(|&i| (loads[&gpus[i].uuid], !gpus[i].is_near));
            if let (None, Some(best)) = (choices[rank], best) {
                choices[rank] = Some(best);
                *loads.entry(gpus[best].uuid).or_default() += 1;
            }
        }
    }
    choices.into_iter().map(|choice| choice.expect("a rank may take some GPU")).collect()
}

/// Returns any waste on a node where the job has `launched` ranks. Only the choices of `ranks` are known.
fn finding(ranks: &[Vec<Candidate>], choices: &[usize], launched: usize) -> Option<Waste> {
    let mut loads: BTreeMap<u128, usize> = ranks.iter().flatten().map(|gpu| (gpu.uuid, 0)).collect();
    ranks.iter().zip(choices).for_each(|(gpus, &choice)| *loads.entry(gpus[choice].uuid).or_default() += 1);
    let mut loads = Vec::from_iter(loads.into_values());
    // Assume the best case, in which the unknown ranks take the least loaded GPUs. If the known ranks see only one GPU
    // each, the unknown ranks may see other GPUs, so they are not counted as crowding these.
    for _ in ranks.len()..launched {
        let least = loads.iter_mut().min().expect("a rank sees some GPU");
        *least += usize::from(*least == 0 || ranks[0].len() > 1);
    }
    Waste::of(&loads)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the candidates of a rank that sees the GPUs in `visible`, and is near the GPUs in `near`.
    fn rank(visible: &[u128], near: &[u128]) -> Vec<Candidate> {
        visible
            .iter()
            .map(|&uuid| Candidate { uuid, is_near: near.contains(&uuid), is_allowed: true, is_in_use: false })
            .collect()
    }

    fn taken(ranks: &[Vec<Candidate>]) -> Vec<u128> {
        ranks.iter().zip(assign(ranks)).map(|(gpus, choice)| gpus[choice].uuid).collect()
    }

    #[test]
    fn ranks_take_near_gpus_unless_that_would_leave_others_idle() {
        let all = [10, 11, 12, 13];
        assert_eq!(taken(&all.map(|gpu| rank(&all, &[23 - gpu]))), [13, 12, 11, 10], "numbered against the sockets");
        assert_eq!(
            taken(&[0, 2, 0, 2].map(|first| rank(&all, &all[first..first + 2]))),
            [10, 12, 11, 13],
            "ranks alternate between sockets"
        );
        assert_eq!(taken(&vec![rank(&all, &[12, 13]); 4]), [12, 13, 10, 11], "all ranks on one socket");
        assert_eq!(taken(&vec![rank(&all, &[]); 6]), [10, 11, 12, 13, 10, 11], "no topology");
    }

    #[test]
    fn gpus_are_told_apart_by_uuid_whatever_each_rank_sees() {
        assert_eq!(taken(&[rank(&[10, 11], &[]), rank(&[11, 10], &[])]), [10, 11]);
        assert_eq!(taken(&[rank(&[10, 11], &[10]), rank(&[10], &[])]), [11, 10]);
    }

    #[test]
    fn gpus_that_share_a_uuid_are_still_distinct() {
        let gpus = ["03:00.0", "03:00.0", "04:00.0"].map(|bus| Visible {
            device: 0,
            uuid: [7; 16],
            model: String::new(),
            bus: bus.into(),
        });
        let [first, second, third] = [0, 1, 2].map(|i| distinct_uuid(&gpus[i], &gpus[..i]));
        assert!(first != second && first != third && second != third);
        assert_eq!(third, distinct_uuid(&gpus[2], &[]), "as a rank that sees no other knows it");
    }

    #[test]
    fn crowded_and_idle_gpus_are_reported() {
        let found = |ranks: &[Vec<Candidate>], launched: usize| {
            finding(ranks, &assign(ranks), launched).map_or_else(String::new, |waste| waste.to_string())
        };
        let eight = rank(&Vec::from_iter(0..8), &[]);
        assert!(found(&vec![eight.clone(); 64], 64).contains("8 ranks on one GPU"));
        assert!(found(&vec![eight.clone(); 2], 64).contains("8 ranks on one GPU"));
        assert!(found(&vec![eight.clone(); 2], 2).contains("6 of its 8"));
        assert_eq!(found(&vec![eight; 2], 8), "", "the rest of the job has the others");
        assert_eq!(found(&[rank(&[3], &[])], 8), "", "each rank sees its own");
    }
}
