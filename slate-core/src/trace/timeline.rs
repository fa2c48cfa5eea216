//! Turns one process's spans into trace events, and keeps them within that process's share of the file size.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use super::IS_ON;
use super::clock::Clock;
use super::file::TraceFile;
use crate::settings::warn_once;

/// The fraction of the byte budget that activities may fill. The rest is reserved for routines and stages.
const FOR_ACTIVITIES: f64 = 0.875;

/// The bytes that are reserved for the event that says why a rank's timeline ends.
const FINAL_EVENT_BYTES: usize = 160;

#[derive(Clone, Copy)]
pub struct Interval {
    pub name: &'static str,
    pub start: Instant,
    pub end: Instant,
}

impl Interval {
    pub fn time(&self) -> Duration {
        self.end.saturating_duration_since(self.start)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Thread(ThreadId),
    Stream(&'static str),
}

impl Owner {
    pub fn this_thread() -> Self {
        Self::Thread(std::thread::current().id())
    }
}

struct Track {
    owner: Owner,
    /// The latest activity, which has not been written yet, since the next one may be merged into it.
    open: Option<Interval>,
    end: Option<Instant>,
}

pub struct Timeline {
    pub path: PathBuf,
    pub clock: Clock,
    file: TraceFile,
    began: i64,
    rank: usize,
    /// Whether this rank prints the warning for an error that all ranks have.
    warns: bool,
    tracks: Vec<Track>,
    unsaved: String,
    /// The bytes of the budget that have been used.
    used: usize,
    /// The number of bytes that this process may add to the file.
    budget: usize,
}

/// Returns `name` as a JSON string. Characters that would need escaping become `?`.
fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace(|letter: char| letter.is_control() || "\"\\".contains(letter), "?"))
}

impl Timeline {
    pub fn new(
        (path, file): (PathBuf, TraceFile),
        (clock, began): (Clock, i64),
        (rank, name): (usize, &str),
        budget: usize,
        warns: bool,
    ) -> Self {
        let tracks = Vec::new();
        let unsaved = String::new();
        let budget = budget.saturating_sub(FINAL_EVENT_BYTES).max(1);
        let mut timeline = Self { path, clock, file, began, rank, warns, tracks, unsaved, used: 0, budget };
        timeline.describe(0, "process_name", &format!(r#""name":{}"#, quoted(name)));
        timeline.describe(0, "process_sort_index", &format!(r#""sort_index":{rank}"#));
        timeline
    }

    /// Returns the shortest duration that is recorded. It grows from a microsecond to a second as the budget is used
    /// up, so that a long run does not spend the whole budget on its first moments.
    fn resolution(&self) -> Duration {
        Duration::from_secs_f64(1e-6 * 1e8f64.powf(self.fullness().powi(2)))
    }

    fn fullness(&self) -> f64 {
        self.used as f64 / self.budget as f64
    }

    pub fn add_activity(&mut self, owner: Owner, span: Interval) {
        let index = self.track_of(owner);
        let resolution = self.resolution();
        let track = &mut self.tracks[index];
        // A stream's times are rounded, but viewers reject spans that overlap.
        let start = track.end.map_or(span.start, |end| end.max(span.start));
        let span = Interval { start, end: span.end.max(start), ..span };
        track.end = Some(span.end);
        match &mut track.open {
            Some(open) if open.name == span.name && span.start - open.end < resolution => open.end = span.end,
            _ => {
                self.close(index);
                self.tracks[index].open = Some(span);
            }
        }
    }

    pub fn add_section(&mut self, category: &str, span: Interval) {
        self.close_activities();
        let index = self.track_of(Owner::this_thread());
        self.write(index, category, span);
    }

    pub fn close_activities(&mut self) {
        (0..self.tracks.len()).for_each(|index| self.close(index));
    }

    fn close(&mut self, index: usize) {
        if let Some(span) = self.tracks[index].open.take()
            && span.time() >= self.resolution()
            && self.fullness() < FOR_ACTIVITIES
        {
            let is_stream = matches!(self.tracks[index].owner, Owner::Stream(_));
            self.write(index, if is_stream { "stream" } else { "thread" }, span);
        }
    }

    fn track_of(&mut self, owner: Owner) -> usize {
        self.tracks.iter().position(|track| track.owner == owner).unwrap_or_else(|| {
            let index = self.tracks.len();
            let thread = std::thread::current();
            let name = match owner {
                Owner::Stream(name) => name,
                Owner::Thread(_) => thread.name().filter(|name| name.starts_with("slate-")).unwrap_or("caller"),
            };
            self.describe(index, "thread_name", &format!(r#""name":{}"#, quoted(name)));
            self.tracks.push(Track { owner, open: None, end: None });
            index
        })
    }

    fn describe(&mut self, track: usize, property: &str, value: &str) {
        self.push(track, &format!(r#""ph":"M","name":"{property}","args":{{{value}}}"#));
    }

    fn microseconds(&self, instant: Instant) -> f64 {
        (self.clock.at(instant) - self.began).max(0) as f64 / 1e3
    }

    fn write(&mut self, track: usize, category: &str, Interval { name, start, end }: Interval) {
        let name = quoted(name);
        let start = self.microseconds(start);
        let end = self.microseconds(end);
        self.push(
            track,
            &format!(r#""ph":"X","cat":"{category}","name":{name},"ts":{start:.3},"dur":{:.3}"#, end - start),
        );
    }

    fn push(&mut self, track: usize, fields: &str) {
        // Perfetto expects an operating system's thread ids, which are unique across processes. Id 0 means idle.
        let thread = 1000 * self.rank + track + 1;
        let event = |fields: &str| format!(",\n{{\"pid\":{},\"tid\":{thread},{fields}}}", self.rank);
        let text = event(fields);
        if self.used + text.len() < self.budget {
            self.used += text.len();
            self.unsaved += &text;
        } else if self.used < self.budget {
            let now = self.microseconds(Instant::now());
            self.unsaved += &event(&format!(r#""ph":"i","s":"p","name":"full: raise SLATE_TRACE_MIB","ts":{now:.3}"#));
            self.used = self.budget;
        }
    }

    pub fn save(&mut self) {
        self.close_activities();
        let events = std::mem::take(&mut self.unsaved);
        let outcome = if events.is_empty() { Ok(()) } else { self.file.append(&events) };
        if let Err(cause) = &outcome
            && (self.warns || cause.kind() == ErrorKind::TimedOut)
        {
            warn_once(&format!("SLATE_TRACE: cannot write {:?}: {cause}; the trace ends here", self.path));
        }
        if outcome.is_err() || self.used == self.budget {
            IS_ON.store(false, Relaxed);
        }
    }
}
