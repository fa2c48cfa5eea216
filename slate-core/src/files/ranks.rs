//! The ranks that read or write a file together, and how an error on one of them becomes the same error on all.

use std::fmt::Display;
use std::hash::Hash;
use std::path::Path;

use crate::comm::{Arguments, Comm, Grid, GridOrder, communicator, grid_on_any_thread};
use crate::context::{Context, Parts, Speeds};
use crate::error::{Error, ErrorKind, Result, error};
use crate::layout::Span;

/// A result on one rank, which has not been communicated to the other ranks yet.
pub type Local<T> = std::result::Result<T, String>;

/// A host context for file I/O. It arranges a grid's ranks in one row, which is the grid of the [slabs](super::Slab).
pub struct Files {
    pub(super) ctx: Context,
    routine: &'static str,
}

impl Files {
    /// Creates the context. Error messages name `routine`. Collective.
    pub fn new(grid: &Grid, routine: &'static str) -> Result<Self> {
        // SAFETY: this thread has a grid, so it may call MPI.
        let row = unsafe { grid_on_any_thread(communicator(grid, Span::All), 1, grid.size(), GridOrder::RowMajor) }?;
        Ok(Self {
            ctx: Parts { threads: Some(1), speeds: Speeds::Typical, ..Parts::default() }.assemble(&row)?,
            routine,
        })
    }

    /// The communicator of all the ranks.
    pub fn all(&self) -> &Comm {
        self.ctx.comm(Span::All)
    }

    /// Whether this is rank 0, which does whatever only one rank must do.
    pub fn is_first(&self) -> bool {
        self.all().rank() == 0
    }

    /// Fails on all ranks, with the file's name, if `outcome` is a failure on any. Collective.
    pub fn agree<R>(&self, path: &Path, outcome: Local<R>) -> Result<R> {
        let outcome = outcome.map_err(|cause| error(ErrorKind::File, format!("{}: {cause}", path.display())));
        self.all().agree(&Arguments::of(self.routine).with("the file's name", path), outcome)
    }

    /// Returns a `File` error in the format of [`Self::agree`], for a `cause` that all ranks already know. Not
    /// collective.
    pub fn refuse<R, E: From<Error>>(&self, path: &Path, cause: impl Display) -> Result<R, E> {
        Err(error(ErrorKind::File, format!("{}: {}: {cause}", self.routine, path.display())).into())
    }

    /// Fails unless `facts`, which describe a file, are equal on all ranks. Collective.
    pub fn require_same(&self, path: &Path, facts: impl Hash) -> Result<()> {
        let compared = self.all().agree(&Arguments::of(self.routine).with("the file", facts), Ok(()));
        compared.or_else(|_| {
            self.refuse(path, "the ranks see different files of this name; put it on a shared file system")
        })
    }
}

/// Formats the message for a read error.
pub fn unreadable(cause: impl Display) -> String {
    format!("cannot read it: {cause}")
}

pub(super) fn unwritable(cause: std::io::Error) -> String {
    format!("cannot write it: {cause}")
}
