//! How one rank's trouble with a file becomes the same failure on all ranks.

use std::fmt::Display;
use std::path::Path;

use slate::{Context, ErrorKind};
use slate_core::comm::{self, Comm, communicator};
use slate_core::error::error;
use slate_core::layout::Span;

use crate::result::Result;

/// The outcome on one rank, of which the others do not know yet.
pub type Local<T> = std::result::Result<T, String>;

/// The communicator of all of a context's ranks.
pub fn all(ctx: &Context) -> &Comm {
    communicator(ctx.grid(), Span::All)
}

/// Fails on all ranks, with the file's name, if `outcome` is a failure on any. Collective.
pub fn agree<R>(ctx: &Context, path: &Path, outcome: Local<R>) -> Result<R> {
    let outcome = outcome.map_err(|cause| error(ErrorKind::Argument, format!("{}: {cause}", path.display())));
    Ok(all(ctx).agree(&comm::Arguments::of("solve"), outcome)?)
}

/// The same failure, for a cause that all ranks know.
pub fn refuse<R>(path: &Path, cause: impl Display) -> Result<R> {
    Err(format!("solve: {}: {cause}", path.display()).into())
}

pub fn unreadable(cause: std::io::Error) -> String {
    format!("cannot read it: {cause}")
}

pub fn unwritable(cause: std::io::Error) -> String {
    format!("cannot write it: {cause}")
}
