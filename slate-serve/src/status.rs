//! The output argument through which a routine reports success or failure.

use std::ffi::c_int;

use slate_core::comm::abort;
use slate_core::settings::say;

use crate::arguments::Output;

#[derive(Clone, Copy)]
pub enum Status {
    /// There is no status argument. PBLAS routines have none, and ELPA's is optional.
    Absent,
    /// ScaLAPACK's INFO.
    Info(Output<c_int>),
    /// ELPA's `error` argument. Any nonzero INFO is reported as `ELPA_ERROR`.
    Error(Output<c_int>),
}

impl Status {
    pub fn set(self, info: c_int) {
        match self {
            Self::Absent => {}
            Self::Info(output) => output.set(info),
            Self::Error(output) => output.set(if info == 0 { 0 } else { -1 }),
        }
    }

    /// Sets the status to `info`, and prints `message` if `prints` is true. Aborts the job if there is no status
    /// argument.
    pub fn fail(self, info: c_int, message: &str, prints: bool) {
        let outcome = match self {
            Self::Absent => abort(message),
            Self::Info(_) => format!("INFO = {info}"),
            Self::Error(_) => "ELPA_ERROR".to_owned(),
        };
        if prints {
            say(&format!("error: {message} ({outcome})"));
        }
        self.set(info);
    }
}
