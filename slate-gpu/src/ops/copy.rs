//! Copies and sums through index maps. One kernel launch does several copies, such as a transfer's pieces for all
//! peers.

use slate_core::device::IndexedCopy;
use slate_core::layout::{Block, Run};
use slate_core::scalar::Scalar;
use slate_core::tuning::gpu::SHORT_RUN;

use super::parameters::{encoded, strides};
use crate::gpu::Gpu;
use crate::gpu::launch::{MAX_BLOCKS, Threads, launch};
use crate::gpu::tables::MAX_TABLE_BYTES;

/// The size of a table, in 64-bit words.
const TABLE_WORDS: usize = MAX_TABLE_BYTES / size_of::<usize>();

/// The most entries for one map. Each takes three words, and the table must hold the two maps of a piece.
const MAX_ENTRIES: usize = TABLE_WORDS / 6;

/// The size of the kernel's `Piece`, in words.
const PIECE_WORDS: usize = 15;

/// Copies `from` to `to`.
pub fn assign<T: Scalar>(gpu: &Gpu, from: Block<T>, to: Block<T>) {
    run(gpu, &[IndexedCopy::whole(from, to)]);
}

/// Runs the `copies`, which are [alike](slate_core::device::Device::submit_copies). They take more than one launch
/// only if their maps exceed a table.
pub fn run<T: Scalar>(gpu: &Gpu, copies: &[IndexedCopy<T>]) {
    let Some(first) = copies.first() else { return };
    if let Some([from, to]) = plain_blocks(first).filter(|_| copies.len() == 1) {
        let threads = Threads::Plane(to.rows(), to.cols());
        // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
        return unsafe {
            launch!(gpu, T, c"copy_plain", threads, from.ptr(), from.ld(), to.ptr(), to.ld(), to.rows(), to.cols())
        };
    }
    let mut batch = Batch::default();
    for copy in copies {
        for rows in copy.rows.as_slice().chunks(MAX_ENTRIES) {
            for cols in copy.cols.as_slice().chunks(MAX_ENTRIES) {
                let maps = [rows, cols].map(Map::new);
                if !batch.has_room_for(&maps) {
                    std::mem::take(&mut batch).launch(gpu, first);
                }
                batch.push(first, copy, maps);
            }
        }
    }
    batch.launch(gpu, first);
}

/// Returns the source and the destination, if the copy only assigns one stored rectangle to another.
fn plain_blocks<T: Scalar>(copy: &IndexedCopy<T>) -> Option<[Block<T>; 2]> {
    let IndexedCopy { alpha, from, beta, to, mask, .. } = *copy;
    let ([rows], [cols]) = (copy.rows.as_slice(), copy.cols.as_slice()) else { return None };
    let is_plain = alpha.is_one() && beta.is_zero() && mask.is_all() && !from.is_transposed() && !from.is_conjugated();
    let part = |x: Block<T>, row: usize, col: usize| x.sub(row..row + rows.len, col..col + cols.len);
    is_plain.then(|| [part(from, rows.from, cols.from), part(to, rows.to, cols.to)])
}

/// An index map in the kernel's form.
struct Map {
    len: usize,
    first: Run,
    /// The position, source index and destination index at the start of each run. A single run needs none.
    entries: Vec<[usize; 3]>,
}

impl Map {
    /// Short runs are split into single indices, which the kernel finds without a search.
    fn new(runs: &[Run]) -> Self {
        let len: usize = runs.iter().map(|run| run.len).sum();
        let are_short = len <= MAX_ENTRIES.min(SHORT_RUN * runs.len());
        let mut entries = Vec::new();
        let mut position = 0;
        for run in runs.iter().filter(|_| runs.len() > 1) {
            let starts = 0..if are_short { run.len } else { 1 };
            entries.extend(starts.map(|offset| [position + offset, run.from + offset, run.to + offset]));
            position += run.len;
        }
        Self { len, first: runs[0], entries }
    }
}

/// The pieces of one launch, and the table of their maps.
#[derive(Default)]
struct Batch {
    pieces: Vec<[usize; PIECE_WORDS]>,
    table: Vec<usize>,
    /// The most rows, and the most columns, that any piece has.
    extent: [usize; 2],
}

impl Batch {
    fn has_room_for(&self, [rows, cols]: &[Map; 2]) -> bool {
        let words = self.table.len() + 3 * (rows.entries.len() + cols.entries.len());
        words.max((self.pieces.len() + 1) * PIECE_WORDS) <= TABLE_WORDS
    }

    /// Adds the piece of `copy` that the `maps` select. Its addresses are relative to those of `first`.
    fn push<T>(&mut self, first: &IndexedCopy<T>, copy: &IndexedCopy<T>, maps: [Map; 2]) {
        let offset = |x: Block<T>, base: Block<T>| {
            (x.ptr().addr().wrapping_sub(base.ptr().addr()) as isize / size_of::<T>() as isize) as usize
        };
        let (down, across) = strides(copy.from);
        let blocks = [offset(copy.from, first.from), down, across, offset(copy.to, first.to), copy.to.ld()];
        self.extent = [0, 1].map(|axis| self.extent[axis].max(maps[axis].len));
        let [rows, cols] = maps.map(|Map { len, first, entries }| {
            let start = self.table.len();
            self.table.extend(entries.as_flattened());
            [len, entries.len().max(1), start, first.from, first.to]
        });
        self.pieces.push([blocks, rows, cols].as_flattened().try_into().expect("a piece has three parts of five"));
    }

    /// Launches the kernel, with the factors and the mask of `first`.
    fn launch<T: Scalar>(self, gpu: &Gpu, first: &IndexedCopy<T>) {
        let &IndexedCopy { alpha, from, beta, to, mask, masks_source, .. } = first;
        let count = self.pieces.len();
        let listed = if count > 1 { self.pieces.as_flattened() } else { &[] };
        let [pieces, table] = gpu.upload_tables([listed, &self.table]);
        // Pieces that are added may have the same destination, so a single team takes them in order.
        let ([x, y], block) = Threads::Plane(self.extent[0], self.extent[1]).dimensions();
        let teams = if beta.is_zero() { count.min(MAX_BLOCKS / y) } else { 1 };
        let threads = Threads::Blocks([x, teams * y], block);
        let [conjugated, masks_source] = [from.is_conjugated(), masks_source].map(usize::from);
        // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
        unsafe {
            launch!(
                gpu,
                T,
                c"copy_indexed",
                threads,
                alpha,
                from.ptr(),
                conjugated,
                beta,
                to.ptr(),
                self.pieces[0],
                pieces,
                count,
                teams,
                table,
                encoded(mask),
                masks_source
            )
        };
    }
}
