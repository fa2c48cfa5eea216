//! The argument by which a routine says how it has ended.

use std::ffi::c_int;

use slate_core::comm::abort;
use slate_core::settings::say;

use crate::arguments::Output;

#[derive(Clone, Copy)]
pub enum Status {
    /// PBLAS has none, and ELPA's is optional.
    Absent,
    Info(Output<c_int>),
    /// ELPA's, which is `ELPA_ERROR` for any INFO but zero.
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

    /// Reports a failure, with a message if this rank `speaks`. If the caller cannot be told, the job ends.
    pub fn fail(self, info: c_int, message: &str, speaks: bool) {
        let outcome = match self {
            Self::Absent => abort(message),
            Self::Info(_) => format!("INFO = {info}"),
            Self::Error(_) => "ELPA_ERROR".to_owned(),
        };
        if speaks {
            say(&format!("error: {message} ({outcome})"));
        }
        self.set(info);
    }
}
