//! How the ranks of a grid start to trace: they agree on the file and the time.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::comm::{Arguments, Comm, whereabouts};
use crate::error::{ErrorKind, error};
use crate::settings::{Reader, variable, warn_once};
use crate::trace::{self, Clock, EMPTY, Timeline, TraceFile, loaded};

/// The default limit on the size of a trace. Perfetto loads a file of this size within seconds.
const USUAL_MIB: usize = 200;

/// The quickest of so many round trips gives the difference between two clocks.
const ROUND_TRIPS: usize = 8;

static REQUESTED: OnceLock<PathBuf> = OnceLock::new();

/// Whether a grid of this process has failed to open the file, and has warned of it.
static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// Traces this process from its next context on, to `path` unless `SLATE_TRACE` names another.
pub fn request_trace(path: impl Into<PathBuf>) {
    REQUESTED.get_or_init(|| path.into());
}

fn wanted_path() -> Option<PathBuf> {
    variable("SLATE_TRACE").map(PathBuf::from).or_else(|| REQUESTED.get().cloned())
}

/// Whether this rank asks for a trace. If any rank of a grid does, all of them [`join`] it.
pub(super) fn is_wanted() -> bool {
    wanted_path().is_some()
}

/// Starts the timeline of each rank that has none. Collective.
pub(super) fn join(all: &Comm) {
    let known = trace::file_and_clock();
    let ranks_that = |holds: bool| -> Vec<usize> {
        let votes = all.collect(&[u8::from(holds)]);
        (0..all.size()).filter(|&rank| votes[rank] == 1).collect()
    };
    let has_failed = !ranks_that(HAS_FAILED.load(Relaxed)).is_empty();
    let traced = ranks_that(known.is_some());
    let asking = ranks_that(is_wanted());
    let newcomers: Vec<usize> = (0..all.size()).filter(|rank| traced.binary_search(rank).is_err()).collect();
    HAS_FAILED.store(has_failed, Relaxed);
    // If a rank is being traced already, the others set their clocks by its clock.
    let Some(&leader) = traced.first().or(asking.first()).filter(|_| !has_failed && !newcomers.is_empty()) else {
        return;
    };
    let leads = all.rank() == leader;
    let is_new = known.is_none();

    let (path, mut clock) = known.unwrap_or_else(|| {
        let path = wanted_path().unwrap_or_default();
        (std::path::absolute(&path).unwrap_or(path), Clock::of_system())
    });
    let mut path = path.into_os_string().into_vec();
    all.broadcast_vec(&mut path, leader);
    let path = PathBuf::from(OsString::from_vec(path));
    if leads {
        newcomers.iter().filter(|&&rank| rank != leader).for_each(|&rank| tell_time(clock, all, rank));
    } else if is_new {
        clock = aligned(clock, all, leader);
    }

    let first = leads.then(|| TraceFile::claim(&path, clock.at(loaded()), clock.now()));
    let mib = Reader { warns: leads }.count("SLATE_TRACE_MIB", 1).unwrap_or(USUAL_MIB).min(1 << 20);
    let mut shared = [first.iter().flatten().next().map_or(clock.now(), |&(_, began)| began), mib as i64];
    all.broadcast(&mut shared, leader);
    let [began, mib] = shared;
    let claimed = first.unwrap_or_else(|| TraceFile::claim(&path, began, began));
    let claimed = claimed.map_err(|cause| error(ErrorKind::Unavailable, format!("cannot write {path:?}: {cause}")));

    match all.agree(&Arguments::of("SLATE_TRACE"), claimed) {
        Ok((file, began)) if is_new => {
            let (rank, ranks) = (Comm::world().rank(), Comm::world().size());
            let room = (((mib as usize) << 20) - EMPTY) / ranks;
            trace::start(Timeline::new((path, file), (clock, began), (rank, &whereabouts()), room, leads));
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

/// Answers the `peer` that wants its clock [`aligned`].
fn tell_time(clock: Clock, all: &Comm, peer: usize) {
    for _ in 0..ROUND_TRIPS {
        all.receive(&mut [0u8], peer);
        all.send(&[clock.now()], peer);
    }
}

/// Sets `clock` by the clock of `peer` (Cristian, Distributed Computing 3, 1989).
fn aligned(clock: Clock, all: &Comm, peer: usize) -> Clock {
    let round_trip = |_| {
        let before = clock.now();
        let mut theirs = [0i64];
        all.send(&[0u8], peer);
        all.receive(&mut theirs, peer);
        let doubt = (clock.now() - before) / 2;
        (doubt, theirs[0] - (before + doubt))
    };
    let (doubt, lag) = (0..ROUND_TRIPS).map(round_trip).min().unwrap_or_default();
    // Clocks that cannot be told apart are most likely the same node's.
    if lag.abs() > doubt { clock.advanced(lag) } else { clock }
}
