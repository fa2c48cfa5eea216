//! Hands a routine's plan its workspace buffers, and counts them.

use std::collections::BTreeMap;

use super::machine::Machine;
use super::mailbox::{Mailbox, Mailboxes, Path};
use super::staged::Staged;
use crate::comm::{Arrangement, NodeShape, Nodes};
use crate::device::Sizing;
use crate::layout::{Block, HostBlock, Place, Span};
use crate::tuning::Tuning;

/// Every buffer starts at a multiple of this many bytes.
pub(super) const ALIGNMENT: usize = 256;

/// The size of a workspace, in bytes.
#[derive(Clone, Debug, Default)]
pub struct Reserved {
    /// The buffers on the host, including pinned ones and those in arrays that the caller has lent.
    pub host: usize,
    /// The small allocations on the host that the routine makes while it runs.
    pub heap: usize,
    /// The buffers on a GPU.
    pub device: usize,
    /// For each named stage, the bytes in use on the host and the GPU together.
    stages: BTreeMap<&'static str, usize>,
}

impl Reserved {
    /// The bytes on the host and on the GPU together.
    pub fn total(&self) -> usize {
        total([self.host, self.heap, self.device])
    }

    /// The bytes in use during a stage: its own buffers, and those that outlive it. For a stage that has no buffers of
    /// its own, the smallest figure of any stage is an upper bound, and is returned.
    pub fn of_stage(&self, name: &str) -> usize {
        self.stages.get(name).or(self.stages.values().min()).copied().unwrap_or(total([self.host, self.device]))
    }
}

/// Memory of one kind, which is handed out from its start.
#[derive(Clone, Copy, Default)]
pub(super) struct Pool {
    /// The first byte. It is null while the arena only counts.
    pub start: *mut u8,
    /// The bytes that are allocated from `start` on.
    pub capacity: usize,
    pub used: usize,
    pub peak: usize,
}

impl Pool {
    /// Returns the address of a new buffer, which is null while the arena only counts.
    ///
    /// # Panics
    /// If the buffer does not fit the allocation. A plan has then asked for more than it did when it was counted.
    fn reserve(&mut self, bytes: usize) -> *mut u8 {
        let offset = self.used;
        self.used = self.used.saturating_add(bytes);
        self.peak = self.peak.max(self.used);
        if self.start.is_null() {
            return self.start;
        }
        assert!(self.used <= self.capacity, "a plan has reserved more workspace than it counted");
        self.start.wrapping_add(offset)
    }

    fn host_block<T>(&mut self, rows: usize, cols: usize) -> HostBlock<T> {
        // SAFETY: the buffer lies within the pool's allocation, which outlives the routine. Blocks from the counting
        // pass are asked only for their shapes.
        unsafe { HostBlock::from_raw(self.reserve(padded(rows, cols, size_of::<T>())).cast(), rows, cols, rows) }
    }
}

/// The bytes that a buffer takes up in a pool.
fn padded(rows: usize, cols: usize, element_size: usize) -> usize {
    rows.saturating_mul(cols).saturating_mul(element_size).checked_next_multiple_of(ALIGNMENT).unwrap_or(usize::MAX)
}

#[derive(Clone, Copy, Default)]
pub(super) struct Pools {
    pub device: Pool,
    /// The GPU memory that MPI is given on the direct path.
    pub exchange: Pool,
    pub pinned: Pool,
    pub host: Pool,
    /// The arrays that the caller has lent.
    pub lent: [Pool; 2],
}

impl Pools {
    fn all(&mut self) -> [&mut Pool; 6] {
        let [first, second] = &mut self.lent;
        [&mut self.device, &mut self.exchange, &mut self.pinned, &mut self.host, first, second]
    }

    /// The pool for a host buffer of this size: a lent array if one has room.
    fn for_host(&mut self, bytes: usize) -> &mut Pool {
        let fits = |pool: &&mut Pool| pool.capacity > 0 && bytes <= pool.capacity - pool.used;
        self.lent.iter_mut().find(fits).unwrap_or(&mut self.host)
    }

    /// Gives back everything that has been reserved since the pools were as `before`.
    fn rewind(&mut self, mut before: Self) {
        self.all().into_iter().zip(before.all()).for_each(|(pool, before)| pool.used = before.used);
    }
}

fn total(sizes: impl IntoIterator<Item = usize>) -> usize {
    sizes.into_iter().fold(0, usize::saturating_add)
}

/// Hands out packed blocks with undefined contents. It also holds the facts on which a plan may base its choices.
pub(crate) struct Arena<'a> {
    pub place: Place,
    pub node_shape: NodeShape,
    /// This rank's position in node order, among the ranks of its grid.
    pub seat: usize,
    /// The nodes of the context's grid. A forecast has none.
    pub(super) nodes: Option<&'a Nodes>,
    pub tuning: Tuning,
    pub machine: Machine,
    pub device: &'a dyn Sizing,
    pub(super) pools: Pools,
    heap: usize,
    stages: BTreeMap<&'static str, usize>,
}

impl<'a> Arena<'a> {
    /// An arena whose blocks have shapes but no memory.
    pub fn counting(place: Place, tuning: Tuning, machine: Machine, device: &'a dyn Sizing) -> Self {
        let node_shape = NodeShape::SINGLE;
        let seat = place.index(Span::All);
        Self {
            place,
            node_shape,
            seat,
            nodes: None,
            tuning,
            machine,
            device,
            pools: Pools::default(),
            heap: 0,
            stages: BTreeMap::new(),
        }
    }

    /// The size of everything that has been reserved so far.
    pub fn reserved(&self) -> Reserved {
        let Pools { device, exchange, pinned, host, lent } = self.pools;
        Reserved {
            device: total([device.peak, exchange.peak]),
            host: total([pinned.peak, host.peak, lent[0].peak, lent[1].peak]),
            heap: self.heap,
            stages: self.stages.clone(),
        }
    }

    /// Declares that a stage will allocate `bytes` on the heap while it runs. The routine checks for that much free
    /// memory before it starts.
    pub fn add_heap_headroom(&mut self, bytes: usize) {
        self.heap = self.heap.max(bytes);
    }

    /// Reserves a block on the host.
    pub fn host<T>(&mut self, rows: usize, cols: usize) -> HostBlock<T> {
        self.pools.for_host(padded(rows, cols, size_of::<T>())).host_block(rows, cols)
    }

    /// Reserves a block on the target.
    #[inline(never)]
    pub fn block<T>(&mut self, rows: usize, cols: usize) -> Block<T> {
        if self.device.is_host() {
            return self.host(rows, cols).for_host_target();
        }
        let bytes = padded(rows, cols, size_of::<T>());
        let start = self.pools.device.reserve(bytes);
        let start = if start.is_null() { start } else { self.device.name_buffer(start, bytes) };
        // SAFETY: the buffer lies within the pool's allocation, which outlives the routine.
        unsafe { Block::from_gpu_address(start.cast(), rows, cols, rows) }
    }

    /// Reserves a block on the target, and pinned memory through which the host can read and write it.
    #[inline(never)]
    pub fn staged<T>(&mut self, rows: usize, cols: usize) -> Staged<T> {
        let device = self.block(rows, cols);
        Staged { device, host: device.on_host().unwrap_or_else(|| self.pools.pinned.host_block(rows, cols)) }
    }

    /// Reserves a routine's buffers for two rounds of messages. They never use a lent array, which is kept for larger
    /// blocks.
    pub fn mailboxes(&mut self, path: Path) -> [Mailboxes<u8>; 2] {
        let ranks = self.place.count(Span::All);
        // A round of an all-reduce needs at least one element from each rank, and as much room again.
        let bytes = if ranks > 1 { self.tuning.mailbox_bytes.max(2 * ranks * size_of::<[f64; 2]>()) } else { 0 };
        let mut mailbox = || match path {
            _ if self.device.is_host() => Mailbox::direct(self.pools.host.host_block(bytes, 1).for_host_target()),
            Path::Direct => {
                let start = self.pools.exchange.reserve(padded(bytes, 1, 1));
                // SAFETY: the buffer lies within the pool's allocation, which outlives the routine.
                Mailbox::direct(unsafe { Block::from_gpu_address(start, bytes, 1, bytes) })
            }
            Path::Staged => Mailbox::staged(self.staged(bytes, 1)),
        };
        [(); 2].map(|()| Mailboxes { outbox: mailbox(), inbox: mailbox() })
    }

    /// Reserves the buffers of one stage. Whatever is reserved afterwards shares their memory, so neither keeps its
    /// contents while the other is in use. The tests' simulated device fails an algorithm that relies on either.
    pub fn stage<R>(&mut self, reserve: impl FnOnce(&mut Self) -> R) -> R {
        let before = self.pools;
        let buffers = reserve(self);
        self.pools.rewind(before);
        buffers
    }

    /// Like [`Arena::stage`], and also notes the stage's memory under its `name`, for the routine's record.
    pub fn named<R>(&mut self, name: &'static str, reserve: impl FnOnce(&mut Self) -> R) -> R {
        self.stage(|arena| {
            let buffers = reserve(arena);
            arena.note_stage(name);
            buffers
        })
    }

    fn note_stage(&mut self, name: &'static str) {
        self.stages.entry(name).or_insert(total(self.pools.all().map(|pool| pool.used)));
    }

    /// Reserves buffers for this rank's `place` in a [subgrid](crate::comm::Grid::subgrid).
    pub fn in_subgrid<R>(&mut self, place: Place, reserve: impl FnOnce(&mut Self) -> R) -> R {
        let in_subgrid = |nodes: &Nodes| nodes.renumbered(&|rank| (rank < place.q).then_some(rank)).seat_of(place.col);
        let seat = self.nodes.map_or(place.col, in_subgrid);
        self.at(place, self.node_shape.of_first(place.q, self.place.p), seat, reserve)
    }

    /// Reserves buffers for this rank's place in a [rearranged](crate::comm::Grid::rearranged) grid, if there is one.
    pub fn rearranged<R>(&mut self, grid: Option<Arrangement>, reserve: impl FnOnce(&mut Self) -> R) -> R {
        match grid {
            Some(grid) => self.at(grid.place_of(self.seat), grid.node_shape(self.node_shape.ranks), self.seat, reserve),
            None => reserve(self),
        }
    }

    fn at<R>(&mut self, place: Place, node_shape: NodeShape, seat: usize, reserve: impl FnOnce(&mut Self) -> R) -> R {
        let outer = (self.place, self.node_shape, self.seat);
        (self.place, self.node_shape, self.seat) = (place, node_shape, seat);
        let buffers = reserve(self);
        (self.place, self.node_shape, self.seat) = outer;
        buffers
    }
}
