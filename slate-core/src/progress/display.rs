//! Progress on standard error: a bar on a terminal, and occasional lines in a log.

use std::fs::{File, metadata, read_to_string};
use std::io::{IsTerminal, Write, stderr};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::time::Duration;

use super::{Progress, Watcher};
use crate::settings::{Reader, say};

/// A call shows no progress for this many seconds, so short calls show none at all.
const QUIET_FOR_BAR: usize = 2;
const QUIET_FOR_LOG: usize = 30;

/// The interval between log lines grows during a long solve, up to this multiple of the first interval.
const SPARSEST: u32 = 20;

const BAR_WIDTH: usize = 24;
const ERASE_LINE: &str = "\r\x1b[K";

pub struct Display {
    is_bar: bool,
    quiet: Duration,
    /// The routine's elapsed time when its progress was last shown.
    shown: Option<Duration>,
}

/// Whether standard error reaches a terminal, either directly or through the pipe of a launcher on this node.
fn reaches_terminal() -> bool {
    let parent = format!("/proc/{}", std::os::unix::process::parent_id());
    let is_launcher = |name: String| ["mpirun", "mpiexec", "orterun", "prterun"].iter().any(|it| name.starts_with(it));
    let [own, theirs] = ["/proc/self", &parent].map(|process| format!("{process}/fd/2"));
    let open = |path| File::options().write(true).custom_flags(libc::O_NOCTTY | libc::O_NONBLOCK).open(path);
    stderr().is_terminal()
        || metadata(own).is_ok_and(|own| own.file_type().is_fifo())
            && read_to_string(format!("{parent}/comm")).is_ok_and(is_launcher)
            && metadata(&theirs).is_ok_and(|theirs| theirs.file_type().is_char_device())
            && open(&theirs).is_ok_and(|theirs| theirs.is_terminal())
}

fn draw(text: &str) {
    let _ = stderr().write_all(format!("{ERASE_LINE}{text}").as_bytes());
}

fn time_left(time: Duration) -> String {
    match time.as_secs_f64().ceil() as u64 {
        seconds @ ..100 => format!(", {seconds} s left"),
        seconds @ ..5940 => format!(", {} min left", seconds.div_ceil(60)),
        seconds => format!(", {:.1} h left", seconds as f64 / 3600.0),
    }
}

impl Display {
    /// Returns a progress bar if there is a terminal. Otherwise it returns a display of log lines if `in_logs` is set,
    /// and else `None`.
    pub fn new(in_logs: bool) -> Option<Self> {
        let is_bar = reaches_terminal() && std::env::var_os("TERM").is_none_or(|kind| kind != "dumb");
        let asked = Reader { warns: true }.count("SLATE_PROGRESS_SECONDS", 0);
        let seconds = asked.unwrap_or(if is_bar { QUIET_FOR_BAR } else { QUIET_FOR_LOG }).min(1 << 30);
        (is_bar || in_logs).then_some(Self { is_bar, quiet: Duration::from_secs(seconds as u64), shown: None })
    }

    fn is_due(&self, elapsed: Duration) -> bool {
        let pause = |shown: Duration| match self.is_bar {
            true => Duration::from_millis(100),
            false => (shown / 4).clamp(self.quiet, SPARSEST * self.quiet),
        };
        elapsed >= self.shown.map_or(self.quiet, |shown| shown + pause(shown))
    }
}

impl Watcher for Display {
    fn update(&mut self, progress: Progress) {
        let Progress { routine, stage, fraction, elapsed } = progress;
        if fraction == 1.0 || !self.is_due(elapsed) {
            return;
        }
        self.shown = Some(elapsed);
        let what = if stage == routine { routine.to_owned() } else { format!("{routine} {stage}") };
        let how_far =
            format!("{}%{}", (100.0 * fraction) as u32, progress.remaining().map(time_left).unwrap_or_default());
        if self.is_bar {
            let filled = "#".repeat((fraction * BAR_WIDTH as f64) as usize);
            draw(&format!("slate: {what:16} [{filled:BAR_WIDTH$}] {how_far}"));
        } else {
            say(&format!("progress: {what} {how_far}"));
        }
    }

    fn end(&mut self) {
        if self.shown.take().is_some() && self.is_bar {
            draw("");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_gets_no_line_for_a_quick_call_and_few_for_a_long_one() {
        let mut log = Display { is_bar: false, quiet: Duration::from_secs(30), shown: None };
        let mut lines = Vec::new();
        for second in 0..36_000 {
            if log.is_due(Duration::from_secs(second)) {
                log.shown = Some(Duration::from_secs(second));
                lines.push(second);
            }
        }
        assert!(lines[..2] == [30, 60] && (60..90).contains(&lines.len()), "{lines:?}");
    }
}
