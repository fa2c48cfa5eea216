//! Where the time of each stage went, over all ranks.

use std::time::Duration;

use super::{Context, Record, Stage};
use crate::comm::Reduction;
use crate::layout::Span;
use crate::meter::Counts;

/// The name for the time outside a routine's stages, in which ranks agree and operands move to and from a GPU.
const REST: &str = "other";

/// What a rank has spent on a stage.
#[derive(Clone, Copy, Default)]
struct Cost {
    seconds: f64,
    flops: f64,
    waiting: f64,
    copying: f64,
    /// The bytes sent in total, on the direct path, and on the staged path.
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

    /// The seconds spent computing, waiting and copying. A copy may overlap a wait, so their sum may exceed the total.
    fn split(self) -> [f64; 3] {
        [self.seconds - self.waiting - self.copying, self.waiting, self.copying].map(|seconds| seconds.max(0.0))
    }
}

/// Formats a line for each stage in a routine's `record`. `time` and `counts` are those of the whole call that the
/// routine was part of. The list of stages and the `seconds` field come from the first rank. Collective.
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

/// Formats the line of one stage. Collective, also for the ranks that had no part in the stage.
fn line(ctx: &Context, name: &str, cost: Option<Cost>) -> String {
    let own = cost.unwrap_or_default();
    let mut sums = [own.split(), own.bytes, [f64::from(cost.is_some()), 0.0, 0.0]];
    // The maximum of the negated times gives their minimum.
    let mut peaks = cost.map_or([[f64::MIN; 3]; 3], |own| [own.split(), own.split().map(|x| -x), [own.flops; 3]]);
    ctx.comm(Span::All).all_reduce(sums.as_flattened_mut(), Reduction::Sum);
    ctx.comm(Span::All).all_reduce(peaks.as_flattened_mut(), Reduction::Max);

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
