//! Workspace, reserved in one piece before a routine touches anything.
//!
//! A routine's *plan* reserves its buffers in an arena. The plan runs twice: first on an arena that only
//! counts, and then, once that much has been allocated, for real.

use std::marker::PhantomData;
use std::rc::Rc;

use super::Context;
use super::arena::{ALIGNMENT, Arena, Pool, Pools};
use crate::device::{Allocation, Memory};
use crate::error::{ErrorKind, Result, error};
use crate::layout::Block;
use crate::scalar::Scalar;

/// Host memory that the caller lends a routine as workspace: up to two arrays. Their contents are lost.
#[derive(Clone, Copy, Default)]
pub struct Loan<'a> {
    arrays: [Pool; 2],
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> Loan<'a> {
    /// Lends `memory` too.
    #[must_use]
    pub fn and<T: Scalar>(self, memory: &'a mut [T]) -> Self {
        let start = memory.as_mut_ptr().cast::<u8>();
        let skipped = start.align_offset(ALIGNMENT);
        let capacity = size_of_val(memory).saturating_sub(skipped);
        let array = Pool { start: start.wrapping_add(skipped), capacity, ..Pool::default() };
        Self { arrays: [array, self.arrays[0]], ..self }
    }
}

/// An operand of the coming routine.
pub(super) struct OperandMemory {
    /// On the host.
    array: Block<u8>,
    /// On a GPU, if that had room.
    mirror: Option<Rc<Allocation>>,
}

/// While it lives, so does all that a routine's blocks point to.
pub(super) struct Reservation {
    _workspace: [Allocation; 4],
    _operands: Vec<OperandMemory>,
}

impl Context {
    /// Counts an operand among what the coming routine needs, and keeps its mirror until that has ended.
    pub(crate) fn note_operand(&self, array: Block<u8>, mirror: Option<Rc<Allocation>>) {
        let mut operands = self.operands.borrow_mut();
        operands.retain(|other| other.array.ptr() != array.ptr());
        operands.push(OperandMemory { array, mirror });
    }

    /// Allocates what `plan` reserves.
    pub(super) fn allocate<P>(&self, loan: Loan<'_>, plan: impl Fn(&mut Arena<'_>) -> P) -> Result<(P, Reservation)> {
        let new_arena = || {
            let mut arena = Arena::counting(self.place(), self.tuning, self.machine, &*self.device);
            arena.pools.lent = loan.arrays;
            arena
        };
        let mut counter = new_arena();
        plan(&mut counter);
        self.record.borrow_mut().workspace = counter.reserved();

        let operands = self.operands.take();
        let shortage = || {
            let bytes = operands
                .iter()
                .map(|operand| operand.array.len())
                .fold(counter.reserved().device, usize::saturating_add);
            let size = bytes.div_ceil(1 << 20);
            let name = self.device.name();
            error(ErrorKind::OutOfMemory, format!("a rank needs {size} MiB of {name} memory, and cannot have it"))
        };
        if !self.device.is_host() && operands.iter().any(|operand| operand.mirror.is_none()) {
            return Err(shortage());
        }
        let allocate = |kind: Memory, pool: Pool| Allocation::new(self.device.clone(), kind, pool.peak, "workspace");
        let Pools { device, exchange, pinned, host, .. } = counter.pools;
        let device = allocate(Memory::Device, device).map_err(|_| shortage())?;
        let exchange = allocate(Memory::Exchange, exchange).map_err(|_| shortage())?;
        let pinned = allocate(Memory::Pinned, pinned)?;
        let host = Allocation::new(self.host.clone(), Memory::Device, host.peak, "workspace")?;

        let mut arena = new_arena();
        arena.pools.device.start = device.ptr();
        arena.pools.exchange.start = exchange.ptr();
        arena.pools.pinned.start = pinned.ptr();
        arena.pools.host.start = host.ptr();
        Ok((plan(&mut arena), Reservation { _workspace: [device, exchange, pinned, host], _operands: operands }))
    }
}
