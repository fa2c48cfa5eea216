//! For products whose operands do not fit a device: they stay on the host, and stream through it in slabs.

use std::ptr::NonNull;
use std::rc::Rc;

use super::Context;
use crate::comm::Arguments;
use crate::device::{Allocation, AnyOp, Device, Gemm, Masked, Memory, Op, Sizing, Tuning};
use crate::error::{ErrorKind, Result, error};
use crate::host::Host;
use crate::layout::{Block, Span, panels};
use crate::scalar::{Precision, Scalar};

/// One slab of C, and two each of A and B, so that the next pair arrives during a product.
const SLABS: usize = 5;

/// The sides of a slab that are tried, in panels. A smaller slab would spend its time in copies.
const SIDES: [(usize, usize); 6] = [(8, 1), (4, 1), (2, 1), (1, 1), (1, 2), (1, 4)];

/// A step of SUMMA streams all of C, so its panels are this much wider than usual.
const WIDER: usize = 4;

/// The host, except that plain products go to another device.
struct Streaming {
    host: Rc<Host>,
    memory: Allocation,
    side: usize,
}

impl Context {
    /// This context with its device used only for products of `T`. Collective.
    pub(crate) fn streaming<T>(&self) -> Result<Self> {
        let allocate = |side: usize| {
            let memory =
                Allocation::new(self.device.clone(), Memory::Device, SLABS * side * side * size_of::<T>(), "slabs")
                    .ok()?;
            Some(Streaming { host: self.host.clone(), memory, side })
        };
        let slabs = SIDES.into_iter().find_map(|(times, parts)| allocate((self.tuning.panel * times).div_ceil(parts)));
        let slabs = self
            .comm(Span::All)
            .agree(&Arguments::of("slabs"), slabs.ok_or(error(ErrorKind::OutOfMemory, "no room")))?;
        Ok(Self { tuning: Tuning { panel: WIDER * self.tuning.panel, ..self.tuning }, ..self.on(Rc::new(slabs)) })
    }
}

impl Streaming {
    /// # Safety
    /// As for [`Device::submit`] on the host.
    unsafe fn run<T: Scalar>(&self, op: Op<T>) {
        // SAFETY: passed on to the caller.
        unsafe {
            match op {
                Op::Gemm(gemm) if matches!(gemm.masked, Masked::No) => self.multiply(gemm),
                _ => self.host.submit(op.into()),
            }
        }
    }

    /// # Safety
    /// As for [`Streaming::run`]. The slabs are this device's alone, and a pair is filled while the other is multiplied.
    unsafe fn multiply<T: Scalar>(&self, gemm: Gemm<T>) {
        let device = self.memory.device();
        let side = self.side;
        // SAFETY: the allocation is that large, and outlives the wait below.
        let all = unsafe { Block::<T>::from_raw(self.memory.ptr(), side * side, SLABS, 0) };
        let slab = |index: usize, like: Block<T>| {
            all.carve(index * side * side, like.stored().rows(), like.stored().cols()).oriented_like(like)
        };
        let upload = |index: usize, from: Block<T>| {
            // SAFETY: see above.
            unsafe { device.upload(from.cast(), slab(index, from).cast()) };
            slab(index, from)
        };
        for (rows, cols) in panels(0..gemm.c.cols(), side)
            .flat_map(|cols| panels(0..gemm.c.rows(), side).map(move |rows| (rows, cols.clone())))
        {
            let result = gemm.c.sub(rows.clone(), cols.clone());
            let c = if gemm.beta.is_zero() { slab(0, result) } else { upload(0, result) };
            let mut steps = panels(0..gemm.a.cols(), side).enumerate().map(|(step, inner)| Gemm {
                a: upload(1 + step % 2, gemm.a.sub(rows.clone(), inner.clone())),
                b: upload(3 + step % 2, gemm.b.sub(inner, cols.clone())),
                beta: if step == 0 { gemm.beta } else { T::one() },
                c,
                ..gemm
            });
            let mut next = steps.next();
            while let Some(step) = next {
                // SAFETY: see above.
                device.overlap(&mut || unsafe { device.submit(Op::Gemm(step).into()) }, &mut || next = steps.next());
            }
            // SAFETY: see above.
            unsafe { device.download(c.cast(), result.cast()) };
        }
        device.wait();
    }
}

impl Sizing for Streaming {
    fn is_host(&self) -> bool {
        true
    }

    fn tuning(&self) -> Tuning {
        self.host.tuning()
    }

    fn sweeps_scratch(&self, precision: Precision, shape: (usize, usize), band: usize, sweeps: usize) -> usize {
        self.host.sweeps_scratch(precision, shape, band, sweeps)
    }

    fn spare_columns(&self) -> usize {
        self.host.spare_columns()
    }

    fn lanes(&self) -> usize {
        self.host.lanes()
    }
}

impl Device for Streaming {
    fn name(&self) -> &'static str {
        self.memory.device().name()
    }

    fn allocate(&self, kind: Memory, bytes: usize) -> Option<NonNull<u8>> {
        self.host.allocate(kind, bytes)
    }

    unsafe fn free(&self, kind: Memory, ptr: NonNull<u8>, bytes: usize) {
        // SAFETY: passed on to the caller.
        unsafe { self.host.free(kind, ptr, bytes) }
    }

    unsafe fn upload(&self, from: Block<u8>, to: Block<u8>) {
        // SAFETY: passed on to the caller.
        unsafe { self.host.upload(from, to) };
    }

    unsafe fn download(&self, from: Block<u8>, to: Block<u8>) {
        // SAFETY: passed on to the caller.
        unsafe { self.host.download(from, to) };
    }

    unsafe fn submit(&self, op: AnyOp) {
        // SAFETY: passed on to the caller.
        unsafe { crate::with_op!(op, |op| self.run(op)) };
    }

    fn wait(&self) {}

    /// Copies of memory that is not pinned keep the calling thread busy, so nothing overlaps them.
    fn overlap(&self, bulk: &mut dyn FnMut(), critical: &mut dyn FnMut()) {
        bulk();
        critical();
    }
}
