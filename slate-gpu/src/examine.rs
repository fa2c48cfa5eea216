//! The steps of [`open`](crate::open) for a diagnosis: they warn of nothing, and one rank's failure stops no other.

use std::rc::Rc;

use slate_core::comm::Comm;
use slate_core::device::Device;
use slate_core::tasks::Cores;

use crate::gpu::Gpu;
use crate::{Planned, TUNING, direct, placement, vendor};

pub use direct::{Verdict, wish};
pub use placement::Waste;

/// The GPU that a rank would take, opened.
pub struct Examined {
    /// The versions of its driver.
    pub driver: String,
    /// The files of the vendor's libraries.
    pub libraries: Vec<String>,
    /// The vendor's name for it.
    pub model: String,
    /// Its address on the PCI bus.
    pub bus: String,
    /// Its NUMA node, if the kernel says.
    pub numa: Option<usize>,
    /// Whether it is attached to cores of the rank's, if the kernel says.
    pub is_near: Option<bool>,
    /// The GPUs that the rank sees, by numbers that all ranks of the node share.
    pub visible: Vec<u128>,
    /// Which of those it is.
    pub ordinal: usize,
    gpu: Rc<Gpu>,
}

/// Why a rank has no GPU.
pub enum Lack {
    /// There is none, or it is hidden.
    Absent(String),
    /// There is one, or a driver that fails.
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
        let gpu = Gpu::shared(api, ordinal, Planned(TUNING)).map_err(Lack::Unusable)?;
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

    /// The GPU itself.
    pub fn device(&self) -> Rc<dyn Device> {
        self.gpu.clone()
    }

    /// Whether MPI may be given the GPUs' addresses. Collective over `all`, of which each must have a GPU.
    pub fn verdict(&self, all: &Comm, node: &Comm) -> Verdict {
        direct::judge(&self.gpu, all, node, wish(all))
    }
}
