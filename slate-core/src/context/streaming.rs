//! Out-of-core products. Operands that do not fit a GPU stay on the host, and pass through the GPU in square slabs.

use std::ops::Range;
use std::ptr::NonNull;
use std::rc::Rc;

use super::Context;
use crate::comm::Arguments;
use crate::device::{Allocation, AnyOp, Device, Gemm, IndexedCopy, Masked, Memory, Op, Sizing};
use crate::error::{ErrorKind, Result, error};
use crate::host::Host;
use crate::layout::{Block, HostBlock, Span, panels};
use crate::scalar::{Precision, Scalar};
use crate::tuning::Tuning;
use crate::tuning::gpu::{STREAMED_PANEL_FACTOR, STREAMED_PIECES, STREAMED_SIDES};

/// The GPU holds two slabs each of A, B and C. So the next operands can arrive, and the last result can leave, during a
/// product.
const SLABS: usize = 6;

/// A target that is the host, except that products without a mask are streamed through a GPU.
struct Streaming {
    host: Rc<Host>,
    /// The GPU's memory for the slabs.
    memory: Allocation,
    /// Pinned memory for two pieces of a slab.
    pinned: Allocation,
    /// The order of a square slab.
    side: usize,
}

impl Context {
    /// This context with its GPU used only for streamed products of `T`. Collective.
    pub(crate) fn streaming<T>(&self) -> Result<Self> {
        let allocate = |side: usize| {
            let take = |kind: Memory, elements: usize| {
                Allocation::new(self.device.clone(), kind, elements * size_of::<T>(), "slabs").ok()
            };
            let memory = take(Memory::Device, SLABS * side * side)?;
            let pinned = take(Memory::Pinned, 2 * side * side.div_ceil(STREAMED_PIECES))?;
            Some(Streaming { host: self.host.clone(), memory, pinned, side })
        };
        let slabs =
            STREAMED_SIDES.into_iter().find_map(|(times, parts)| allocate((self.tuning.panel * times).div_ceil(parts)));
        let slabs = self
            .comm(Span::All)
            .agree(&Arguments::of("slabs"), slabs.ok_or(error(ErrorKind::OutOfMemory, "no room")))?;
        Ok(Self {
            tuning: Tuning { panel: STREAMED_PANEL_FACTOR * self.tuning.panel, ..self.tuning },
            ..self.on(Rc::new(slabs))
        })
    }
}

impl Streaming {
    /// # Safety
    /// The requirements are those of [`Device::submit`] on the host.
    unsafe fn run<T: Scalar>(&self, op: Op<T>) {
        // SAFETY: passed on to the caller.
        unsafe {
            match op {
                Op::Gemm(gemm) if matches!(gemm.masked, Masked::No) => self.multiply(gemm),
                _ => self.host.submit(op.checked_for(self)),
            }
        }
    }

    /// # Safety
    /// The requirements are those of [`Streaming::run`]. Nothing else uses the slabs, and the copies that overlap a
    /// product use other slabs than the product does.
    unsafe fn multiply<T: Scalar>(&self, gemm: Gemm<T>) {
        let device = self.memory.device();
        let side = self.side;
        // SAFETY: the allocation is that large, and outlives the last wait.
        let all = unsafe { self.memory.block::<T>(side * side, SLABS) };
        let slab = |index: usize, like: Block<T>| {
            all.carve(index * side * side, like.stored().rows(), like.stored().cols()).oriented_like(like)
        };
        let upload = |index: usize, from: Block<T>| {
            // SAFETY: see the function's note.
            unsafe { self.upload_slab(from.stored(), slab(index, from).stored()) };
            slab(index, from)
        };
        // SAFETY: see the function's note.
        let download = |step: &Step<T>| step.completes.inspect(|&to| unsafe { self.download_slab(step.product.c, to) });

        let tiles = panels(0..gemm.c.cols(), side)
            .flat_map(|cols| panels(0..gemm.c.rows(), side).map(move |rows| (rows, cols.clone())));
        let terms =
            tiles.enumerate().flat_map(|tile| panels(0..gemm.a.cols(), side).map(move |inner| (tile.clone(), inner)));
        let mut steps = terms.enumerate().map(|(step, ((tile, (rows, cols)), inner))| {
            let result = gemm.c.sub(rows.clone(), cols.clone());
            let starts = inner.start == 0;
            let product = Gemm {
                a: upload(step % 2, gemm.a.sub(rows, inner.clone())),
                b: upload(2 + step % 2, gemm.b.sub(inner.clone(), cols)),
                beta: if starts { gemm.beta } else { T::one() },
                c: if starts && !gemm.beta.is_zero() {
                    upload(4 + tile % 2, result)
                } else {
                    slab(4 + tile % 2, result)
                },
                ..gemm
            };
            Step { product, completes: (inner.end == gemm.a.cols()).then_some(result) }
        });
        let mut last = None;
        let mut next = steps.next();
        while let Some(step) = next.take() {
            // SAFETY: see the function's note.
            device.overlap(
                &mut || unsafe { device.submit(Op::Gemm(step.product).checked_for(&**device)) },
                &mut || {
                    last.as_ref().map(download);
                    next = steps.next();
                },
            );
            last = Some(step);
        }
        last.as_ref().map(download);
    }

    /// Cuts a slab into pieces of whole columns. Each comes with the pinned block that it passes through.
    fn pieces<T>(&self, slab: Block<T>) -> impl Iterator<Item = (Range<usize>, HostBlock<T>)> {
        let room = self.side * self.side.div_ceil(STREAMED_PIECES);
        // SAFETY: the allocation is that large, and lives as long as this device.
        let pinned = unsafe { self.pinned.host_block::<T>(room, 2) };
        let columns = panels(0..slab.cols(), room / slab.rows()).enumerate();
        columns.map(move |(index, cols)| (cols.clone(), pinned.carve(index % 2 * room, slab.rows(), cols.len())))
    }

    /// # Safety
    /// Nothing else may use the blocks. The pinned memory must be idle, and is left so.
    unsafe fn upload_slab<T: Scalar>(&self, from: Block<T>, to: Block<T>) {
        let device = self.memory.device();
        for (cols, piece) in self.pieces(to) {
            // SAFETY: passed on to the caller. The piece before the last has been waited for.
            unsafe {
                self.run(Op::Copy(IndexedCopy::whole(from.col_range(cols.clone()), piece.for_host_target())));
                device.wait();
                device.upload(piece.cast(), to.col_range(cols).cast());
            }
        }
        device.wait();
    }

    /// # Safety
    /// The requirements are those of [`Streaming::upload_slab`].
    unsafe fn download_slab<T: Scalar>(&self, from: Block<T>, to: Block<T>) {
        let device = self.memory.device();
        // SAFETY: passed on to the caller.
        let mut arriving = self
            .pieces(from)
            .inspect(|(cols, piece)| unsafe { device.download(from.col_range(cols.clone()).cast(), piece.cast()) });
        let mut next = arriving.next();
        while let Some((cols, piece)) = next {
            device.wait();
            next = arriving.next();
            // SAFETY: passed on to the caller. This piece has been waited for.
            unsafe { self.run(Op::Copy(IndexedCopy::whole(piece.for_host_target(), to.col_range(cols)))) };
        }
    }
}

/// A product of slabs.
struct Step<T> {
    product: Gemm<T>,
    /// The part of C that the result is copied to, if this is the last term of that part.
    completes: Option<Block<T>>,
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

    fn hemv_partial_sums(&self) -> usize {
        self.host.hemv_partial_sums()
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

    unsafe fn upload(&self, from: HostBlock<u8>, to: Block<u8>) {
        // SAFETY: passed on to the caller.
        unsafe { self.host.upload(from, to) };
    }

    unsafe fn download(&self, from: Block<u8>, to: HostBlock<u8>) {
        // SAFETY: passed on to the caller.
        unsafe { self.host.download(from, to) };
    }

    unsafe fn submit(&self, op: AnyOp) {
        // SAFETY: passed on to the caller.
        unsafe { crate::with_op!(op, |op| self.run(op)) };
    }

    fn wait(&self) {}

    /// A product keeps the calling thread busy with its copies, so no message overlaps it.
    fn overlap(&self, bulk: &mut dyn FnMut(), critical: &mut dyn FnMut()) {
        bulk();
        critical();
    }
}
