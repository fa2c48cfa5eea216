//! For products whose operands do not fit a device: they stay on the host, and stream through it in slabs.

use std::ops::Range;
use std::ptr::NonNull;
use std::rc::Rc;

use super::Context;
use crate::comm::Arguments;
use crate::device::{Allocation, AnyOp, Device, Gemm, IndexedCopy, Masked, Memory, Op, Sizing, Tuning};
use crate::error::{ErrorKind, Result, error};
use crate::host::Host;
use crate::layout::{Block, Span, panels};
use crate::scalar::{Precision, Scalar};

/// Two each of A, B and C, so that the next ones arrive, and the last result leaves, during a product.
const SLABS: usize = 6;

/// A slab passes through pinned memory in this many pieces. The host's threads copy one while the device copies another.
const PIECES: usize = 4;

/// The sides of a slab that are tried, in panels. A smaller slab would spend its time in copies.
const SIDES: [(usize, usize); 6] = [(8, 1), (4, 1), (2, 1), (1, 1), (1, 2), (1, 4)];

/// A step of SUMMA streams all of C, so its panels are this much wider than usual.
const WIDER: usize = 4;

/// The host, except that plain products go to another device.
struct Streaming {
    host: Rc<Host>,
    memory: Allocation,
    /// Room for two pieces.
    pinned: Allocation,
    side: usize,
}

impl Context {
    /// This context with its device used only for products of `T`. Collective.
    pub(crate) fn streaming<T>(&self) -> Result<Self> {
        let allocate = |side: usize| {
            let take = |kind: Memory, elements: usize| {
                Allocation::new(self.device.clone(), kind, elements * size_of::<T>(), "slabs").ok()
            };
            let memory = take(Memory::Device, SLABS * side * side)?;
            let pinned = take(Memory::Pinned, 2 * side * side.div_ceil(PIECES))?;
            Some(Streaming { host: self.host.clone(), memory, pinned, side })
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
    /// As for [`Streaming::run`]. The slabs are this device's alone, and those of a product are not used by the copies beside it.
    unsafe fn multiply<T: Scalar>(&self, gemm: Gemm<T>) {
        let device = self.memory.device();
        let side = self.side;
        // SAFETY: the allocation is that large, and outlives the last wait.
        let all = unsafe { Block::<T>::from_raw(self.memory.ptr(), side * side, SLABS, 0) };
        let slab = |index: usize, like: Block<T>| {
            all.carve(index * side * side, like.stored().rows(), like.stored().cols()).oriented_like(like)
        };
        let upload = |index: usize, from: Block<T>| {
            // SAFETY: see above.
            unsafe { self.upload_slab(from.stored(), slab(index, from).stored()) };
            slab(index, from)
        };
        // SAFETY: see above.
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
            // SAFETY: see above.
            device.overlap(&mut || unsafe { device.submit(Op::Gemm(step.product).into()) }, &mut || {
                last.as_ref().map(download);
                next = steps.next();
            });
            last = Some(step);
        }
        last.as_ref().map(download);
    }

    /// The columns of each piece of a slab of this shape, and the pinned block that it passes through.
    fn pieces<T>(&self, slab: Block<T>) -> impl Iterator<Item = (Range<usize>, Block<T>)> {
        let room = self.side * self.side.div_ceil(PIECES);
        // SAFETY: the allocation is that large, and lives as long as this device.
        let pinned = unsafe { Block::<T>::from_raw(self.pinned.ptr(), room, 2, 0) };
        let columns = panels(0..slab.cols(), room / slab.rows()).enumerate();
        columns.map(move |(index, cols)| (cols.clone(), pinned.carve(index % 2 * room, slab.rows(), cols.len())))
    }

    /// # Safety
    /// The blocks are the caller's. It leaves the pinned memory idle, as it finds it.
    unsafe fn upload_slab<T: Scalar>(&self, from: Block<T>, to: Block<T>) {
        let device = self.memory.device();
        for (cols, piece) in self.pieces(to) {
            // SAFETY: passed on to the caller. The piece before the last has been waited for.
            unsafe {
                self.host.submit(Op::Copy(IndexedCopy::whole(from.col_range(cols.clone()), piece)).into());
                device.wait();
                device.upload(piece.cast(), to.col_range(cols).cast());
            }
        }
        device.wait();
    }

    /// # Safety
    /// As for [`Streaming::upload_slab`].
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
            unsafe { self.host.submit(Op::Copy(IndexedCopy::whole(piece, to.col_range(cols))).into()) };
        }
    }
}

/// A product of slabs.
struct Step<T> {
    product: Gemm<T>,
    /// The part of C that its result then is.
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

    /// A product keeps the calling thread busy with its copies, so no message overlaps it.
    fn overlap(&self, bulk: &mut dyn FnMut(), critical: &mut dyn FnMut()) {
        bulk();
        critical();
    }
}
