//! The bulge chase on the device. Every rank has the whole band and reduces it redundantly, without messages. Each rank
//! stores only its share of the reflectors.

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
    /// A copy of the first two rows of `work`, which hold the diagonal and the subdiagonal.
    diagonals: Staged<T>,
    /// The buffers for this rank's reflectors, or `None` if the reflectors are not needed.
    buffers: Option<ReflectorBuffers<T>>,
}

/// The buffers that the chase operation gets as its [`Kept`].
#[derive(Clone, Copy)]
struct ReflectorBuffers<T> {
    reflectors: Block<T>,
    shares: Staged<Share>,
}

impl<T: Scalar> DeviceChase<T> {
    pub fn reserve(arena: &mut Arena<'_>, schedule: Schedule, kept: Option<&ChaseReflectors<T>>) -> Self {
        let Schedule { n, b, .. } = schedule;
        let buffers = kept.map(|kept| ReflectorBuffers {
            reflectors: kept.resident.unwrap_or_else(|| arena.block(b, kept.on_host.all.cols())),
            shares: arena.staged(schedule.sweeps(), 1),
        });
        Self {
            schedule,
            work: arena.block(2 * b, n),
            carried: arena.block(b, n),
            diagonals: arena.staged(2, n),
            buffers,
        }
    }

    /// Does the work of [`Hb2st::run`](super::Hb2st::run) on the device. Returns `None` on all ranks if the devices'
    /// chase kernel is not trusted, or if the ranks' results differ. Collective.
    pub fn run(&self, ctx: &Context, band: BandFactors<T>, kept: Option<&ChaseReflectors<T>>) -> Option<Tridiagonal> {
        let all = ctx.comm(Span::All);
        let entries = ctx.device.trusts(Kernel::Chase, T::PRECISION).then(|| self.chase(ctx, band, kept));

        // All ranks must get bitwise identical results, because reflectors from different chases do not fit together.
        // Different kinds of GPU may round differently.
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

    /// Runs the chase, and returns the diagonal followed by the subdiagonal.
    fn chase(&self, ctx: &Context, band: BandFactors<T>, kept: Option<&ChaseReflectors<T>>) -> Vec<f64> {
        let Self { schedule, work, carried, diagonals, buffers } = *self;
        let kept = kept.zip(buffers);
        if let Some((kept, buffers)) = kept {
            let rank = ctx.grid().seat();
            ctx.write(buffers.shares, |shares| {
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
            kept: buffers.map(|buffers| Kept { reflectors: buffers.reflectors, shares: buffers.shares.device }),
        }));
        if let Some((kept, buffers)) = kept.filter(|(kept, _)| kept.resident.is_none()) {
            ctx.download(kept.staged(buffers.reflectors));
        }
        ctx.assign(work.row_range(0..2), diagonals.device);
        ctx.read(diagonals, |pairs| {
            let row = |first: usize, len: usize| pairs[first..].iter().step_by(2).take(len).map(|x| x.parts().0);
            row(0, schedule.n).chain(row(1, schedule.sweeps())).collect()
        })
    }
}
