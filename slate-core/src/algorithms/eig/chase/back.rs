//! unmtr_hb2st: multiplies by the Q of the bulge chase. Z's rows flow through a pipeline of [windows](super::windows),
//! and the reflectors stream past them in batches of sweeps, last sweep first.

use std::ops::Range;

use super::super::start::Start;
use super::ring::{Rings, overflow_len, rows_of_rings};
use super::stream::Stream;
use super::windows::{LAG, Work};
use super::{ChaseReflectors, Windows};
use crate::context::{Arena, Context, Message, Pass, Staged};
use crate::device::{Op, PackedZ, Sweeping, Sweeps};
use crate::dist::Dist;
use crate::layout::{Axis, Block, Place, Span};
use crate::scalar::Scalar;

/// The workspace of the stage, apart from the windows' [array](array_for).
pub(in crate::algorithms::eig) struct UnmtrHb2st<T> {
    /// The [spare columns](PackedZ::spare) of the windows.
    spare: Block<T>,
    stream: Stream<T>,
    /// One set for the round that is applied, and one for the round that is fetched meanwhile.
    buffers: [RoundBuffers<T>; 2],
    wrapped: Block<T>,
    scratch: Block<u8>,
}

struct RoundBuffers<T> {
    reflectors: Staged<T>,
    /// The rows that enter each of this rank's windows before the round.
    incoming: Staged<T>,
    /// The rows that leave each window after the round. They are sent when these buffers are next fetched into.
    outgoing: Staged<T>,
}

/// The matrix that Q multiplies.
#[derive(Clone, Copy)]
pub(in crate::algorithms::eig) struct Input<'a, T> {
    pub start: Start,
    /// The matrix, on the caller's grid. Its elements matter only if it is [given](Start::Given).
    pub z: Dist<T>,
    /// Each rank's place in the caller's grid, if the windows are on another.
    pub places: Option<&'a [Place]>,
}

impl<T: Scalar> Input<'_, T> {
    /// Sets `to`, which is on the windows' grid, to some `rows` of the matrix. Collective.
    fn load(&self, ctx: &Context, rows: Range<usize>, to: Dist<T>) {
        match self.start {
            Start::Given => self.z.row_range(rows).to(to).across_grids(self.places).run(ctx),
            Start::Identity { .. } => self.start.set(ctx, to, rows.start),
        }
    }
}

/// The number of rows in the matrix that holds a rank's windows.
fn stored_rows(windows: &Windows) -> usize {
    if windows.slide() { rows_of_rings(windows) } else { windows.rows.len }
}

/// Reserves the array that holds a rank's windows, and afterwards its part of the result.
pub(in crate::algorithms::eig) fn array_for<T>(arena: &mut Arena<'_>, windows: &Windows) -> Block<T> {
    arena.block(stored_rows(windows), windows.cols.longest())
}

/// The result of the stage in its `array`, on the windows' grid.
pub(in crate::algorithms::eig) fn result_in<T>(array: Block<T>, windows: &Windows) -> Dist<T> {
    let Windows { rows, cols, .. } = *windows;
    Dist { rows, cols, local: array.carve(0, stored_rows(windows), cols.local_len()).row_range(0..rows.local_len()) }
}

impl<T: Scalar> UnmtrHb2st<T> {
    /// Reserves the workspace for these `windows`. It also suits the same windows with fewer columns.
    pub fn reserve(arena: &mut Arena<'_>, windows: &Windows) -> Self {
        let rows = stored_rows(windows);
        let cols = windows.cols.longest();
        let passed_cols = if windows.slide() { cols } else { 0 };
        let count = windows.of(windows.rows.me).count();
        let scratch = arena.device.sweeps_scratch(T::PRECISION, (rows, cols), windows.schedule.b, windows.batch);
        Self {
            spare: arena.block(rows, arena.device.spare_columns()),
            stream: Stream::reserve(arena, windows),
            buffers: [(); 2].map(|()| RoundBuffers {
                reflectors: arena.staged(windows.height(), windows.batch * count),
                incoming: arena.staged(windows.batch * passed_cols, count),
                outgoing: arena.staged(windows.batch * passed_cols, count),
            }),
            wrapped: arena.block(overflow_len(windows), passed_cols),
            scratch: arena.block(scratch, 1),
        }
    }

    /// Multiplies the `input` by Q. `ctx` is on the windows' grid. The [result](result_in) is left in the `array`.
    /// Without an array, the input must have the layout of a single window, and is overwritten. Collective.
    pub fn run(
        &self,
        ctx: &Context,
        windows: &Windows,
        reflectors: &ChaseReflectors<T>,
        input: Input<'_, T>,
        array: Option<Block<T>>,
    ) {
        let shape = (stored_rows(windows), windows.cols.local_len());
        let plain = array.map_or(input.z.local, |array| array.carve(0, shape.0, shape.1));
        let result = array.map_or(input.z, |array| result_in(array, windows));
        let rings = Rings { windows: *windows, z: PackedZ { plain, spare: self.spare }, wrapped: self.wrapped };

        if windows.slide() {
            // Reflectors near the bottom multiply rows beyond the end of Z by zeros, so those rows must be finite.
            ctx.clear(plain);
        } else if array.is_some() || input.start != Start::Given {
            input.load(ctx, 0..windows.rows.len, result);
        }
        self.run_rounds(ctx, rings, reflectors, input);
        if windows.slide() {
            rings.close_gaps(ctx);
            input.load(ctx, 0..1, result.row_range(0..1));
        }
    }

    fn run_rounds(&self, ctx: &Context, rings: Rings<T>, reflectors: &ChaseReflectors<T>, input: Input<'_, T>) {
        let Rings { ref windows, z, .. } = rings;
        let submit = |step: Sweeping<T>| {
            if !z.plain.is_empty() {
                ctx.submit(Op::Sweeping(step));
            }
        };
        submit(Sweeping::Start { z, scratch: self.scratch });
        ctx.pipeline(
            0..windows.rounds(),
            &self.buffers,
            |round, buffers| {
                if windows.slide() {
                    pass_rows(ctx, windows, round, input, buffers);
                }
                let batch = self.stream.fetch(ctx, windows, reflectors, round, buffers.reflectors);
                (round, RoundBuffers { reflectors: batch, ..*buffers })
            },
            |(round, buffers)| {
                for window in windows.of(windows.rows.me).filter(|_| !z.plain.is_empty()) {
                    self.apply(ctx, rings, *round, window, input.start, buffers);
                }
            },
        );
        submit(Sweeping::Finish { z, scratch: self.scratch });
    }

    /// Queues one round of one window: it takes its new rows, applies its steps, and gives up its last rows.
    fn apply(
        &self,
        ctx: &Context,
        rings: Rings<T>,
        round: usize,
        window: usize,
        start: Start,
        buffers: &RoundBuffers<T>,
    ) {
        let Rings { ref windows, z, .. } = rings;
        let Some(work) = windows.work(round, window) else { return };
        let band = windows.schedule.b;
        let rows = windows.new_rows(&work);
        let sweeps = Sweeps {
            reflectors: Stream::part(windows, buffers.reflectors.device, window)
                .sub(0..work.steps.len() * band, 0..work.sweeps.len()),
            band,
            first_row: rows.start,
            first_col: zero_columns(windows, start, &work),
            z,
            scratch: self.scratch,
        };
        let has_columns = sweeps.first_col < z.cols();
        if !windows.slide() {
            if has_columns {
                ctx.submit(Op::Sweeping(Sweeping::Apply(sweeps)));
            }
            return;
        }

        rings.put(ctx, window, rows.clone(), rows_in(buffers.incoming, windows, window, rows.len()).device);
        if has_columns {
            rings.apply(ctx, window, sweeps);
        }
        if let Some(passed) = windows.work(round + LAG, window + 1).map(|work| windows.new_rows(&work)) {
            rings.get(ctx, window, passed.clone(), rows_in(buffers.outgoing, windows, window, passed.len()).device);
        }
    }
}

/// The number of this rank's leading columns that are still zero in all the rows that some `work` acts on.
fn zero_columns(windows: &Windows, start: Start, work: &Work) -> usize {
    windows.cols.local(0..start.skipped(work.sweeps.start + 1, windows.cols.len)).end
}

/// The block of `buffer` in which `count` rows enter or leave one of this rank's windows.
fn rows_in<T>(buffer: Staged<T>, windows: &Windows, window: usize, count: usize) -> Staged<T> {
    buffer.carve(windows.index_in_row(window) * buffer.device.rows(), count, windows.cols.local_len())
}

/// Brings each window the rows that enter it in a `round`. Window 0 takes them from the input, and every other from the
/// window above it. Collective.
fn pass_rows<T: Scalar>(
    ctx: &Context,
    windows: &Windows,
    round: usize,
    input: Input<'_, T>,
    buffers: &RoundBuffers<T>,
) {
    let Axis { procs, me, .. } = windows.rows;
    let cols = windows.cols.local_len();
    if let Some(rows) = windows.work(round, 0).map(|work| windows.new_rows(&work)) {
        let on_first_row = ctx.place().cyclic(Span::Rows, rows.len(), rows.len());
        input.load(ctx, rows, Dist::within(buffers.incoming.device, on_first_row, windows.cols));
    }

    // The rows that enter the window `entered`, as they lie in the `buffer` of this rank's window `own`. They are split
    // into the columns that are known to be zero, and the others.
    let passed = |buffer: Staged<T>, own: usize, entered: usize| {
        let Some(work) = windows.work(round, entered) else { return [buffer.carve(0, 0, 0); 2] };
        let count = windows.new_rows(&work).len();
        let zeros = zero_columns(windows, input.start, &work);
        let rows = rows_in(buffer, windows, own, count);
        [rows.carve(0, count, zeros), rows.carve(count * zeros, count, cols - zeros)]
    };
    let above = (me + procs - 1) % procs;
    let passes = windows.of(0).map(|first| {
        let sender = first + me;
        let receiver = first + above + 1;
        let [_, sent] = passed(buffers.outgoing, sender, sender + 1);
        let [zeros, received] = passed(buffers.incoming, receiver, receiver);
        ctx.clear(zeros.device);
        Pass { send: Message { peer: (me + 1) % procs, data: sent }, receive: Message { peer: above, data: received } }
    });
    ctx.send_receive(Span::Rows, &Vec::from_iter(passes));
}
