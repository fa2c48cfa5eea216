//! The verbose lines, and the summary at exit.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use slate_core::comm::has_started_any;
use slate_core::context::{breakdown, latest};
use slate_core::settings::{Reader, say, variable};

use crate::arguments::Arguments;
use crate::reason::Reason;
use crate::session::Session;
use crate::settings::verbosity;

/// What a line of the summary counts. The lines are sorted by it.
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

/// Whether this rank has taken part in a call that was served.
static HAS_SERVED: AtomicBool = AtomicBool::new(false);

fn count(routine: &'static str, reason: Option<Reason>, time: Duration) {
    let mut tally = tally();
    let total = tally.entry(Heading { routine, reason }).or_default();
    total.calls += 1;
    total.time += time;
}

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = summarise;

extern "C" fn summarise() {
    for (Heading { routine, reason }, Total { calls, time }) in tally().iter() {
        let fate = reason.map_or("served".to_owned(), |reason| format!("forwarded as {reason}"));
        say(&format!("summary: {routine:8} calls={calls} seconds={:.3} {fate}", time.as_secs_f64()));
    }
    // MPI has ended by now, so only the launcher's variables tell the first rank. Shells and launchers never started it.
    let rank = ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"].into_iter().find_map(variable);
    let speaks = verbosity(Reader { loud: false }) > 0 && rank.is_none_or(|rank| rank == "0");
    if speaks && !HAS_SERVED.load(Relaxed) && has_started_any() {
        say(if tally().is_empty() {
            "summary: nothing was served on rank 0. The program called none of the drop-in's routines there, or it links \
             ScaLAPACK statically, or it uses another library, such as ELPA"
        } else {
            "summary: nothing was served on rank 0: every call was forwarded"
        });
    }
}

/// Collective at verbose level 2.
pub fn served(routine: &'static str, args: &Arguments<'_>, session: &Session, time: Duration) {
    HAS_SERVED.store(true, Relaxed);
    let entered = session.entered.get();
    let stages = (session.settings.verbose > 1)
        .then(|| breakdown(&session.ctx, entered.time.elapsed(), entered.counts.elapsed()));
    if !session.reports() {
        return;
    }
    let record = latest(&session.ctx);
    let (p, q) = session.ctx.grid().shape();
    let nb = args.first_matrix.map_or(0, |first| first.nb);
    let sizes = args.shared.iter().filter(|argument| ["M", "N", "K", "NRHS"].contains(&argument.name));
    let sizes: String = sizes.map(|size| format!("{}={} ", size.name.to_lowercase(), size.value)).collect();
    let threads = session.ctx.threads();
    let seconds = time.as_secs_f64();
    say(&format!(
        "{routine} served {sizes}grid={p}x{q} nb={nb} target={} threads={threads} seconds={seconds:.6}",
        record.target
    ));
    stages.iter().flatten().for_each(|stage| say(&format!("    {stage}")));
    count(routine, None, time);
}

/// Said before the call, which may never return.
pub fn forwarding(routine: &str, reason: Reason) {
    say(&format!("{routine} forwarded: {reason}"));
}

pub fn forwarded(routine: &'static str, reason: Reason, time: Duration) {
    count(routine, Some(reason), time);
}
