//! Finds, loads and starts the MPI that belongs to a program's launcher.

use std::path::{Path, PathBuf};

use super::Comm;
use super::abi::Family;
use super::library::{attach, has_started_any, is_loaded};
use super::runtime::{Threading, finalize_on_success, initialize, is_running};
use crate::loader::load_first;
use crate::settings::variable;

const ADVICE: &str = "set SLATE_MPI to the file of the launcher's MPI library, which ldd shows for any of its programs";

/// The programs that start ranks on a node, by how their names begin.
const LAUNCHERS: [(&str, Family); 5] = [
    ("orte", Family::OpenMpi),
    ("prte", Family::OpenMpi),
    ("hydra_", Family::Mpich),
    ("mpiexec.hydra", Family::Mpich),
    ("pmi_proxy", Family::Mpich),
];

/// Starts MPI in a program that links none. Collective over the job.
///
/// # Errors
/// If no library loads, or it is not the launcher's, so that each rank is alone.
pub fn start(level: Threading) -> Result<(), String> {
    if variable("SLATE_MPI").as_deref() != Some("none") {
        load()?;
        initialize(level);
    }
    match launched_ranks() {
        ranks @ 2.. if Comm::world().size() == 1 => {
            Err(format!("the launcher started {ranks} ranks, but MPI sees only one; {ADVICE}"))
        }
        _ => Ok(()),
    }
}

/// Makes [`Comm::world`] the job's. MPI is started only if a launcher has started several ranks, and the program has not. Collective.
///
/// # Errors
/// As for [`start`].
pub fn join_job() -> Result<(), String> {
    if (attach().is_ok() && is_running()) || launched_ranks() < 2 {
        return Ok(());
    }
    if has_started_any() {
        return Err(attach().err().unwrap_or("MPI has been finalised".into()));
    }
    start(Threading::Serialized).map(|()| finalize_on_success())
}

fn launched_ranks() -> usize {
    let size = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"].into_iter().find_map(variable);
    size.and_then(|size| size.parse().ok()).unwrap_or(1)
}

fn load() -> Result<(), String> {
    if !is_loaded() {
        let files = variable("SLATE_MPI").map_or_else(usual_files, |file| vec![file.into()]);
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

/// Each loads only where its vendor's runtime is.
fn transports(root: &Path) -> Vec<PathBuf> {
    let vendors = if Path::new("/dev/kfd").exists() { ["hsa", "cuda"] } else { ["cuda", "hsa"] };
    vendors.map(|vendor| root.join(format!("gtl/lib/libmpi_gtl_{vendor}.so"))).into()
}

/// The library of the launcher above this process, else that of Cray's module, else that of the `mpiexec` on the path.
fn usual_files() -> Vec<PathBuf> {
    let above = ancestors().find(|program| family_of(program).is_some());
    if let Some(folder) = variable("CRAY_MPICH_DIR").filter(|_| above.is_none()) {
        let compilers = ["_gnu", "_cray", "_amd", "_nvidia", "_aocc", "_intel", ""];
        return compilers.map(|compiler| format!("{folder}/lib/libmpi{compiler}.so").into()).into();
    }
    let on_path =
        || std::env::split_paths(&std::env::var_os("PATH")?).find_map(|bin| bin.join("mpiexec").canonicalize().ok());
    let launcher = above.or_else(on_path);
    // Open MPI 5's mpiexec has no telling name, and neither has Intel's.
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
        Family::Mpich => &["libmpi.so.12", "libmpich.so.12"],
    }
}

fn family_of(launcher: &Path) -> Option<Family> {
    let name = launcher.file_name()?.to_str()?;
    LAUNCHERS.into_iter().find(|(start, _)| name.starts_with(start)).map(|(_, family)| family)
}

/// The programs of this process's parent, its parent, and so on.
fn ancestors() -> impl Iterator<Item = PathBuf> {
    let parent = |process: &String| {
        let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        Some(status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().to_owned())
    };
    std::iter::successors(parent(&"self".into()), parent)
        .filter_map(|process| std::fs::read_link(format!("/proc/{process}/exe")).ok())
}
