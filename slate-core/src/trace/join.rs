//! How the ranks of a grid start to trace: they agree on the file and the time.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::clock::{Clock, loaded};
use super::file::{EMPTY, TraceFile};
use super::timeline::Timeline;
use super::{IS_ON, timeline};
use crate::comm::{Arguments, Comm, rank_in_job, whereabouts};
use crate::error::{ErrorKind, error};
use crate::settings::{Reader, variable, warn_once};

/// Perfetto loads this much in seconds.
const USUAL_MIB: usize = 200;

static REQUESTED: OnceLock<PathBuf> = OnceLock::new();

/// Whether a grid of this process has tried the file in vain, and has said so.
static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// Traces this process from its next context on, to `path` unless `SLATE_TRACE` names another.
pub fn request(path: impl Into<PathBuf>) {
    REQUESTED.get_or_init(|| path.into());
}

fn wanted_path() -> Option<PathBuf> {
    variable("SLATE_TRACE").map(PathBuf::from).or_else(|| REQUESTED.get().cloned())
}

/// Whether this rank asks for a trace. If any of a grid does, all [`join`].
pub(crate) fn is_wanted() -> bool {
    wanted_path().is_some()
}

/// Results leave a GPU after their routine has ended.
extern "C" fn save_at_exit() {
    super::save();
}

/// Starts the timeline of each rank that has none. Collective.
pub(crate) fn join(all: &Comm) {
    let known = timeline().as_ref().map(|timeline| (timeline.path.clone(), timeline.clock));
    let states = all.collect(&[[HAS_FAILED.load(Relaxed), known.is_some(), is_wanted()].map(u8::from)].concat());
    let with = |state: usize| (0..all.size()).find(|rank| states[3 * rank + state] == 1);
    let newcomers: Vec<usize> = (0..all.size()).filter(|rank| states[3 * rank + 1] == 0).collect();
    HAS_FAILED.store(with(0).is_some(), Relaxed);
    // A rank that is traced already has the time that counts.
    let (None, Some(leader), false) = (with(0), with(1).or(with(2)), newcomers.is_empty()) else { return };
    let (leads, is_new) = (all.rank() == leader, known.is_none());

    let (path, mut clock) = known.unwrap_or_else(|| {
        let path = wanted_path().unwrap_or_default();
        (std::path::absolute(&path).unwrap_or(path), Clock::of_system())
    });
    let mut path = path.into_os_string().into_vec();
    all.broadcast_vec(&mut path, leader);
    let path = PathBuf::from(OsString::from_vec(path));
    if leads {
        newcomers.iter().filter(|&&rank| rank != leader).for_each(|&rank| clock.tell(all, rank));
    } else if is_new {
        clock = clock.aligned_with(all, leader);
    }

    let first = leads.then(|| TraceFile::claim(&path, clock.at(loaded()), clock.now()));
    let mib = Reader { loud: leads }.count("SLATE_TRACE_MIB", 1).unwrap_or(USUAL_MIB).min(1 << 20);
    let mut shared = [first.iter().flatten().next().map_or(clock.now(), |&(_, began)| began), mib as i64];
    all.broadcast(&mut shared, leader).wait();
    let [began, mib] = shared;
    let claimed = first.unwrap_or_else(|| TraceFile::claim(&path, began, began));
    let claimed = claimed.map_err(|cause| error(ErrorKind::Unavailable, format!("cannot write {path:?}: {cause}")));

    match all.agree(&Arguments::of("SLATE_TRACE"), claimed) {
        Ok((file, began)) if is_new => {
            let (rank, ranks) = rank_in_job();
            let room = (((mib as usize) << 20) - EMPTY) / ranks;
            *timeline() = Some(Timeline::new((path, file), (clock, began), (rank, &whereabouts()), room, leads));
            IS_ON.store(true, Relaxed);
            // SAFETY: a plain function, which calls no MPI.
            unsafe { libc::atexit(save_at_exit) };
        }
        Ok(_) => {}
        Err(failure) => {
            HAS_FAILED.store(true, Relaxed);
            if leads {
                warn_once(&format!("{failure}; going on without a trace"));
            }
        }
    }
}
