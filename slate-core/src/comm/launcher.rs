//! Finds, loads and starts the MPI that belongs to a program's launcher.

use std::path::{Path, PathBuf};

use super::Comm;
use super::abi::Family;
use super::library::{attach, has_started_any, is_loaded};
use super::queries::{Threading, is_running};
use super::runtime::{finalize_on_success, initialize};
use crate::loader::load_first;
use crate::settings::variable;

const ADVICE: &str = "set SLATE_MPI to the file of the launcher's MPI library, which ldd shows for any of its programs";

/// The prefixes of the names of the programs that start ranks on a node, each with its MPI family.
const LAUNCHERS: [(&str, Family); 5] = [
    ("orte", Family::OpenMpi),
    ("prte", Family::OpenMpi),
    ("hydra_", Family::Mpich),
    ("mpiexec.hydra", Family::Mpich),
    ("pmi_proxy", Family::Mpich),
];

/// The environment variables in which launchers give a process its rank.
const RANK: [&str; 5] = ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PMI_ID", "PALS_RANKID"];

/// The environment variables in which some launchers give the number of ranks.
const SIZE: [&str; 2] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"];

/// Starts MPI in a program that links none, unless `SLATE_MPI` is `none`. Collective over the job.
///
/// # Errors
/// If no library can be loaded, or if the library does not belong to the launcher, so that each rank sees only itself.
pub fn start(level: Threading) -> Result<(), String> {
    if is_mpi_disabled() {
        return Ok(());
    }
    load()?;
    initialize(level);
    match fewest_launched_ranks() {
        ranks @ 2.. if Comm::world().size() == 1 => {
            Err(format!("the launcher started at least {ranks} ranks, but MPI sees only one; {ADVICE}"))
        }
        _ => Ok(()),
    }
}

/// Makes [`Comm::world`] cover the whole job. This starts MPI only if a launcher may have started several ranks, and
/// the program has not started MPI itself. Collective.
///
/// # Errors
/// As for [`start`].
pub fn join_job() -> Result<(), String> {
    if (attach().is_ok() && is_running()) || is_mpi_disabled() || !may_have_peers() {
        return Ok(());
    }
    if has_started_any() {
        return Err(attach().err().unwrap_or("MPI has been finalised".into()));
    }
    start(Threading::Serialized).map(|()| finalize_on_success())
}

fn is_mpi_disabled() -> bool {
    variable("SLATE_MPI").is_some_and(|file| file.eq_ignore_ascii_case("none"))
}

fn number(name: &str) -> Option<usize> {
    variable(name)?.parse().ok()
}

/// Returns this process's rank in the job, if a launcher has put it in the environment. This does not call MPI.
pub fn launched_rank() -> Option<usize> {
    RANK.into_iter().chain(["SLURM_PROCID"]).find_map(number)
}

/// Whether the job may have other ranks. If the launcher gives a rank but no size, only MPI can tell, so the answer is
/// yes.
fn may_have_peers() -> bool {
    let has_only_rank = SIZE.into_iter().find_map(number).is_none() && RANK.into_iter().find_map(number).is_some();
    // Slurm sets PMIx's rank in a step of one task too, such as an interactive shell.
    let is_lone_task = number("SLURM_STEP_NUM_TASKS") == Some(1) && number("PMIX_RANK") == Some(0);
    (has_only_rank && !is_lone_task) || fewest_launched_ranks() > 1
}

/// Returns a lower bound on the number of ranks in the job, from the launcher's environment variables.
fn fewest_launched_ranks() -> usize {
    SIZE.into_iter().find_map(number).unwrap_or_else(|| {
        let up_to_this = RANK.into_iter().find_map(number).map(|rank| rank + 1);
        let counts = ["MPI_LOCALNRANKS", "PALS_LOCAL_SIZE", "SLURM_STEP_NUM_TASKS"].map(number);
        counts.into_iter().chain([up_to_this]).flatten().max().unwrap_or(1)
    })
}

fn load() -> Result<(), String> {
    if !is_loaded() {
        let files = variable("SLATE_MPI").map_or_else(candidate_libraries, |file| vec![file.into()]);
        load_first(&files).map_err(|cause| format!("cannot load MPI: {cause}; {ADVICE}"))?;
    }
    let family = attach()?;
    // Cray's MPI aborts with this setting, unless the program has the transport for its GPUs.
    if let Some(root) =
        variable("CRAY_MPICH_ROOTDIR").filter(|_| variable("MPICH_GPU_SUPPORT_ENABLED").as_deref() == Some("1"))
        && let Err(cause) = load_first(&transports(Path::new(&root)))
        && family == Family::Mpich
    {
        return Err(format!(
            "MPICH_GPU_SUPPORT_ENABLED=1 needs Cray's GPU transport: {cause}; load the module of ROCm or CUDA"
        ));
    }
    Ok(())
}

/// Returns the paths of Cray's GPU transport libraries, the likelier first. Each loads only if its GPU vendor's runtime
/// is installed.
fn transports(root: &Path) -> Vec<PathBuf> {
    let vendors = if Path::new("/dev/kfd").exists() { ["hsa", "cuda"] } else { ["cuda", "hsa"] };
    vendors.map(|vendor| root.join(format!("gtl/lib/libmpi_gtl_{vendor}.so"))).into()
}

/// Returns the paths at which to look for the MPI library. They belong to the launcher that is an ancestor of this
/// process, or else to Cray's module, or else to the `mpiexec` on `PATH`.
fn candidate_libraries() -> Vec<PathBuf> {
    let above = ancestors().find(|program| family_of(program).is_some());
    if let Some(folder) = variable("CRAY_MPICH_DIR").filter(|_| above.is_none()) {
        let compilers = ["_gnu", "_cray", "_amd", "_nvidia", "_aocc", "_intel", ""];
        return compilers.map(|compiler| format!("{folder}/lib/libmpi{compiler}.so").into()).into();
    }
    let on_path =
        || std::env::split_paths(&std::env::var_os("PATH")?).find_map(|bin| bin.join("mpiexec").canonicalize().ok());
    let launcher = above.or_else(on_path);
    // The name of Open MPI 5's mpiexec does not reveal its family, and neither does the name of Intel's.
    let families =
        launcher.as_deref().and_then(family_of).map_or(vec![Family::OpenMpi, Family::Mpich], |family| vec![family]);
    let prefix = launcher.as_deref().and_then(|launcher| launcher.ancestors().nth(2));
    let beside =
        prefix.into_iter().flat_map(|prefix| ["lib", "lib64", "lib/release"].map(|folder| prefix.join(folder)));
    let names = Vec::from_iter(families.into_iter().flat_map(names));
    // A bare name leaves the search to the loader.
    beside.chain([PathBuf::new()]).flat_map(|folder| names.iter().map(move |name| folder.join(name))).collect()
}

fn names(family: Family) -> &'static [&'static str] {
    match family {
        Family::OpenMpi => &["libmpi.so.40"],
        // The last name is MVAPICH 4's.
        Family::Mpich => &["libmpi.so.12", "libmpich.so.12", "libmpi.so.0"],
    }
}

fn family_of(launcher: &Path) -> Option<Family> {
    let name = launcher.file_name()?.to_str()?;
    LAUNCHERS.into_iter().find(|(start, _)| name.starts_with(start)).map(|(_, family)| family)
}

/// Returns the executables of this process's parent, grandparent, and so on.
fn ancestors() -> impl Iterator<Item = PathBuf> {
    let parent = |process: &String| {
        let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        Some(status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().to_owned())
    };
    std::iter::successors(parent(&"self".into()), parent)
        .filter_map(|process| std::fs::read_link(format!("/proc/{process}/exe")).ok())
}
