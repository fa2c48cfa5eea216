//! The steps of [`open`](crate::open), for diagnostic tools. These steps print no warnings, and a failure on one rank
//! does not stop the other ranks.

use std::rc::Rc;

use slate_core::comm::Comm;
use slate_core::device::Device;
use slate_core::tasks::Cores;
use slate_core::tuning::Tuning;

use crate::gpu::Gpu;
use crate::{direct, placement, vendor};

pub use direct::{Verdict, wish};
pub use placement::Waste;

/// The GPU that a rank would use, opened for inspection.
pub struct Examined {
    /// The versions of the GPU's driver and kernel module.
    pub driver: String,
    /// The files of the vendor's libraries.
    pub libraries: Vec<String>,
    /// The vendor's name for the GPU model.
    pub model: String,
    /// The GPU's address on the PCI bus.
    pub bus: String,
    /// The GPU's NUMA node, if the operating system reports one.
    pub numa: Option<usize>,
    /// Whether the GPU is attached to any of the rank's cores, if the operating system reports that.
    pub is_near: Option<bool>,
    /// The GPUs that the rank sees, as identifiers that are the same on all ranks of the node.
    pub visible: Vec<u128>,
    /// The index of this GPU in `visible`.
    pub ordinal: usize,
    gpu: Rc<Gpu>,
}

/// Why a rank has no GPU.
pub enum Lack {
    /// The node has no GPU, or its GPUs are hidden from this rank.
    Absent(String),
    /// A GPU is present but cannot be used, or the driver fails.
    Unusable(String),
}

impl Examined {
    /// Picks and opens this rank's GPU. Collective over the ranks of a `node`.
    pub fn new(node: &Comm) -> Result<Self, Lack> {
        let api = vendor::api();
        let alike = Comm::split(node, api.is_ok().into(), node.rank());
        let is_present = || vendor::has_gpu() || vendor::has_broken_driver();
        let api = api.map_err(|cause| if is_present() { Lack::Unusable(cause) } else { Lack::Absent(cause) })?;
        let (ordinal, _) = placement::place(api, &alike);
        let gpu = Gpu::shared(api, ordinal, Tuning::GPU).map_err(Lack::Unusable)?;
        let gpus = &api.gpus;
        let identity = gpu.identity;
        Ok(Self {
            driver: api.driver(),
            libraries: api.libraries(),
            model: identity.model.clone(),
            bus: identity.bus.clone(),
            numa: identity.attribute("numa_node").and_then(|node| node.parse().ok()),
            is_near: placement::is_near(identity, &Cores::of_rank()),
            visible: (0..gpus.len()).map(|i| placement::distinct_uuid(&gpus[i], &gpus[..i])).collect(),
            ordinal,
            gpu,
        })
    }

    /// Returns the GPU as a [`Device`].
    pub fn device(&self) -> Rc<dyn Device> {
        self.gpu.clone()
    }

    /// Checks whether MPI may be given GPU addresses. Collective over `all`, in which every rank must have a GPU.
    pub fn verdict(&self, all: &Comm, node: &Comm) -> Verdict {
        direct::judge(&self.gpu, all, node, wish(all))
    }
}
