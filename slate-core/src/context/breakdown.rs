//! Where the time of each stage went, over all ranks.

use std::time::Duration;

use super::{Context, Record, Stage};
use crate::comm::Reduction;
use crate::layout::Span;
use crate::meter::Counts;

/// What a call spends outside its routine's stages: on agreeing, and on moving the operands to and from a GPU.
const REST: &str = "other";

/// What a rank has spent on a stage.
#[derive(Clone, Copy, Default)]
struct Cost {
    seconds: f64,
    flops: f64,
    waiting: f64,
    copying: f64,
    /// Sent in all, directly, and staged.
    bytes: [f64; 3],
}

impl Cost {
    fn plus(self, sign: f64, time: Duration, counts: Counts) -> Self {
        let bytes = [counts.sent, counts.direct, counts.staged];
        Self {
            seconds: self.seconds + sign * time.as_secs_f64(),
            flops: self.flops + sign * counts.flops,
            waiting: self.waiting + sign * counts.waiting.as_secs_f64(),
            copying: self.copying + sign * counts.copying.as_secs_f64(),
            bytes: std::array::from_fn(|path| self.bytes[path] + sign * bytes[path] as f64),
        }
    }

    /// Computing, waiting and copying. A copy may overlap a wait, so the two may exceed the whole.
    fn split(self) -> [f64; 3] {
        [self.seconds - self.waiting - self.copying, self.waiting, self.copying].map(|seconds| seconds.max(0.0))
    }
}

/// A line for each stage in the `record` of a routine, which was part of a call with this `time` and these `counts`.
/// The stages and their `seconds` are the first rank's. Collective.
pub fn breakdown(ctx: &Context, record: &Record, time: Duration, counts: Counts) -> Vec<String> {
    let all = ctx.comm(Span::All);
    // The ranks outside a subgrid lack its stages.
    let mut names = Vec::new();
    for stage in &record.stages {
        if !names.contains(&stage.name) {
            names.push(stage.name);
        }
    }
    names.push(if names.is_empty() { record.routine } else { REST });
    let mut names = names.join("\n").into_bytes();
    all.broadcast_vec(&mut names, 0);
    let names = String::from_utf8_lossy(&names);
    let names: Vec<&str> = names.split('\n').collect();

    let last = names.len() - 1;
    let mut costs = vec![None; names.len()];
    let mut rest = Cost::default().plus(1.0, time, counts);
    for &Stage { name, time, counts, .. } in &record.stages {
        if let Some(index) = names[..last].iter().position(|&known| known == name) {
            costs[index] = Some(costs[index].unwrap_or(Cost::default()).plus(1.0, time, counts));
            rest = rest.plus(-1.0, time, counts);
        }
    }
    costs[last] = Some(rest);
    names.iter().zip(costs).map(|(name, cost)| line(ctx, name, cost)).collect()
}

/// Collective, also for the ranks that had no part in the stage.
fn line(ctx: &Context, name: &str, cost: Option<Cost>) -> String {
    let own = cost.unwrap_or_default();
    let mut sums = [own.split(), own.bytes, [f64::from(cost.is_some()), 0.0, 0.0]];
    // The greatest negative gives the least.
    let mut peaks = cost.map_or([[f64::MIN; 3]; 3], |own| [own.split(), own.split().map(|x| -x), [own.flops; 3]]);
    ctx.comm(Span::All).all_reduce(sums.as_flattened_mut(), Reduction::Sum).wait();
    ctx.comm(Span::All).all_reduce(peaks.as_flattened_mut(), Reduction::Max).wait();

    let [seconds, [sent, direct, staged], [ranks, ..]] = sums;
    let [most, least, [flops, ..]] = peaks;
    let [compute, mpi, copies] =
        [0, 1, 2].map(|part| format!("{:.6} ({:.6}..{:.6})", seconds[part] / ranks, least[part].abs(), most[part]));
    format!(
        "{name:12} seconds={:.6} gflop={:.3} compute={compute} mpi={mpi} copies={copies} sent={sent} direct={direct} \
         staged={staged}",
        own.seconds,
        flops.max(0.0) / 1e9
    )
}
