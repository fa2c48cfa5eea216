//! The summary that is printed at exit: the time spent in each routine, and an explanation if nothing was served.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use slate_arguments::reason::Reason;
use slate_core::comm::{has_started_any, is_inherited};
use slate_core::loader::{address_of, loaded};
use slate_core::settings::{Reader, say};
use slate_core::trace;

use crate::settings::{Verbosity, is_first_in_job};

/// The key of one line of the summary. The lines are sorted by this key.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Heading {
    routine: &'static str,
    /// Why the calls were forwarded. `None` for those that were served.
    reason: Option<Reason>,
}

#[derive(Default)]
struct Total {
    calls: usize,
    time: Duration,
}

type Tally = BTreeMap<Heading, Total>;

fn tally() -> MutexGuard<'static, Tally> {
    static TALLY: Mutex<Tally> = Mutex::new(BTreeMap::new());
    TALLY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether this rank has taken part in a served call, and in a served call of an eigensolver.
static HAS_SERVED: AtomicBool = AtomicBool::new(false);
static HAS_SERVED_EIGENPROBLEM: AtomicBool = AtomicBool::new(false);

pub fn is_elpa_routine(routine: &str) -> bool {
    routine.starts_with("elpa_")
}

pub fn is_eigensolver(routine: &str) -> bool {
    ["ev", "gvx", "eigen"].iter().any(|part| routine.contains(part))
}

pub fn note_served(routine: &str) {
    HAS_SERVED.store(true, Relaxed);
    HAS_SERVED_EIGENPROBLEM.fetch_or(is_eigensolver(routine), Relaxed);
}

/// Adds a call to the summary. Calls nested in a forwarded call must not be counted.
pub fn count(routine: &'static str, reason: Option<Reason>, time: Duration) {
    let mut tally = tally();
    let total = tally.entry(Heading { routine, reason }).or_default();
    total.calls += 1;
    total.time += time;
}

/// Prints the lines of the summary. A library calls this at exit.
pub extern "C" fn print() {
    if is_inherited() {
        return;
    }
    let run = trace::loaded().elapsed();
    for (Heading { routine, reason }, Total { calls, time }) in tally().iter() {
        let fate = reason.map_or("served".to_owned(), |reason| format!("forwarded as {reason}"));
        let seconds = time.as_secs_f64();
        let share = 100.0 * time.div_duration_f64(run);
        say(&format!("summary: {routine:8} calls={calls} seconds={seconds:.3} {fate} share={share:.1}%"));
    }
}

/// Prints the summary, and says what to do if the drop-in has served nothing, or no eigenproblem of a program that has
/// ELPA.
pub extern "C" fn print_with_advice() {
    if is_inherited() {
        return;
    }
    print();
    let is_quiet = Verbosity::read(Reader { warns: false }) == Verbosity::Quiet;
    let has_elpa = || address_of("elpa_init").is_some() || loaded().iter().any(|file| file.contains("/libelpa"));
    let has_our_elpa = || address_of("slate_elpa_can_set").is_some();
    let tells_of_elpa = !HAS_SERVED_EIGENPROBLEM.load(Relaxed) && has_elpa() && !has_our_elpa();
    // Shells and launchers also preload this library. They never start MPI, and must print nothing.
    if (is_quiet && !tells_of_elpa) || !is_first_in_job() || !has_started_any() {
        return;
    }
    if !is_quiet && !HAS_SERVED.load(Relaxed) {
        say(&if tally().is_empty() {
            format!(
                "summary: nothing was served on rank 0. The program called none of the drop-in's routines there; \
                 or it links ScaLAPACK statically, and must link the drop-in ahead of that{}",
                if tells_of_elpa {
                    String::new()
                } else {
                    format!("; or it has a static ELPA, so {}", scalapack_advice())
                }
            )
        } else {
            "summary: nothing was served on rank 0: every call was forwarded".to_owned()
        });
    }
    if tells_of_elpa {
        let kind = if is_quiet { "warning" } else { "summary" };
        say(&format!(
            "{kind}: ELPA is in the process, and no eigenproblem was served on rank 0. If the program calls ELPA, {}",
            scalapack_advice()
        ));
    }
}

/// Returns how to choose ScaLAPACK, unless an eigenproblem has been served. The program may then have followed it
/// already.
pub fn eigensolver_advice() -> Option<String> {
    (!HAS_SERVED_EIGENPROBLEM.load(Relaxed)).then(scalapack_advice)
}

/// Returns advice on how to make the running application use ScaLAPACK instead of ELPA. If the application is not
/// recognized, the advice covers every known application.
fn scalapack_advice() -> String {
    /// For each known application: a substring of the name of its program or library, and the setting that selects
    /// ScaLAPACK.
    const CODES: [(&str, &str); 6] = [
        ("abacus", "ks_solver scalapack_gvx in ABACUS"),
        ("cp2k", "PREFERRED_DIAG_LIBRARY ScaLAPACK in CP2K's &GLOBAL"),
        ("gpaw", "'use_elpa': False in GPAW's parallel"),
        ("siesta", "Diag.Algorithm Divide-and-Conquer in Siesta"),
        ("parabands", "solver_algorithm 1 in ParaBands"),
        ("pw.x", "a build of Quantum ESPRESSO without ELPA"),
    ];
    let files =
        Vec::from_iter(std::env::args_os().take(1).map(|name| name.to_string_lossy().into_owned()).chain(loaded()));
    let is_running =
        |code: &str| files.iter().filter_map(|file| file.rsplit('/').next()).any(|name| name.contains(code));
    let known = CODES.into_iter().find(|(code, _)| is_running(code));
    let keywords =
        known.map_or_else(|| CODES.map(|(_, keyword)| keyword).join("; "), |(_, keyword)| keyword.to_owned());
    format!("choose ScaLAPACK instead: {keywords}")
}
