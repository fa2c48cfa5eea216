//! Workspace, reserved in one piece before a routine touches anything.
//!
//! A routine's *plan* takes its buffers from an arena. The plan runs twice: first on an arena that only
//! counts, and then, once that much has been allocated, for real.

use std::marker::PhantomData;

use super::Context;
use crate::device::{Allocation, Device, Memory, Tuning};
use crate::error::{ErrorKind, Result, error};
use crate::layout::{Block, Place};

const ALIGNMENT: usize = 256;

/// Host memory that the caller lends a routine as workspace. Its contents are lost.
#[derive(Clone, Copy, Default)]
pub struct Loan<'a> {
    start: Option<*mut u8>,
    bytes: usize,
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> Loan<'a> {
    /// Lends `memory`.
    pub fn new<T: crate::scalar::Scalar>(memory: &'a mut [T]) -> Self {
        let start = memory.as_mut_ptr().cast::<u8>();
        let skipped = start.align_offset(ALIGNMENT);
        Self {
            start: Some(start.wrapping_add(skipped)),
            bytes: size_of_val(memory).saturating_sub(skipped),
            borrow: PhantomData,
        }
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

/// Hands out packed blocks with undefined contents.
pub(crate) struct Arena<'a> {
    pub place: Place,
    pub tuning: Tuning,
    pub device: &'a dyn Device,
    /// Whether the device's blocks come from the host's memory.
    on_host: bool,
    device_pool: Pool,
    pinned_pool: Pool,
    /// Absent unless MPI is given the device's addresses.
    exchange_pool: Option<Pool>,
    host_pool: Pool,
    loan_pool: Pool,
    loan_bytes: usize,
}

impl Arena<'_> {
    /// A block on the host.
    pub fn host<T>(&mut self, rows: usize, cols: usize) -> Block<T> {
        let fits = padded::<T>(rows, cols) <= self.loan_bytes - self.loan_pool.used;
        (if fits && self.loan_bytes > 0 { &mut self.loan_pool } else { &mut self.host_pool }).take(rows, cols)
    }

    /// A block on the device.
    pub fn block<T>(&mut self, rows: usize, cols: usize) -> Block<T> {
        if self.on_host { self.host(rows, cols) } else { self.device_pool.take(rows, cols) }
    }

    /// A block that the host can read and write too.
    pub fn staged<T>(&mut self, rows: usize, cols: usize) -> Staged<T> {
        let device = self.block(rows, cols);
        Staged { device, host: if self.on_host { device } else { self.pinned_pool.take(rows, cols) } }
    }

    /// A buffer for messages, whose `host` side is the one for MPI.
    pub(super) fn messages(&mut self, bytes: usize) -> Staged<u8> {
        match self.exchange_pool.as_mut().map(|pool| pool.take(bytes, 1)) {
            Some(device) => Staged { device, host: device },
            None => self.staged(bytes, 1),
        }
    }

    /// Takes the buffers of one stage. Whatever is taken afterwards shares their memory.
    pub fn stage<R>(&mut self, take: impl FnOnce(&mut Self) -> R) -> R {
        let used = [self.device_pool.used, self.pinned_pool.used, self.host_pool.used, self.loan_pool.used];
        let buffers = take(self);
        [self.device_pool.used, self.pinned_pool.used, self.host_pool.used, self.loan_pool.used] = used;
        buffers
    }

    /// Takes buffers for use with [`Context::on_host`].
    pub fn for_host<R>(&mut self, take: impl FnOnce(&mut Self) -> R) -> R {
        let on_host = std::mem::replace(&mut self.on_host, true);
        let buffers = take(self);
        self.on_host = on_host;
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
        let arena = |[device, exchange, pinned, host]: [*mut u8; 4]| Arena {
            place: self.place(),
            tuning: self.tuning,
            device: &*self.device,
            on_host: self.device.is_host(),
            device_pool: Pool::new(device),
            pinned_pool: Pool::new(pinned),
            exchange_pool: self.direct.then(|| Pool::new(exchange)),
            host_pool: Pool::new(host),
            loan_pool: Pool::new(loan.start.unwrap_or(host)),
            loan_bytes: loan.bytes,
        };
        let mut counter = arena([std::ptr::null_mut(); 4]);
        plan(&mut counter);

        let (mirrors, exchanged) = (self.mirrors.take(), counter.exchange_pool.map_or(0, |pool| pool.peak));
        let shortage = || {
            let workspace = counter.device_pool.peak.saturating_add(exchanged);
            let bytes = mirrors.iter().fold(workspace, |bytes, (array, _)| bytes.saturating_add(array.len()));
            let (size, name) = (bytes.div_ceil(1 << 20), self.device.name());
            error(ErrorKind::OutOfMemory, format!("a rank needs {size} MiB of {name} memory, and cannot have it"))
        };
        let allocate = |kind: Memory, bytes: usize| Allocation::new(self.device.clone(), kind, bytes, "workspace");
        let mirrored = mirrors.iter().all(|&(_, exists)| exists);
        let on_device =
            |kind: Memory, bytes: usize| mirrored.then(|| allocate(kind, bytes).ok()).flatten().ok_or_else(shortage);
        let memory = [
            on_device(Memory::Device, counter.device_pool.peak)?,
            on_device(Memory::Exchange, exchanged)?,
            allocate(Memory::Pinned, counter.pinned_pool.peak)?,
            Allocation::new(self.host.clone(), Memory::Device, counter.host_pool.peak, "workspace")?,
        ];
        Ok((plan(&mut arena(memory.each_ref().map(Allocation::ptr))), memory))
    }
}
