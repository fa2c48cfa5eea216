//! The CUDA and HIP back ends of the `slate` crate: one implementation of `slate_core`'s device trait, over a
//! table of each vendor's functions. The vendors' libraries are loaded at run time.

mod device;
mod direct;
pub mod examine;
mod gpu;
mod ops;
mod placement;
pub mod reference;
mod roaming;
mod trials;
mod tuning;
mod vendor;

pub use gpu::compile::compile_all;
pub use gpu::usage::Usages;
pub use tuning::TUNING;
pub use vendor::{Vendor, assertions, has_gpu};

use std::rc::Rc;
use std::sync::OnceLock;

use slate_core::comm::{Arguments, Grid, communicator};
use slate_core::context::Path;
use slate_core::device::{Device, Sizing, Tuning};
use slate_core::error::{ErrorKind, Result, error};
use slate_core::fenv::without_traps;
use slate_core::layout::Span;
use slate_core::process::Process;
use slate_core::settings::Reader;
use slate_core::tasks::local_rank;

use gpu::Gpu;
use roaming::Roaming;

/// Any GPU, for the size of a workspace.
#[derive(Clone, Copy)]
pub struct Planned(Tuning);

impl Planned {
    /// With the block sizes that the environment asks for.
    pub fn new(reader: Reader) -> Self {
        Self(tuning::tuning(reader))
    }
}

impl Sizing for Planned {
    fn tuning(&self) -> Tuning {
        self.0
    }

    fn sweeps_scratch(
        &self,
        precision: slate_core::scalar::Precision,
        shape: (usize, usize),
        band: usize,
        sweeps: usize,
    ) -> usize {
        ops::sweeps_scratch(self.0, precision, shape, band, sweeps)
    }

    fn lanes(&self) -> usize {
        128
    }
}

/// A rank's GPU, ready for a context.
pub struct Opened {
    /// The GPU.
    pub device: Rc<dyn Device>,
    /// How its blocks get to MPI. All ranks have the same answer.
    pub path: Path,
}

/// Picks a GPU for each rank of `grid`, and finds out how their messages can travel. `direct` is the caller's wish
/// for that, and `tuning` for the block sizes, or else the environment's. No panel is wider than in [`TUNING`]. Collective.
///
/// # Errors
/// `Unavailable` on every rank if any has no usable GPU, naming what is missing. `Inconsistent` if the sizes differ.
pub fn open(grid: &Grid, direct: Option<bool>, tuning: Option<Tuning>) -> Result<Opened> {
    without_traps(|| open_as(grid, direct, tuning, |gpu, _| gpu))
}

/// [`open`] for a context that other threads may call too, one at a time. Its matrices cannot stay on the GPU between calls.
///
/// # Errors
/// As for [`open`].
pub fn open_for_any_thread(grid: &Grid) -> Result<Opened> {
    without_traps(|| {
        open_as(grid, None, None, |gpu, ordinal| Rc::new(Roaming { api: gpu.api, ordinal, sizes: gpu.sizes.get() }))
    })
}

/// `device` gets this thread's GPU, and its ordinal.
fn open_as(
    grid: &Grid,
    direct: Option<bool>,
    tuning: Option<Tuning>,
    device: fn(Rc<Gpu>, usize) -> Rc<dyn Device>,
) -> Result<Opened> {
    let all = communicator(grid, Span::All);
    let unavailable = |cause: String| error(ErrorKind::Unavailable, cause);
    let sizes = tuning.map_or_else(|| Planned::new(Reader { loud: all.rank() == 0 }), Planned);
    let arguments = |vendor: Option<Vendor>| {
        Arguments::of("the target Devices").with("the GPUs' vendor", vendor).with("SLATE_GPU_TUNING", sizes.0)
    };

    // The vendors' runtimes do not work in a child that was forked after they started.
    static FIRST_USER: OnceLock<Process> = OnceLock::new();
    let api = match FIRST_USER.get_or_init(Process::current).is_ancestor() {
        true => Err("a forked child cannot use a GPU once its parent has; start it by spawning instead".to_owned()),
        false => vendor::api(),
    };
    let api = all.agree(&arguments(None), api.map_err(unavailable))?;
    let node = all.node(local_rank().unwrap_or(grid.rank()));
    let ordinal = placement::choose(api, all, &node);
    let gpu = all.agree(&arguments(Some(api.vendor)), Gpu::shared(api, ordinal, sizes).map_err(unavailable))?;
    let path = if all.size() > 1 && direct::decide(&gpu, all, &node, direct) { Path::Direct } else { Path::Staged };
    Ok(Opened { device: device(gpu, ordinal), path })
}
