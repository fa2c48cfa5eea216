//! Environment variables, and the warnings that users see.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::{Mutex, PoisonError};

/// Writes a line to standard error in one piece, so that the lines of several ranks do not mix.
pub fn say(line: &str) {
    let _ = std::io::stderr().write_all(format!("slate: {line}\n").as_bytes());
}

/// Prints a warning, unless this process already has.
pub fn warn_once(warning: &str) {
    static GIVEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if GIVEN.lock().unwrap_or_else(PoisonError::into_inner).insert(warning.to_owned()) {
        say(&format!("warning: {warning}"));
    }
}

/// A variable's value, trimmed. A blank one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

/// Reads variables. Of the ranks that read them together, one is `loud` and gives the warnings.
#[derive(Clone, Copy)]
pub struct Reader {
    /// Whether this rank warns about a bad value.
    pub loud: bool,
}

impl Reader {
    /// Parses a variable's value in lower case. A bad value is ignored, with a warning that names
    /// the `valid` ones.
    pub fn read<T>(self, name: &str, valid: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let value = variable(name)?;
        let parsed = parse(&value.to_lowercase());
        if parsed.is_none() && self.loud {
            warn_once(&format!("ignoring {name}={value}; valid values: {valid}"));
        }
        parsed
    }

    /// Which of some `values` a variable has, in any letter case.
    pub fn one_of(self, name: &str, values: &[&str]) -> Option<usize> {
        self.read(name, &values.join(", "), |value| values.iter().position(|valid| valid.eq_ignore_ascii_case(value)))
    }

    /// Whether a variable is 1 or 0, if it is set.
    pub fn switch(self, name: &str) -> Option<bool> {
        self.one_of(name, &["0", "1"]).map(|index| index == 1)
    }

    /// Parses a whole number of at least `least`.
    pub fn count(self, name: &str, least: usize) -> Option<usize> {
        let valid = format!("whole numbers from {least}");
        self.read(name, &valid, |value| value.parse().ok().filter(|&count| count >= least))
    }
}

/// Whether this rank's environment forbids work to fall back from a GPU to the host.
pub fn requires_gpu(reader: Reader) -> bool {
    reader.switch("SLATE_REQUIRE_GPU") == Some(true)
}

/// The message for a fall back to the host that has this `cause`, and is forbidden.
pub fn host_is_forbidden(cause: impl std::fmt::Display) -> String {
    format!("{cause}; SLATE_REQUIRE_GPU=1 forbids falling back to the host")
}
