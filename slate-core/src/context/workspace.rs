//! Allocates a routine's workspace in one piece, before the routine changes anything.
//!
//! A routine's *plan* reserves its buffers in an arena. The plan runs twice. The first pass only counts bytes. Once
//! that much has been allocated, the second pass hands out the real buffers, and each is checked to fit.

use std::marker::PhantomData;
use std::rc::Rc;

use super::Context;
use super::arena::{ALIGNMENT, Arena, Pool, Pools};
use crate::device::{Allocation, Memory};
use crate::error::{ErrorKind, Result, error};
use crate::layout::Block;
use crate::scalar::Scalar;

/// Up to two arrays on the host that the caller lends to a routine as workspace. Their contents are lost.
#[derive(Clone, Copy, Default)]
pub struct Loan<'a> {
    arrays: [Pool; 2],
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> Loan<'a> {
    /// Adds `memory` to the loan.
    #[must_use]
    pub fn and<T: Scalar>(self, memory: &'a mut [T]) -> Self {
        let start = memory.as_mut_ptr().cast::<u8>();
        let skipped = start.align_offset(ALIGNMENT);
        let capacity = size_of_val(memory).saturating_sub(skipped);
        let array = Pool { start: start.wrapping_add(skipped), capacity, ..Pool::default() };
        Self { arrays: [array, self.arrays[0]], ..self }
    }
}

/// The memory of one operand of the routine that is about to run.
pub(super) struct OperandMemory {
    /// The operand's array on the host.
    array: Block<u8>,
    /// The array's copy on the GPU, if the GPU had room for it.
    mirror: Option<Rc<Allocation>>,
}

/// Keeps all memory allocated that a routine's blocks point to.
pub(super) struct Reservation {
    _workspace: [Allocation; 4],
    _operands: Vec<OperandMemory>,
}

impl Context {
    /// Counts an operand among the memory that the next routine needs, and keeps its mirror until that routine ends.
    pub(crate) fn note_operand(&self, array: Block<u8>, mirror: Option<Rc<Allocation>>) {
        let mut operands = self.operands.borrow_mut();
        operands.retain(|other| other.array.ptr() != array.ptr());
        operands.push(OperandMemory { array, mirror });
    }

    /// Runs `plan` to count its buffers, allocates them, and runs it again to hand them out.
    pub(super) fn allocate(&self, loan: Loan<'_>, plan: &dyn Fn(&mut Arena<'_>)) -> Result<Reservation> {
        let new_arena = || {
            let mut arena = Arena::counting(self.place(), self.tuning, self.machine, &*self.device);
            arena.node_shape = self.grid.node_shape();
            arena.seat = self.grid.seat();
            arena.nodes = Some(self.grid.nodes());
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

        let pool_in = |memory: &Allocation| Pool { start: memory.ptr(), capacity: memory.bytes(), ..Pool::default() };
        let mut arena = new_arena();
        arena.pools.device = pool_in(&device);
        arena.pools.exchange = pool_in(&exchange);
        arena.pools.pinned = pool_in(&pinned);
        arena.pools.host = pool_in(&host);
        plan(&mut arena);
        Ok(Reservation { _workspace: [device, exchange, pinned, host], _operands: operands })
    }
}
