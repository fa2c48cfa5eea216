//! The chase on the device. Every rank has the whole band, chases it without a message, and keeps its share of the reflectors.

use super::super::band::BandFactors;
use super::super::tridiagonal::Tridiagonal;
use super::{ChaseReflectors, Schedule};
use crate::comm::Arguments;
use crate::context::{Arena, Context, Staged};
use crate::device::{Chase, Kept, Kernel, Op, Share};
use crate::layout::{Block, Span};
use crate::scalar::Scalar;
use crate::settings::warn_once;

pub(super) struct DeviceChase<T> {
    schedule: Schedule,
    work: Block<T>,
    carried: Block<T>,
    /// The first two rows of `work`.
    diagonals: Staged<T>,
    /// Present if reflectors are wanted.
    room: Option<Room<T>>,
}

/// For the operation's [`Kept`].
#[derive(Clone, Copy)]
struct Room<T> {
    reflectors: Block<T>,
    shares: Staged<Share>,
}

impl<T: Scalar> DeviceChase<T> {
    pub fn reserve(arena: &mut Arena<'_>, schedule: Schedule, kept: Option<&ChaseReflectors<T>>) -> Self {
        let Schedule { n, b, .. } = schedule;
        let room = kept.map(|kept| Room {
            reflectors: kept.resident.unwrap_or_else(|| arena.block(b, kept.on_host.all.cols())),
            shares: arena.staged(schedule.sweeps(), 1),
        });
        Self { schedule, work: arena.block(2 * b, n), carried: arena.block(b, n), diagonals: arena.staged(2, n), room }
    }

    /// As [`Hb2st::run`](super::Hb2st::run), unless the devices cannot be relied on. All ranks learn that. Collective.
    pub fn run(&self, ctx: &Context, band: BandFactors<T>, kept: Option<&ChaseReflectors<T>>) -> Option<Tridiagonal> {
        let all = ctx.comm(Span::All);
        let entries = ctx.device.trusts(Kernel::Chase, T::PRECISION).then(|| self.chase(ctx, band, kept));

        // Reflectors of different chases do not fit together, and different kinds of GPU may round differently.
        let bits = entries.as_ref().map(|entries| bytemuck::cast_slice::<f64, u64>(entries));
        if all.agree(&Arguments::of("hb2st").with("T", bits), Ok(())).is_err() {
            if all.rank() == 0 {
                warn_once(
                    "the ranks' GPUs do not chase bulges alike, so the hosts do; SLATE_EIG_CHASE=host saves the attempt",
                );
            }
            return None;
        }
        entries.map(Tridiagonal::of_entries)
    }

    /// Returns the diagonal, and after it the subdiagonal.
    fn chase(&self, ctx: &Context, band: BandFactors<T>, kept: Option<&ChaseReflectors<T>>) -> Vec<f64> {
        let Self { schedule, work, carried, diagonals, room } = *self;
        let kept = kept.zip(room);
        if let Some((kept, room)) = kept {
            let rank = ctx.place().index(Span::All);
            ctx.write(room.shares, |shares| {
                for (sweep, share) in shares.iter_mut().enumerate() {
                    let steps = schedule.steps_of(sweep, rank);
                    *share = Share { first_step: steps.start, steps: steps.len(), column: kept.on_host.starts[sweep] };
                }
            });
        }
        ctx.submit(Op::Chase(Chase {
            band: band.on_device(),
            work,
            carried,
            kept: room.map(|room| Kept { reflectors: room.reflectors, shares: room.shares.device }),
        }));
        if let Some((kept, room)) = kept.filter(|(kept, _)| kept.resident.is_none()) {
            ctx.download(kept.staged(room.reflectors));
        }
        ctx.assign(work.row_range(0..2), diagonals.device);
        ctx.read(diagonals, |pairs| {
            let row = |first: usize, len: usize| pairs[first..].iter().step_by(2).take(len).map(|x| x.parts().0);
            row(0, schedule.n).chain(row(1, schedule.sweeps())).collect()
        })
    }
}
