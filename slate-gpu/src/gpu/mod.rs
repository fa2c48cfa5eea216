//! One GPU, as a [`Device`].

pub mod cache;
pub mod compile;
pub mod launch;
mod memory;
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

use crate::trials::Method;
use crate::vendor::table::Failure;
use crate::vendor::{Api, Visible};
use crate::{Planned, TUNING};
use launch::Kernels;
use memory::Pool;
use streams::Streams;
pub use streams::{COPIES, Way};
use tables::Ring;
use timing::Timing;

pub struct Gpu {
    pub api: &'static Api,
    pub identity: &'static Visible,
    context: usize,
    pub sizes: Cell<Planned>,
    streams: Streams,
    pools: [RefCell<Pool>; 3],
    kernels: Kernels,
    pub verdicts: RefCell<HashMap<(Method, Precision), bool>>,
    ring: Ring,
    timing: RefCell<Timing>,
    /// What has been queued since all was last finished. A fault in any of it may come to light in a later call.
    unfinished: RefCell<BTreeSet<&'static str>>,
}

thread_local! {
    /// It is never dropped: by the time that a thread ends, the driver may have.
    static SHARED: ManuallyDrop<OnceCell<Result<Rc<Gpu>, String>>> = const { ManuallyDrop::new(OnceCell::new()) };
}

impl Gpu {
    /// The GPU that this thread has opened.
    pub fn opened() -> Option<Rc<Self>> {
        SHARED.with(|shared| shared.get()?.clone().ok())
    }

    /// The GPU that this thread has opened, or else the one with this ordinal. All grids share it, since opening
    /// takes long, and so that a matrix can stay there between them.
    pub fn shared(api: &'static Api, ordinal: usize, sizes: Planned) -> Result<Rc<Self>, String> {
        let identity = &api.gpus[ordinal];
        let blame = |cause: String| format!("cannot use {} {identity}: {cause}", api.vendor.name());
        let gpu = SHARED
            .with(|shared| shared.get_or_init(|| Self::open(api, identity).map(Rc::new).map_err(blame)).clone())?;
        gpu.sizes.set(sizes);
        Ok(gpu)
    }

    fn open(api: &'static Api, identity: &'static Visible) -> Result<Self, String> {
        let describe = |failure: Failure| api.describe(&failure);
        let context = api.dialect.context_of(identity.device).map_err(describe)?;
        let _current = Current::new(api, context).map_err(describe)?;
        let streams = Streams::new(api).map_err(describe)?;
        let pools = Pool::all(api).map_err(describe)?;
        let kernels = Kernels::new(api, api.dialect.architecture(identity.device).map_err(describe)?)?;
        Ok(Self {
            api,
            identity,
            context,
            sizes: Cell::new(Planned(TUNING)),
            streams,
            pools,
            kernels,
            verdicts: RefCell::default(),
            ring: Ring::new(api).map_err(describe)?,
            timing: RefCell::default(),
            unfinished: RefCell::default(),
        })
    }

    /// Makes this the calling thread's device for a while. The program may be using another.
    pub fn enter(&self) -> Current {
        self.must(Current::new(self.api, self.context))
    }

    /// A failure in mid-routine ends the job.
    pub fn must<R>(&self, outcome: Result<R, Failure>) -> R {
        outcome.unwrap_or_else(|failure| self.fail(&self.api.describe(&failure)))
    }

    pub fn fail(&self, cause: &str) -> ! {
        let operations = Vec::from_iter(self.unfinished.take()).join(", ");
        let suspects = if operations.is_empty() { operations } else { format!("; operations under way: {operations}") };
        abort(&format!("{} {}: {cause}{suspects}", self.api.vendor.name(), self.identity))
    }

    /// Enters the device to queue `operation`.
    pub fn begin(&self, operation: &'static str) -> Current {
        self.unfinished.borrow_mut().insert(operation);
        self.enter()
    }
}

/// Gives the calling thread its earlier device back when dropped.
pub struct Current {
    api: &'static Api,
    earlier: Option<usize>,
}

impl Current {
    fn new(api: &'static Api, context: usize) -> Result<Self, Failure> {
        let earlier = Some(api.dialect.current()?).filter(|&earlier| earlier != context);
        if earlier.is_some() {
            api.dialect.make_current(context)?;
        }
        Ok(Self { api, earlier })
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        if let Some(earlier) = self.earlier {
            // If that context has gone, its owner will hear of it.
            let _ = self.api.dialect.make_current(earlier);
        }
    }
}
