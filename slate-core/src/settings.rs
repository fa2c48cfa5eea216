//! Environment variables, and the warnings that users see.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::{Mutex, PoisonError};

/// Writes a line to standard error in one piece, so that the lines of several ranks do not mix.
pub fn say(line: &str) {
    let _ = std::io::stderr().write_all(format!("slate: {line}\n").as_bytes());
}

/// Prints a warning, unless this process has already printed the same one.
pub fn warn_once(warning: &str) {
    static GIVEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if GIVEN.lock().unwrap_or_else(PoisonError::into_inner).insert(warning.to_owned()) {
        say(&format!("warning: {warning}"));
    }
}

/// Returns an environment variable's value, trimmed. A blank value counts as unset.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

/// Parses environment variables. When several ranks read them together, one rank is `warns` and prints the warnings.
#[derive(Clone, Copy)]
pub struct Reader {
    /// Whether this rank warns about a bad value.
    pub warns: bool,
}

impl Reader {
    /// Converts a variable's value to lower case, and parses it. A bad value is ignored, with a warning that names the
    /// `valid` values.
    pub fn read<T>(self, name: &str, valid: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let value = variable(name)?;
        let parsed = parse(&value.to_lowercase());
        if parsed.is_none() && self.warns {
            warn_once(&format!("ignoring {name}={value}; valid values: {valid}"));
        }
        parsed
    }

    /// Returns the index in `values` of a variable's value, ignoring case.
    pub fn one_of(self, name: &str, values: &[&str]) -> Option<usize> {
        self.read(name, &values.join(", "), |value| values.iter().position(|valid| valid.eq_ignore_ascii_case(value)))
    }

    /// Parses a variable whose value is 1 (true) or 0 (false).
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

/// Formats the error for work that would fall back to the host because of `cause`, when `SLATE_REQUIRE_GPU` forbids
/// that.
pub fn host_is_forbidden(cause: impl std::fmt::Display) -> String {
    format!("{cause}; SLATE_REQUIRE_GPU=1 forbids falling back to the host")
}
