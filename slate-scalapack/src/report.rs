//! The verbose lines, and the summary at exit.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

use slate_core::context::latest;
use slate_core::settings::say;

use crate::call::Reason;
use crate::session::Session;

/// The calls and their time, for each routine and each reason to forward it, or none.
type Tally = BTreeMap<(&'static str, Option<Reason>), (usize, Duration)>;

fn tally() -> MutexGuard<'static, Tally> {
    static TALLY: Mutex<Tally> = Mutex::new(BTreeMap::new());
    TALLY.lock().unwrap_or_else(PoisonError::into_inner)
}

fn count(routine: &'static str, reason: Option<Reason>, time: Duration) {
    static AT_EXIT: Once = Once::new();
    // SAFETY: the handler is a plain function.
    AT_EXIT.call_once(|| _ = unsafe { libc::atexit(summarise) });
    let mut tally = tally();
    let (calls, total) = tally.entry((routine, reason)).or_default();
    (*calls, *total) = (*calls + 1, *total + time);
}

extern "C" fn summarise() {
    for ((routine, reason), (calls, time)) in tally().iter() {
        let fate = reason.map_or("served".to_owned(), |reason| format!("forwarded as {reason}"));
        say(&format!("summary: {routine:8} calls={calls} seconds={:.3} {fate}", time.as_secs_f64()));
    }
}

pub fn served(routine: &'static str, sizes: &str, nb: std::ffi::c_int, session: &Session, time: Duration) {
    let (ctx, (p, q), seconds) = (&session.ctx, session.ctx.grid().shape(), time.as_secs_f64());
    say(&format!(
        "{routine} served {sizes} grid={p}x{q} nb={nb} target={} threads={} seconds={seconds:.6}",
        latest(ctx).target,
        ctx.threads()
    ));
    if session.settings.verbose > 1 {
        latest(ctx)
            .stages
            .iter()
            .for_each(|(stage, time)| say(&format!("    {stage:12} seconds={:.6}", time.as_secs_f64())));
    }
    count(routine, None, time);
}

/// Said before the call, which may never return.
pub fn forwarding(routine: &str, reason: Reason) {
    say(&format!("{routine} forwarded: {reason}"));
}

pub fn forwarded(routine: &'static str, reason: Reason, time: Duration) {
    count(routine, Some(reason), time);
}
