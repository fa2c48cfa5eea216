//! The verbose output for each call.

use std::time::{Duration, Instant};

use slate_arguments::reason::Reason;
use slate_core::context::{Record, breakdown, latest};
use slate_core::settings::say;
use slate_core::trace::Section;

use crate::arguments::Arguments;
use crate::session::Session;
use crate::settings::Verbosity;
use crate::summary::{count, note_served};

/// Reports a served call. `record` describes its main library routine, and defaults to the last routine that ran.
/// Collective if stages are reported.
pub fn served(routine: &'static str, args: &Arguments<'_>, session: &Session, record: Option<Record>, time: Duration) {
    note_served(routine);
    if session.settings.verbosity == Verbosity::Quiet {
        return;
    }
    let record = record.unwrap_or_else(|| latest(&session.ctx));
    let entered = session.entered.get();
    let stages = (session.settings.verbosity == Verbosity::Stages)
        .then(|| breakdown(&session.ctx, &record, entered.time.elapsed(), entered.counts.elapsed()));
    if session.is_first() {
        count(routine, None, time);
    }
    if session.verbosity() < Verbosity::Calls {
        return;
    }
    let (p, q) = session.ctx.grid().shape();
    let nb = args.first_matrix.map_or(0, |first| first.nb);
    let sizes = args.shared.iter().filter(|argument| argument.is_size());
    let sizes: String = sizes.map(|size| format!("{}={} ", size.name.to_lowercase(), size.value)).collect();
    let threads = session.ctx.threads();
    let seconds = time.as_secs_f64();
    say(&format!(
        "{routine} served {sizes}grid={p}x{q} nb={nb} target={} threads={threads} seconds={seconds:.6}{}",
        record.target,
        if record.is_verified { " verified=yes" } else { "" }
    ));
    stages.iter().flatten().for_each(|stage| say(&format!("    {stage}")));
}

/// Runs `forward`, and reports it as a forwarded call that began at `start`. The verbose line is printed first, since
/// the original routine may never return.
pub fn forwarded<R>(
    routine: &'static str,
    reason: Reason,
    verbosity: Verbosity,
    start: Instant,
    forward: impl FnOnce() -> R,
) -> R {
    if verbosity >= Verbosity::Calls {
        say(&format!("{routine} forwarded: {reason}"));
    }
    if reason == Reason::Nested {
        return forward();
    }
    let _section = Section::forwarded(routine);
    let result = forward();
    if verbosity > Verbosity::Quiet {
        count(routine, Some(reason), start.elapsed());
    }
    result
}
