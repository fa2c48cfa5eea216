//! GPU back ends for the `slate` crate: implementations of `slate_core`'s device trait.

use std::rc::Rc;

use slate_core::comm::Grid;
use slate_core::device::Device;
use slate_core::error::{ErrorKind, Result, error};

/// The GPU for this rank of `grid`.
///
/// # Errors
/// `Unavailable`, naming what is missing. This version has no back end, so that is always the outcome.
pub fn open(_grid: &Grid) -> Result<Rc<dyn Device>> {
    Err(error(ErrorKind::Unavailable, "this build has no CUDA or HIP back end; choose the host as the target"))
}
