//! Brings the reflectors of one round from the ranks that made them to the windows that apply them.
//!
//! A maker sends them down its process column to the window's process row, whose ranks then gather them.

use std::ops::Range;

use super::windows::Work;
use super::{ChaseReflectors, Windows};
use crate::context::host_work::SweepReflectors;
use crate::context::{Arena, Context, Staged};
use crate::layout::{Block, HostBlock, Schedule, intersect};
use crate::scalar::Scalar;

pub(super) struct Stream<T> {
    outgoing: HostBlock<T>,
    /// The reflectors as they arrive: maker after maker.
    gathered: HostBlock<T>,
}

impl<T: Scalar> Stream<T> {
    pub fn reserve(arena: &mut Arena<'_>, windows: &Windows) -> Self {
        let sent = if windows.slide() { windows.rows.blocks() } else { 0 };
        Self {
            outgoing: arena.host(windows.height(), windows.batch * sent),
            gathered: arena.host(windows.height(), windows.batch * windows.of(windows.rows.me).count()),
        }
    }

    /// The part of a fetched batch that is for one of this rank's windows.
    pub fn part(windows: &Windows, batch: Block<T>, window: usize) -> Block<T> {
        let first = first_column(windows, window);
        batch.col_range(first..first + windows.batch)
    }

    /// Fetches the reflectors of a `round` to the target's side of `buffer`, and returns the part that they fill. They
    /// lie window after window, with one sweep in a column. Collective.
    pub fn fetch(
        &self,
        ctx: &Context,
        windows: &Windows,
        kept: &ChaseReflectors<T>,
        round: usize,
        buffer: Staged<T>,
    ) -> Staged<T> {
        // Later sweeps are shorter, and only the rows that they fill are used.
        let steps = windows.of(windows.rows.me).filter_map(|window| Some(windows.work(round, window)?.steps.len()));
        let batch = buffer.carve(0, steps.max().unwrap_or(0) * windows.schedule.b, buffer.host.cols());
        if let Some(resident) = kept.resident {
            let work = windows.work(round, 0).expect("the only window has work in each round");
            kept.arrange(ctx, resident, work.sweeps, batch.device);
            return batch;
        }

        let own = &kept.on_host;
        let ranks = ctx.grid().nodes().ranks_by_seat();
        let mut arriving = Vec::from_iter(pieces(windows, round, windows.rows.me, |sweep, steps| {
            windows.schedule.makers(sweep, steps)
        }));
        arriving.sort_by_key(|piece| ranks[piece.maker]);
        let mut lens = vec![0; ranks.len()];
        arriving.iter().for_each(|piece| lens[ranks[piece.maker]] += piece.steps.len() * windows.schedule.b);
        ctx.borrow(self.gathered.carve(0, lens.iter().sum(), 1), |gathered| {
            let gathered = gathered.into_slice();
            ctx.borrow(own.all, |all| {
                self.gather(ctx, windows, round, &lens, Made { all: all.into_slice(), own }, gathered)
            });
            arrange(ctx, windows, &arriving, gathered, batch);
        });
        batch
    }

    /// Fills `gathered` with the message of each maker, whose lengths are `lens`, in the order of the ranks.
    /// Collective.
    fn gather(
        &self,
        ctx: &Context,
        windows: &Windows,
        round: usize,
        lens: &[usize],
        made: Made<'_, T>,
        gathered: &mut [T],
    ) {
        let Windows { rows, cols: sharers, schedule, .. } = *windows;
        let me = ctx.grid().seat();
        let counts: Vec<usize> = lens.chunks(rows.procs).map(|column| column.iter().sum()).collect();
        let made_for = |taker: usize| pieces(windows, round, taker, move |_, _| me..me + 1);
        let pack = |taker: usize, mut to: &mut [T]| {
            ctx.team().copy(made_for(taker).map(|SweepPiece { sweep, steps, .. }| {
                let first = made.own.columns_of(sweep).start + steps.start - schedule.steps_of(sweep, me).start;
                let from = &made.all[first * schedule.b..][..steps.len() * schedule.b];
                (from, to.split_off_mut(..from.len()).expect("the lengths add up"))
            }));
        };

        ctx.borrow(self.outgoing, |outgoing| {
            let mut outgoing = outgoing.into_slice();
            let mut relayed = &mut gathered[counts[..sharers.me].iter().sum()..];
            let mut sends = Vec::new();
            let mut receives = Vec::new();
            for peer in 0..rows.procs {
                let from_peer =
                    relayed.split_off_mut(..lens[peer + rows.procs * sharers.me]).expect("the lengths add up");
                if peer == rows.me {
                    pack(peer, from_peer);
                    continue;
                }
                let len: usize = made_for(peer).map(|piece| piece.steps.len() * schedule.b).sum();
                let to_peer = outgoing.split_off_mut(..len).expect("the buffer holds a round of all windows");
                pack(peer, to_peer);
                sends.push((peer, to_peer));
                receives.push((peer, from_peer));
            }
            ctx.exchange_slices(rows.span, sends, receives);
        });
        ctx.comm(sharers.span).all_gather(gathered, &counts, &|| ctx.help_with_bulk());
    }
}

/// This rank's reflectors, and their elements.
struct Made<'a, T> {
    own: &'a SweepReflectors<T>,
    all: &'a [T],
}

/// Puts the `gathered` reflectors in their places in the `batch`, and sends that to the target. The rest of the batch
/// is zero, so that a reflector does nothing to the rows beyond the end of Z.
fn arrange<T: Scalar>(ctx: &Context, windows: &Windows, arrived: &[SweepPiece], mut gathered: &[T], batch: Staged<T>) {
    let Schedule { n, b, .. } = windows.schedule;
    let mut placed: Vec<(usize, &[T])> = arrived
        .iter()
        .map(|piece| {
            let column = first_column(windows, piece.window) + piece.sweep - piece.first_sweep;
            let from = gathered.split_off(..piece.steps.len() * b).expect("the lengths add up");
            let within_z = from.len().min(n - (piece.sweep + 1 + piece.steps.start * b));
            (column * batch.host.rows() + (piece.steps.start - piece.first_step) * b, &from[..within_z])
        })
        .collect();
    placed.sort_by_key(|&(start, _)| start);
    ctx.write(batch, |mut rest| {
        let mut end = 0;
        ctx.team().copy(placed.into_iter().map(|(start, from)| {
            let gap = start - std::mem::replace(&mut end, start + from.len());
            let (gap, to) = rest.split_off_mut(..gap + from.len()).expect("the batch has room").split_at_mut(gap);
            gap.fill(T::zero());
            (from, to)
        }));
        rest.fill(T::zero());
    });
}

/// Where a window's part of a batch starts.
fn first_column(windows: &Windows, window: usize) -> usize {
    windows.index_in_row(window) * windows.batch
}

/// Consecutive reflectors of one sweep.
struct SweepPiece {
    /// The seat of the rank that made them.
    maker: usize,
    window: usize,
    sweep: usize,
    steps: Range<usize>,
    /// The first step and the first sweep of the window's work.
    first_step: usize,
    first_sweep: usize,
}

/// The pieces that the process row `taker` needs in a `round`, from the `makers` of some steps of each sweep. Each
/// maker's pieces are in the order of its message.
fn pieces(
    windows: &Windows,
    round: usize,
    taker: usize,
    makers: impl Fn(usize, &Range<usize>) -> Range<usize> + Copy,
) -> impl Iterator<Item = SweepPiece> {
    let batches = windows.of(taker).filter_map(move |window| Some((window, windows.work(round, window)?)));
    let all = batches.flat_map(move |(window, Work { sweeps, steps })| {
        let first_sweep = sweeps.start;
        sweeps.flat_map(move |sweep| {
            let steps = steps.clone();
            makers(sweep, &steps).map(move |maker| SweepPiece {
                maker,
                window,
                sweep,
                steps: intersect(&steps, &windows.schedule.steps_of(sweep, maker)),
                first_step: steps.start,
                first_sweep,
            })
        })
    });
    all.filter(|piece| !piece.steps.is_empty())
}
