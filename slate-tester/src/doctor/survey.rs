//! Gathers the facts about a job. Each rank makes the choices that the library would make, and records a failure as a
//! fact.

use std::collections::BTreeSet;
use std::fs::{read_dir, read_to_string};

use slate::Context;
use slate_core::comm::{Arguments, Comm, library_version, processor_name, threading};
use slate_core::context::kernels;
use slate_core::context::{Parts, Speeds};
use slate_core::error::{ErrorKind, Result, error};
use slate_core::settings::{Reader, requires_gpu, variable};
use slate_core::tasks::{Cores, local_rank};
use slate_gpu::examine::{self, Examined, Lack};

use super::facts::{Facts, Gpu, GpuAwareMpi, GpuStatus, Path, Rank, Verdict};
use super::links::Endpoint;
use super::lists::ranges;
use super::watchdog::Watchdog;

const SYSTEM: &str = "/sys/devices/system";

/// Examines the job, and returns the same facts on all ranks. Collective.
pub fn examine(all: &Comm, watchdog: &Watchdog) -> Result<Facts> {
    watchdog.begin("starting its threads and the BLAS");
    // The context must not time the links, because they may be broken. They are tested separately below.
    let ctx = Parts { speeds: Speeds::Typical, ..Parts::default() }.assemble(&crate::world::grid(None)?)?;
    let node = all.node(local_rank().unwrap_or(all.rank()));
    watchdog.begin("opening its GPU");
    let gpu = Examined::new(&node);
    watchdog.begin("waiting for the other ranks to open their GPUs");
    let ranks = gather(all, &describe(&ctx, all, &node, &gpu))?;
    let gpu = gpu.ok().filter(|_| all.size() > 1 && ranks.iter().all(|rank| rank.gpu().is_some()));

    watchdog.begin("testing GPU-aware MPI, which SLATE_GPU_AWARE_MPI=0 skips");
    let is_asked_for = all.collect(&[u8::from(examine::wish(all) == Some(true))]).contains(&1);
    let verdict = match gpu.as_ref().map(|gpu| gpu.verdict(all, &node)) {
        None => Verdict::Untried,
        Some(examine::Verdict::Declined) => Verdict::Declined,
        Some(examine::Verdict::Refused(cause)) => Verdict::Refused(cause.to_string()),
        Some(examine::Verdict::Passed) => Verdict::Passed,
        Some(examine::Verdict::Damaged(cause)) => Verdict::Damaged(cause.to_string()),
        Some(examine::Verdict::Slower(cause)) => Verdict::Slower(cause.to_string()),
    };
    let paths: &[Path] = match verdict {
        Verdict::Untried => &[],
        Verdict::Declined | Verdict::Refused(_) => &[Path::Staged],
        // A path that corrupts data is still safe to measure, and the measurement shows which ranks are affected.
        Verdict::Passed | Verdict::Slower(_) | Verdict::Damaged(_) => &[Path::Staged, Path::Direct],
    };

    let mut facts = Facts { ranks, gpu_aware_mpi: GpuAwareMpi { is_asked_for, verdict }, links: Vec::new() };
    let nodes = Vec::from_iter(facts.nodes().iter().map(|node| node.iter().map(|rank| rank.rank).collect()));
    facts.links = Endpoint::new(all, Path::Host, None)?.measure(&nodes, watchdog);
    for &path in paths {
        facts.links.extend(Endpoint::new(all, path, gpu.as_ref().map(Examined::device))?.measure(&nodes, watchdog));
    }
    Ok(facts)
}

/// Returns the facts about this rank. Collective.
fn describe(ctx: &Context, all: &Comm, node: &Comm, gpu: &Result<Examined, Lack>) -> Rank {
    let cores = Cores::of_rank();
    let (blas, simd) = kernels(ctx);
    let listed = |file: String| read_to_string(format!("{SYSTEM}/{file}")).ok().map(|list| Cores::listed(&list));
    let first_sibling = |core| listed(format!("cpu/cpu{core}/topology/thread_siblings_list"))?.iter().next();
    let numa_nodes = read_dir(format!("{SYSTEM}/node")).into_iter().flatten().flatten();
    let numa = numa_nodes
        .filter_map(|entry| entry.file_name().to_str()?.strip_prefix("node")?.parse().ok())
        .filter(|numa| listed(format!("node/node{numa}/cpulist")).is_some_and(|members| members.meets(&cores)));
    Rank {
        rank: all.rank(),
        host: processor_name(),
        node: node.collect(&[all.rank()]).into_iter().min().unwrap_or(0),
        cores: ranges(cores.iter()),
        physical_cores: BTreeSet::from_iter(cores.iter().map(|core| first_sibling(core).unwrap_or(core))).len(),
        cores_of_node: listed("cpu/online".into()).unwrap_or(cores).count(),
        numa: ranges(BTreeSet::from_iter(numa)),
        threads: ctx.threads(),
        mpi: library_name(&library_version()),
        thread_level: format!("MPI_THREAD_{:?}", threading()).to_uppercase(),
        blas: blas.unwrap_or_else(|| "embedded (our own gemm)".into()),
        simd: simd.into(),
        gpu: match gpu {
            Ok(gpu) => GpuStatus::Usable(describe_gpu(gpu)),
            Err(Lack::Unusable(cause)) => GpuStatus::Unusable(cause.clone()),
            Err(Lack::Absent(cause)) => GpuStatus::Absent(cause.clone()),
        },
        gpu_asked_by: gpu_asked_by(Reader { warns: all.rank() == 0 }).map(Into::into),
    }
}

fn gpu_asked_by(reader: Reader) -> Option<&'static str> {
    let wants_devices = variable("SLATE_SCALAPACK_TARGET").is_some_and(|target| target.eq_ignore_ascii_case("Devices"));
    requires_gpu(reader).then_some("SLATE_REQUIRE_GPU=1").or(wants_devices.then_some("SLATE_SCALAPACK_TARGET=Devices"))
}

fn describe_gpu(gpu: &Examined) -> Gpu {
    let visible = Vec::from_iter(gpu.visible.iter().map(|id| format!("{id:032x}")));
    Gpu {
        id: visible[gpu.ordinal].clone(),
        visible,
        model: gpu.model.clone(),
        bus: gpu.bus.clone(),
        numa: gpu.numa,
        is_near: gpu.is_near,
        driver: gpu.driver.clone(),
        libraries: gpu.libraries.clone(),
    }
}

/// Extracts the name and version from the start of MPI's version string. The rest may be a page of build options.
fn library_name(version: &str) -> String {
    Vec::from_iter(version.split([',', '\n', '\0']).next().unwrap_or_default().split_whitespace()).join(" ")
}

/// All-gathers the ranks' descriptions. Collective.
fn gather(all: &Comm, own: &Rank) -> Result<Vec<Rank>> {
    let own = serde_json::to_vec(own).expect("a rank is plain data");
    let bytes = all.collect_each(&own).concat();

    let ranks = serde_json::Deserializer::from_slice(&bytes).into_iter().collect::<Result<_, _>>();
    let damaged =
        error(ErrorKind::Unavailable, "the ranks' descriptions arrived damaged; tell the machine's administrators");
    // All ranks must have received the same descriptions, or they would follow different schedules of messages.
    let arguments = Arguments::of("doctor").with("what MPI delivered", &bytes);
    all.agree(&arguments, ranks.map_err(|_| damaged.clone())).or(Err(damaged))
}
