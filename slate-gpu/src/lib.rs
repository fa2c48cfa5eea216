//! The CUDA and HIP back ends of the `slate` crate. One implementation of `slate_core`'s device trait serves both, and
//! calls each vendor's functions through a table. The vendors' libraries are loaded at run time.

mod device;
mod direct;
pub mod examine;
mod gpu;
mod ops;
mod per_thread;
mod placement;
pub mod reference;
mod sizing;
mod trials;
mod tuning;
mod vendor;

pub use gpu::compile::compile_all;
pub use gpu::usage::Usages;
pub use sizing::GpuSizing;
pub use vendor::{Vendor, assertions, has_gpu};

use std::rc::Rc;
use std::sync::OnceLock;

use slate_core::comm::{Arguments, Comm, Grid, Reduction, communicator};
use slate_core::context::{Parts, Path};
use slate_core::device::Device;
use slate_core::error::{ErrorKind, Result, error};
use slate_core::fenv::without_traps;
use slate_core::layout::Span;
use slate_core::process::Process;
use slate_core::settings::Reader;
use slate_core::tasks::local_rank;
use slate_core::tuning::{GpuRates, Tuning};

use gpu::Gpu;
use per_thread::PerThreadGpu;

/// A rank's GPU, ready for a context.
pub struct Opened {
    /// The GPU.
    pub device: Rc<dyn Device>,
    /// Whether MPI is given GPU memory directly, or messages are staged through the host. All ranks have the same
    /// value.
    pub path: Path,
    /// The least of the ranks' rates, where ranks that share a GPU share its rates. All ranks have the same value.
    pub rates: GpuRates,
}

impl Opened {
    /// Returns the `parts` of a context, with this GPU as the target.
    pub fn in_parts(self, parts: Parts) -> Parts {
        Parts { device: Some(self.device), path: self.path, gpu_rates: self.rates, ..parts }
    }
}

/// Picks and opens a GPU for each rank of `grid`, and decides whether messages go directly between the GPUs.
/// Collective.
///
/// `direct` asks for the direct path or for staging, and `tuning` sets the block sizes. Where either is `None`, the
/// environment decides. The panel width must not exceed that of [`Tuning::GPU`].
///
/// # Errors
/// Returns `Unavailable` on every rank, with what is missing, if any rank has no usable GPU. Returns `Inconsistent` if
/// the ranks' block sizes differ.
pub fn open(grid: &Grid, direct: Option<bool>, tuning: Option<Tuning>) -> Result<Opened> {
    without_traps(|| open_as(grid, direct, tuning, |gpu, _| gpu))
}

/// Like [`open`], but for a context that several threads may call, one at a time. Matrices of such a context cannot
/// stay on the GPU between calls.
///
/// # Errors
/// Fails in the same cases as [`open`].
pub fn open_for_any_thread(grid: &Grid) -> Result<Opened> {
    without_traps(|| {
        open_as(grid, None, None, |gpu, ordinal| {
            Rc::new(PerThreadGpu { api: gpu.api, ordinal, sizes: GpuSizing(gpu.tuning.get()) })
        })
    })
}

/// Implements [`open`]. The function `device` makes the returned device from this thread's GPU and its ordinal.
fn open_as(
    grid: &Grid,
    direct: Option<bool>,
    tuning: Option<Tuning>,
    device: fn(Rc<Gpu>, usize) -> Rc<dyn Device>,
) -> Result<Opened> {
    let all = communicator(grid, Span::All);
    let unavailable = |cause: String| error(ErrorKind::Unavailable, cause);
    let sizes = tuning.map_or_else(|| GpuSizing::new(Reader { warns: all.rank() == 0 }), GpuSizing);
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
    let gpu = all.agree(&arguments(Some(api.vendor)), Gpu::shared(api, ordinal, sizes.0).map_err(unavailable))?;
    let path = if all.size() > 1 && direct::decide(&gpu, all, &node, direct) { Path::Direct } else { Path::Staged };
    let rates = least_rates(&gpu, ordinal, all, &node);
    Ok(Opened { device: device(gpu, ordinal), path, rates })
}

/// Returns [`Opened::rates`] for the GPU with this `ordinal`. Collective over `all`, of which `node` is a part.
fn least_rates(gpu: &Gpu, ordinal: usize, all: &Comm, node: &Comm) -> GpuRates {
    let own = placement::distinct_uuid(gpu.identity, &gpu.api.gpus[..ordinal]).to_be_bytes();
    let sharers = node.collect(&own).chunks(own.len()).filter(|&uuid| uuid == own).count();
    let GpuRates { flops, single_flops, memory } = gpu.attributes.rates();
    let mut negated = [flops, single_flops, memory].map(|rate| -rate / sharers as f64);
    all.all_reduce(&mut negated, Reduction::Max);
    let [flops, single_flops, memory] = negated.map(|rate| -rate);
    GpuRates { flops, single_flops, memory }
}
