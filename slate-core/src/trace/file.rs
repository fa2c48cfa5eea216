//! The trace file, in Chrome's trace format. Processes append to it under a file lock, and each leaves it as valid
//! JSON.
//!
//! ```text
//! {"traceEvents":[ event, event, ... ],"otherData":{"began_unix_ns":"01798200000000000000"}}
//!                                    └ the tail: new events overwrite it, and end in a copy of it
//! ```

use std::fs::{File, TryLockError};
use std::io::{Error, ErrorKind, Result};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

const HEAD: &str = r#"{"traceEvents":["#;
const BEFORE_TIME: &str = "\n],\"otherData\":{\"began_unix_ns\":\"";
const AFTER_TIME: &str = "\"}}\n";
const DIGITS: usize = 20;

/// The size in bytes of a trace file with no events.
pub const EMPTY: usize = HEAD.len() + BEFORE_TIME.len() + DIGITS + AFTER_TIME.len();

/// How long to wait for the file lock. A process that is stopped while it holds the lock must not block the others for
/// ever.
const LOCK_TIMEOUT: Duration = Duration::from_secs(30);

fn tail(began: i64) -> String {
    format!("{BEFORE_TIME}{began:0DIGITS$}{AFTER_TIME}")
}

pub struct TraceFile(File);

impl TraceFile {
    /// Opens the trace file, and returns it with the time at which its trace began. A trace that began before `since`
    /// belongs to an earlier job, and is replaced by an empty one that begins at `now`.
    pub fn claim(path: &Path, since: i64, now: i64) -> Result<(Self, i64)> {
        let file = Self(File::options().read(true).write(true).create(true).truncate(false).open(path)?);
        if !file.0.metadata()?.is_file() {
            return Err(Error::other("it is not a regular file"));
        }
        let began = file.locked(|| match file.find_tail() {
            Some((_, began)) if began >= since => Ok(began),
            _ => {
                file.0.set_len(0)?;
                file.0.write_all_at([HEAD, &tail(now)].concat().as_bytes(), 0).map(|()| now)
            }
        })?;
        Ok((file, began))
    }

    /// Appends events. Each event must be preceded by a comma.
    pub fn append(&self, events: &str) -> Result<()> {
        self.locked(|| {
            let (at, began) = self.find_tail().ok_or(Error::other("something else has changed it"))?;
            let events = &events[usize::from(at == HEAD.len() as u64)..];
            let tail = tail(began);
            self.0.write_all_at([events, &tail].concat().as_bytes(), at).inspect_err(|_| {
                // Restore the file as it was. That takes no new space, so it works on a full disk too.
                let _ = self.0.set_len(at + tail.len() as u64).and_then(|()| self.0.write_all_at(tail.as_bytes(), at));
            })
        })
    }

    /// Returns the byte offset of the tail, and the start time that the tail records.
    fn find_tail(&self) -> Option<(u64, i64)> {
        let mut bytes = [0; EMPTY - HEAD.len()];
        let at = self.0.metadata().ok()?.len().checked_sub(bytes.len() as u64)?;
        self.0.read_exact_at(&mut bytes, at).ok()?;
        Some((at, str::from_utf8(&bytes).ok()?.strip_prefix(BEFORE_TIME)?.strip_suffix(AFTER_TIME)?.parse().ok()?))
    }

    fn locked<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let start = Instant::now();
        while let Err(refusal) = self.0.try_lock() {
            match refusal {
                TryLockError::Error(cause) => return Err(Error::other(format!("it cannot be locked: {cause}"))),
                _ if start.elapsed() > LOCK_TIMEOUT => return Err(Error::new(ErrorKind::TimedOut, "it stays locked")),
                _ => std::thread::sleep((start.elapsed() / 4).clamp(Duration::from_micros(50), LOCK_TIMEOUT / 1000)),
            }
        }
        let outcome = work();
        self.0.unlock().and(outcome)
    }
}
