//! Workspace, reserved in one piece before a routine touches anything.
//!
//! A routine's *plan* takes its buffers from an arena. The plan runs twice: first on an arena that only
//! counts, and then, once that much has been allocated, for real.

use std::marker::PhantomData;

use super::{Context, Machine};
use crate::device::{Allocation, Memory, Sizing, Tuning};
use crate::error::{ErrorKind, Result, error};
use crate::layout::{Block, Place, Span};

const ALIGNMENT: usize = 256;

/// Host memory that the caller lends a routine as workspace: up to two arrays. Their contents are lost.
#[derive(Clone, Copy, Default)]
pub struct Loan<'a> {
    /// The start and the bytes of each.
    arrays: [Option<(*mut u8, usize)>; 2],
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> Loan<'a> {
    /// Lends `memory` too.
    #[must_use]
    pub fn and<T: crate::scalar::Scalar>(self, memory: &'a mut [T]) -> Self {
        let start = memory.as_mut_ptr().cast::<u8>();
        let skipped = start.align_offset(ALIGNMENT);
        let array = size_of_val(memory).checked_sub(skipped).map(|bytes| (start.wrapping_add(skipped), bytes));
        Self { arrays: [array, self.arrays[0]], ..self }
    }
}

/// The bytes of a workspace.
#[derive(Clone, Debug, Default)]
pub struct Reserved {
    /// On the host, pinned and lent ones included.
    pub host: usize,
    /// On a GPU.
    pub device: usize,
    /// What each stage uses of both.
    stages: Vec<(&'static str, usize)>,
}

impl Reserved {
    /// On both.
    pub fn total(&self) -> usize {
        self.host.saturating_add(self.device)
    }

    /// What a stage uses: its own buffers, and those that outlive it. For one that has none, that is at most the least.
    pub fn of_stage(&self, name: &str) -> usize {
        let own = self.stages.iter().find(|(stage, _)| *stage == name);
        own.or(self.stages.iter().min_by_key(|(_, bytes)| bytes)).map_or(self.total(), |&(_, bytes)| bytes)
    }
}

/// A packed block on the device, and its twin on the host. On the host they are one.
pub(crate) struct Staged<T> {
    pub device: Block<T>,
    pub host: Block<T>,
}

impl<T> Clone for Staged<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Staged<T> {}

impl<T> Staged<T> {
    /// Whether there is anything to copy between the sides.
    pub fn has_two_sides(&self) -> bool {
        !self.host.is_empty() && self.host.ptr() != self.device.ptr()
    }

    /// As [`Block::carve`].
    pub fn carve(self, offset: usize, rows: usize, cols: usize) -> Self {
        Self { device: self.device.carve(offset, rows, cols), host: self.host.carve(offset, rows, cols) }
    }

    /// As [`Block::cast`].
    pub fn cast<U>(self) -> Staged<U> {
        Staged { device: self.device.cast(), host: self.host.cast() }
    }
}

#[derive(Clone, Copy)]
struct Pool {
    start: *mut u8,
    used: usize,
    peak: usize,
}

impl Pool {
    fn new(start: *mut u8) -> Self {
        Self { start, used: 0, peak: 0 }
    }

    fn take<T>(&mut self, rows: usize, cols: usize) -> Block<T> {
        let ptr = self.start.wrapping_add(self.used);
        self.used = self.used.saturating_add(padded::<T>(rows, cols));
        self.peak = self.peak.max(self.used);
        // SAFETY: the reservation covers the pool's peak, and outlives the routine. Blocks from the
        // counting run are dropped unused.
        unsafe { Block::from_raw(ptr.cast(), rows, cols, rows) }
    }
}

fn padded<T>(rows: usize, cols: usize) -> usize {
    rows.saturating_mul(cols).saturating_mul(size_of::<T>()).checked_next_multiple_of(ALIGNMENT).unwrap_or(usize::MAX)
}

/// The pools of an arena. The first four are allocated.
const DEVICE: usize = 0;
const EXCHANGE: usize = 1;
const PINNED: usize = 2;
const HOST: usize = 3;
const LENT: usize = 4;

/// Hands out packed blocks with undefined contents.
pub(crate) struct Arena<'a> {
    pub place: Place,
    pub tuning: Tuning,
    pub machine: Machine,
    pub device: &'a dyn Sizing,
    /// Whether the device's blocks come from the host's memory.
    on_host: bool,
    /// Whether MPI is given the device's addresses.
    direct: bool,
    pools: [Pool; LENT + 2],
    lent: [usize; 2],
    stages: Vec<(&'static str, usize)>,
}

impl<'a> Arena<'a> {
    /// An arena whose blocks have no memory.
    pub fn counting(place: Place, tuning: Tuning, machine: Machine, device: &'a dyn Sizing, direct: bool) -> Self {
        let pools = [Pool::new(std::ptr::null_mut()); LENT + 2];
        Self {
            place,
            tuning,
            machine,
            device,
            on_host: device.is_host(),
            direct,
            pools,
            lent: [0; 2],
            stages: Vec::new(),
        }
    }

    /// What has been taken so far.
    pub fn reserved(&self) -> Reserved {
        let sum = |pools: &[Pool]| pools.iter().fold(0usize, |bytes, pool| bytes.saturating_add(pool.peak));
        Reserved { device: sum(&self.pools[..PINNED]), host: sum(&self.pools[PINNED..]), stages: self.stages.clone() }
    }

    /// A block on the host.
    pub fn host<T>(&mut self, rows: usize, cols: usize) -> Block<T> {
        let fits = |&index: &usize| {
            self.lent[index] > 0 && padded::<T>(rows, cols) <= self.lent[index] - self.pools[LENT + index].used
        };
        let pool = (0..2).find(fits).map_or(HOST, |index| LENT + index);
        self.pools[pool].take(rows, cols)
    }

    /// A block on the device.
    pub fn block<T>(&mut self, rows: usize, cols: usize) -> Block<T> {
        if self.on_host { self.host(rows, cols) } else { self.pools[DEVICE].take(rows, cols) }
    }

    /// A block that the host can read and write too.
    pub fn staged<T>(&mut self, rows: usize, cols: usize) -> Staged<T> {
        let device = self.block(rows, cols);
        Staged { device, host: if self.on_host { device } else { self.pools[PINNED].take(rows, cols) } }
    }

    /// A routine's buffers for messages, whose `host` sides are the ones for MPI. They leave a loan to larger blocks.
    pub fn staging(&mut self) -> [Staged<u8>; 4] {
        let ranks = self.place.count(Span::All);
        let bytes = if ranks > 1 { self.tuning.staging * ranks.div_ceil(32) } else { 0 };
        [(); 4].map(|()| match (self.direct, self.on_host) {
            (false, false) => self.staged(bytes, 1),
            (direct, _) => {
                let both = self.pools[if direct { EXCHANGE } else { HOST }].take(bytes, 1);
                Staged { device: both, host: both }
            }
        })
    }

    /// Takes the buffers of one stage. Whatever is taken afterwards shares their memory.
    pub fn stage<R>(&mut self, take: impl FnOnce(&mut Self) -> R) -> R {
        let before = self.pools;
        let buffers = take(self);
        self.pools.iter_mut().zip(before).for_each(|(pool, before)| pool.used = before.used);
        buffers
    }

    /// The same for a stage that the routine records.
    pub fn named<R>(&mut self, name: &'static str, take: impl FnOnce(&mut Self) -> R) -> R {
        self.stage(|arena| {
            let buffers = take(arena);
            arena.stages.push((name, arena.pools.iter().fold(0, |bytes, pool| pool.used.saturating_add(bytes))));
            buffers
        })
    }

    /// Takes buffers for use with [`Context::on_host`].
    pub fn for_host<R>(&mut self, take: impl FnOnce(&mut Self) -> R) -> R {
        let on_host = std::mem::replace(&mut self.on_host, true);
        let buffers = take(self);
        self.on_host = on_host;
        buffers
    }

    /// Takes buffers for use with [`Context::crew`].
    pub fn at<R>(&mut self, place: Place, take: impl FnOnce(&mut Self) -> R) -> R {
        let place = std::mem::replace(&mut self.place, place);
        let buffers = take(self);
        self.place = place;
        buffers
    }
}

/// An operand's array on the host, and whether it has got its mirror on the device.
pub(super) type Mirror = (Block<u8>, bool);

impl Context {
    /// Counts an operand's mirror among what the coming routine needs.
    pub(crate) fn note_mirror(&self, array: Block<u8>, exists: bool) {
        let mut mirrors = self.mirrors.borrow_mut();
        mirrors.retain(|(other, _)| other.ptr() != array.ptr());
        mirrors.push((array, exists));
    }

    /// Allocates what `plan` takes. Its buffers are valid while the allocations live.
    pub(super) fn reserve<P>(
        &self,
        loan: Loan<'_>,
        plan: impl Fn(&mut Arena<'_>) -> P,
    ) -> Result<(P, [Allocation; 4])> {
        let arena = |starts: [*mut u8; LENT]| {
            let mut arena = Arena::counting(self.place(), self.tuning, self.machine, &*self.device, self.direct);
            let lent = loan.arrays.map(Option::unwrap_or_default);
            let starts = starts.into_iter().chain(lent.map(|(start, _)| start));
            arena.pools.iter_mut().zip(starts).for_each(|(pool, start)| pool.start = start);
            Arena { lent: lent.map(|(_, bytes)| bytes), ..arena }
        };
        let mut counter = arena([std::ptr::null_mut(); LENT]);
        plan(&mut counter);
        self.record.borrow_mut().workspace = counter.reserved();

        let (mirrors, peaks) = (self.mirrors.take(), counter.pools.map(|pool| pool.peak));
        let shortage = || {
            let workspace = counter.reserved().device;
            let bytes = mirrors.iter().fold(workspace, |bytes, (array, _)| bytes.saturating_add(array.len()));
            let (size, name) = (bytes.div_ceil(1 << 20), self.device.name());
            error(ErrorKind::OutOfMemory, format!("a rank needs {size} MiB of {name} memory, and cannot have it"))
        };
        let allocate = |kind: Memory, bytes: usize| Allocation::new(self.device.clone(), kind, bytes, "workspace");
        let mirrored = mirrors.iter().all(|&(_, exists)| exists);
        let on_device =
            |kind: Memory, bytes: usize| mirrored.then(|| allocate(kind, bytes).ok()).flatten().ok_or_else(shortage);
        let memory = [
            on_device(Memory::Device, peaks[DEVICE])?,
            on_device(Memory::Exchange, peaks[EXCHANGE])?,
            allocate(Memory::Pinned, peaks[PINNED])?,
            Allocation::new(self.host.clone(), Memory::Device, peaks[HOST], "workspace")?,
        ];
        Ok((plan(&mut arena(memory.each_ref().map(Allocation::ptr))), memory))
    }
}
