//! Multiplies by a Cauchy-like matrix. The terms with one destination form a *sum*, and all sums that do not depend on
//! each other run in one kernel launch. So a product takes about two launches for each level of its multipole tree.

use slate_core::device::{Array, Cauchy, Effect, Group, Term};
use slate_core::layout::panels;
use slate_core::scalar::Scalar;

use crate::gpu::Gpu;
use crate::gpu::launch::{TILE_THREADS, Threads, launch};
use crate::gpu::tables::MAX_TABLE_BYTES;

/// The rows and the columns of the kernel's wider tile.
const TILE: [usize; 2] = [128, 64];

/// The size of the kernel's `Sum` and `Term`, in 64-bit words.
const WORDS: usize = 6;

/// The most sums, and the most terms, that one launch takes.
const MAX_ENTRIES: usize = MAX_TABLE_BYTES / size_of::<[usize; WORDS]>();

pub fn run<R: Scalar>(gpu: &Gpu, product: &Cauchy<R>) {
    for wave in waves(product) {
        let mut sums = Vec::new();
        let mut terms = Vec::new();
        for sum in wave {
            let parts = panels(0..sum[0].to.len, TILE[1]);
            if sums.len() + parts.len() > MAX_ENTRIES || terms.len() + sum.len() > MAX_ENTRIES {
                add_up(gpu, product, &std::mem::take(&mut sums), &std::mem::take(&mut terms));
            }
            let Group { array, column, .. } = sum[0].to;
            let [start, end] = [terms.len(), terms.len() + sum.len()];
            sums.extend(parts.map(|part| [array as usize, column + part.start, part.start, part.len(), start, end]));
            terms.extend(sum.iter().map(|&Term { from, to, scale, .. }| {
                [from.array as usize, from.column, from.point, from.len, to.point, scale.to_bits() as usize]
            }));
        }
        add_up(gpu, product, &sums, &terms);
    }
}

/// Sorts the sums into waves. Each sum is in the first wave after those that write what it reads, and after those that
/// use what it writes.
fn waves<R>(product: &Cauchy<R>) -> Vec<Vec<&[Term]>> {
    // For each column of the expansions and the targets, the number of waves up to its last write and its last use.
    let mut written = vec![0; product.expansions.cols() + product.targets.cols()];
    let mut used = written.clone();
    let columns = |group: Group| match group.array {
        Array::Sources => 0..0,
        Array::Expansions => group.column..group.column + group.len,
        Array::Targets => {
            product.expansions.cols() + group.column..product.expansions.cols() + group.column + group.len
        }
    };
    let mut waves = Vec::new();
    for sum in product.terms.chunk_by(|_, next| next.effect == Effect::Adds) {
        let to = columns(sum[0].to);
        let read = sum.iter().flat_map(|term| columns(term.from));
        let wave =
            read.clone().map(|column| written[column]).chain(used[to.clone()].iter().copied()).max().unwrap_or(0);
        read.chain(to.clone()).for_each(|column| used[column] = used[column].max(wave + 1));
        written[to].fill(wave + 1);
        waves.resize_with(waves.len().max(wave + 1), Vec::new);
        waves[wave].push(sum);
    }
    waves
}

/// Launches the kernel for some independent `sums`, with their `terms`.
fn add_up<R: Scalar>(gpu: &Gpu, product: &Cauchy<R>, sums: &[[usize; WORDS]], terms: &[[usize; WORDS]]) {
    let Cauchy { points, sources, targets, expansions, .. } = *product;
    let threads = Threads::Blocks([sums.len(), sources.rows().div_ceil(TILE[0])], TILE_THREADS);
    let [sums, terms] = gpu.upload_tables([sums, terms]);
    // An empty block may have any address.
    let first_expansion = if expansions.is_empty() { std::ptr::null_mut() } else { expansions.ptr() };
    // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
    unsafe {
        launch!(
            gpu,
            R,
            c"cauchy_sums",
            threads,
            sums,
            terms,
            points.ptr(),
            points.ld(),
            sources.ptr(),
            sources.ld(),
            targets.ptr(),
            targets.ld(),
            first_expansion,
            expansions.ld(),
            sources.rows()
        )
    };
}
