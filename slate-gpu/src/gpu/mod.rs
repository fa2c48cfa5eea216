//! The state of one open GPU: its streams, memory pools and kernels.

pub mod cache;
pub mod compile;
pub mod launch;
mod memory;
mod method;
mod streams;
pub mod tables;
mod timing;
pub mod usage;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::mem::ManuallyDrop;
use std::rc::Rc;

use slate_core::comm::abort;
use slate_core::scalar::Precision;
use slate_core::tuning::{GpuAttributes, Tuning};

use crate::vendor::table::Failure;
use crate::vendor::{Api, Visible};
use launch::Kernels;
use memory::Pool;
pub use method::{MayUse, Method};
use streams::Streams;
pub use streams::{COPIES, Direction};
use tables::Ring;
use timing::Timing;

/// An open GPU. It belongs to the thread that opened it.
pub struct Gpu {
    pub api: &'static Api,
    pub identity: &'static Visible,
    pub attributes: GpuAttributes,
    /// The vendor's context for this GPU. See [`Dialect`](crate::vendor::Dialect).
    context: usize,
    /// The block sizes that are in effect.
    pub tuning: Cell<Tuning>,
    streams: Streams,
    pools: [RefCell<Pool>; 3],
    kernels: Kernels,
    /// Whether each method has passed its trial, for the methods that have been looked up so far.
    pub verdicts: RefCell<HashMap<(Method, Precision), bool>>,
    ring: Ring,
    timing: RefCell<Timing>,
    /// The names of the operations that were queued since the GPU last finished all its work. A fault in any of them
    /// may be reported by a later call, so a fatal error lists them all.
    unfinished: RefCell<BTreeSet<&'static str>>,
}

thread_local! {
    /// This thread's GPU. It is never dropped, because the driver may have shut down by the time that the thread ends.
    static SHARED: ManuallyDrop<OnceCell<Result<Rc<Gpu>, String>>> = const { ManuallyDrop::new(OnceCell::new()) };
}

impl Gpu {
    /// Returns the GPU that this thread has opened, if any.
    pub fn opened() -> Option<Rc<Self>> {
        SHARED.with(|shared| shared.get()?.clone().ok())
    }

    /// Returns the GPU that this thread has opened, or else opens the GPU with this ordinal, and sets its block sizes.
    /// All process grids of the thread share the GPU, because opening is slow, and so that a matrix can stay on the GPU
    /// from one grid to the next.
    pub fn shared(api: &'static Api, ordinal: usize, tuning: Tuning) -> Result<Rc<Self>, String> {
        let identity = &api.gpus[ordinal];
        let blame = |cause: String| format!("cannot use {} {identity}: {cause}", api.vendor.name());
        let gpu = SHARED
            .with(|shared| shared.get_or_init(|| Self::open(api, identity).map(Rc::new).map_err(blame)).clone())?;
        gpu.tuning.set(tuning);
        Ok(gpu)
    }

    fn open(api: &'static Api, identity: &'static Visible) -> Result<Self, String> {
        let describe = |failure: Failure| api.describe(&failure);
        let context = api.dialect.context_of(identity.device).map_err(describe)?;
        let _current = DeviceGuard::new(api, context).map_err(describe)?;
        let streams = Streams::new(api).map_err(describe)?;
        let pools = Pool::all(api).map_err(describe)?;
        let attributes = api.attributes(identity.device).map_err(describe)?;
        let kernels = Kernels::new(api, attributes.architecture.clone())?;
        Ok(Self {
            api,
            identity,
            attributes,
            context,
            tuning: Cell::new(Tuning::GPU),
            streams,
            pools,
            kernels,
            verdicts: RefCell::default(),
            ring: Ring::new(api).map_err(describe)?,
            timing: RefCell::default(),
            unfinished: RefCell::default(),
        })
    }

    /// Makes this GPU the calling thread's current device until the guard is dropped. The program may be using another
    /// device.
    pub fn enter(&self) -> DeviceGuard {
        self.or_abort(DeviceGuard::new(self.api, self.context))
    }

    /// Returns the result of a vendor's call, or ends the job if the call failed. A routine cannot recover from such a
    /// failure.
    pub fn or_abort<R>(&self, outcome: Result<R, Failure>) -> R {
        outcome.unwrap_or_else(|failure| self.fail(&self.api.describe(&failure)))
    }

    /// Ends the job with a message that names the GPU, the cause and the unfinished operations.
    pub fn fail(&self, cause: &str) -> ! {
        let operations = Vec::from_iter(self.unfinished.take()).join(", ");
        let suspects = if operations.is_empty() { operations } else { format!("; operations under way: {operations}") };
        abort(&format!("{} {}: {cause}{suspects}", self.api.vendor.name(), self.identity))
    }

    /// Records `operation` as unfinished, and makes this GPU current so that the operation can be queued.
    pub fn begin(&self, operation: &'static str) -> DeviceGuard {
        self.unfinished.borrow_mut().insert(operation);
        self.enter()
    }
}

/// Restores the calling thread's previous device when dropped.
pub struct DeviceGuard {
    api: &'static Api,
    earlier: Option<usize>,
}

impl DeviceGuard {
    fn new(api: &'static Api, context: usize) -> Result<Self, Failure> {
        let earlier = Some(api.dialect.current()?).filter(|&earlier| earlier != context);
        if earlier.is_some() {
            api.dialect.make_current(context)?;
        }
        Ok(Self { api, earlier })
    }
}

impl Drop for DeviceGuard {
    fn drop(&mut self) {
        if let Some(earlier) = self.earlier {
            // A failure is ignored: if the previous context has been destroyed, its owner gets an error from its next
            // call.
            let _ = self.api.dialect.make_current(earlier);
        }
    }
}
