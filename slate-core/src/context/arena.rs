//! Hands a routine's plan its buffers, and counts them.

use std::collections::BTreeMap;

use super::{Machine, Mailboxes, Path, Staged};
use crate::device::{Sizing, Tuning};
use crate::layout::{Block, Place, Span};

pub(super) const ALIGNMENT: usize = 256;

/// The bytes of a workspace.
#[derive(Clone, Debug, Default)]
pub struct Reserved {
    /// On the host, pinned and lent ones included.
    pub host: usize,
    /// On the host too, but in small allocations that the routine makes as it goes.
    pub heap: usize,
    /// On a GPU.
    pub device: usize,
    /// What each stage uses of both.
    stages: BTreeMap<&'static str, usize>,
}

impl Reserved {
    /// All of them.
    pub fn total(&self) -> usize {
        total([self.host, self.heap, self.device])
    }

    /// What a stage uses: its own buffers, and those that outlive it. For one that has none, that is at most the least.
    pub fn of_stage(&self, name: &str) -> usize {
        self.stages.get(name).or(self.stages.values().min()).copied().unwrap_or(total([self.host, self.device]))
    }
}

/// Memory of one kind, which is handed out from its start.
#[derive(Clone, Copy, Default)]
pub(super) struct Pool {
    /// Null while the arena only counts.
    pub start: *mut u8,
    /// The bytes of a pool that the caller has lent. The others are allocated to fit.
    pub capacity: usize,
    pub used: usize,
    pub peak: usize,
}

impl Pool {
    fn reserve<T>(&mut self, rows: usize, cols: usize, name: impl FnOnce(*mut u8, usize) -> *mut u8) -> Block<T> {
        let bytes = padded::<T>(rows, cols);
        let start = if self.start.is_null() { self.start } else { name(self.start.wrapping_add(self.used), bytes) };
        self.used = self.used.saturating_add(bytes);
        self.peak = self.peak.max(self.used);
        // SAFETY: the reservation covers the pool's peak, and outlives the routine. Blocks from the
        // counting run are asked only for their shapes.
        unsafe { Block::from_raw(start.cast(), rows, cols, rows) }
    }

    fn block<T>(&mut self, rows: usize, cols: usize) -> Block<T> {
        self.reserve(rows, cols, |start, _| start)
    }
}

fn padded<T>(rows: usize, cols: usize) -> usize {
    rows.saturating_mul(cols).saturating_mul(size_of::<T>()).checked_next_multiple_of(ALIGNMENT).unwrap_or(usize::MAX)
}

#[derive(Clone, Copy, Default)]
pub(super) struct Pools {
    pub device: Pool,
    /// The device's memory that MPI is given.
    pub exchange: Pool,
    pub pinned: Pool,
    pub host: Pool,
    pub lent: [Pool; 2],
}

impl Pools {
    fn all(&mut self) -> impl Iterator<Item = &mut Pool> {
        [&mut self.device, &mut self.exchange, &mut self.pinned, &mut self.host].into_iter().chain(&mut self.lent)
    }
}

fn total(sizes: impl IntoIterator<Item = usize>) -> usize {
    sizes.into_iter().fold(0, usize::saturating_add)
}

/// Hands out packed blocks with undefined contents.
pub(crate) struct Arena<'a> {
    pub place: Place,
    pub tuning: Tuning,
    pub machine: Machine,
    pub device: &'a dyn Sizing,
    /// Whether the device's blocks come from the host's memory.
    on_host: bool,
    pub(super) pools: Pools,
    heap: usize,
    stages: BTreeMap<&'static str, usize>,
}

impl<'a> Arena<'a> {
    /// An arena whose blocks have no memory.
    pub fn counting(place: Place, tuning: Tuning, machine: Machine, device: &'a dyn Sizing) -> Self {
        Self {
            place,
            tuning,
            machine,
            device,
            on_host: device.is_host(),
            pools: Pools::default(),
            heap: 0,
            stages: BTreeMap::new(),
        }
    }

    /// What has been reserved so far.
    pub fn reserved(&self) -> Reserved {
        let Pools { device, exchange, pinned, host, lent } = self.pools;
        Reserved {
            device: total([device.peak, exchange.peak]),
            host: total([pinned, host].iter().chain(&lent).map(|pool| pool.peak)),
            heap: self.heap,
            stages: self.stages.clone(),
        }
    }

    /// Has the routine make sure of room for so many `bytes`, which one of its stages will allocate as it goes.
    pub fn leave_room_on_heap(&mut self, bytes: usize) {
        self.heap = self.heap.max(bytes);
    }

    /// A block on the host.
    pub fn host<T>(&mut self, rows: usize, cols: usize) -> Block<T> {
        let fits = |pool: &&mut Pool| pool.capacity > 0 && padded::<T>(rows, cols) <= pool.capacity - pool.used;
        self.pools.lent.iter_mut().find(fits).unwrap_or(&mut self.pools.host).block(rows, cols)
    }

    /// A block on the device.
    pub fn block<T>(&mut self, rows: usize, cols: usize) -> Block<T> {
        if self.on_host {
            return self.host(rows, cols);
        }
        self.pools.device.reserve(rows, cols, |start, bytes| self.device.name_buffer(start, bytes))
    }

    /// A block that the host can read and write too.
    pub fn staged<T>(&mut self, rows: usize, cols: usize) -> Staged<T> {
        let device = self.block(rows, cols);
        Staged { device, host: if self.on_host { device } else { self.pools.pinned.block(rows, cols) } }
    }

    /// A routine's buffers for two rounds of messages. They leave a loan to larger blocks.
    pub fn mailboxes(&mut self, path: Path) -> [Mailboxes<u8>; 2] {
        let ranks = self.place.count(Span::All);
        // A round of a sum takes at least an element from each rank, with as much room again.
        let bytes = if ranks > 1 { self.tuning.staging.max(2 * ranks * size_of::<[f64; 2]>()) } else { 0 };
        let mut mailbox = || {
            let both_sides = match path {
                _ if self.on_host => self.pools.host.block(bytes, 1),
                Path::Direct => self.pools.exchange.block(bytes, 1),
                Path::Staged => return self.staged(bytes, 1),
            };
            Staged { device: both_sides, host: both_sides }
        };
        [(); 2].map(|()| Mailboxes { outbox: mailbox(), inbox: mailbox() })
    }

    /// Reserves the buffers of one stage. Whatever is reserved afterwards shares their memory: so they keep nothing while
    /// that is used, and it keeps nothing while they are. The tests' device fails an algorithm that counts on either.
    pub fn stage<R>(&mut self, reserve: impl FnOnce(&mut Self) -> R) -> R {
        let mut before = self.pools;
        let buffers = reserve(self);
        self.pools.all().zip(before.all()).for_each(|(pool, before)| pool.used = before.used);
        buffers
    }

    /// The same for a stage that the routine records.
    pub fn named<R>(&mut self, name: &'static str, reserve: impl FnOnce(&mut Self) -> R) -> R {
        self.stage(|arena| {
            let buffers = reserve(arena);
            arena.stages.entry(name).or_insert(total(arena.pools.all().map(|pool| pool.used)));
            buffers
        })
    }

    /// Reserves buffers for use with [`Context::subgrid`](super::Context::subgrid).
    pub fn at<R>(&mut self, place: Place, reserve: impl FnOnce(&mut Self) -> R) -> R {
        let place = std::mem::replace(&mut self.place, place);
        let buffers = reserve(self);
        self.place = place;
        buffers
    }
}
