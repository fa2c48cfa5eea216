//! Formats the paragraphs that `slate-tester plan` prints.

use slate_core::algorithms::Forecast;
use slate_core::context::Machine;

use super::cluster::{Cluster, Demand, USABLE, gib};

fn row(label: &str, cells: &[f64]) -> String {
    cells.iter().fold(format!("{label:<20}"), |line, cell| format!("{line} {cell:>13.3}"))
}

fn heading(label: &str, cells: &[&str]) -> String {
    cells.iter().fold(format!("{label:<20}"), |line, cell| format!("{line} {cell:>13}"))
}

pub fn memory(Forecast { matrices, other_matrices, workspace, .. }: &Forecast, has_gpu: bool) -> String {
    let host_matrices = gib(matrices + other_matrices);
    let device_matrices = if has_gpu { gib(*matrices) } else { 0.0 };
    let host_workspace = gib(workspace.host + workspace.heap);
    let device_workspace = gib(workspace.device);
    [
        heading("The fullest rank", &["host GiB", "device GiB"]),
        row("matrices", &[host_matrices, device_matrices]),
        row("workspace", &[host_workspace, device_workspace]),
        row("memory", &[host_matrices + host_workspace, device_matrices + device_workspace]),
    ]
    .join("\n")
}

pub fn stages(forecast: &Forecast) -> String {
    let method = if forecast.stages == slate::Stages::One { "one stage" } else { "two stages" };
    let mut lines = vec![
        format!("Method: {method}. What follows is a model, not a measurement."),
        heading("The average rank", &["GFLOP", "GB received", "seconds"]),
    ];
    let mut total = [0.0; 3];
    for estimate in &forecast.estimates {
        let costs = [estimate.flops / 1e9, estimate.received / 1e9, estimate.seconds];
        total.iter_mut().zip(costs).for_each(|(total, cost)| *total += cost);
        lines.push(row(estimate.stage, &costs));
    }
    lines.push(row("total", &total));
    lines.join("\n")
}

pub fn assumptions(machine: Machine) -> String {
    let giga = |rate: f64| (rate / 1e3).round() / 1e6;
    let flops = giga(machine.flops);
    let host_flops = giga(machine.host_flops);
    let memory = giga(machine.memory);
    let network = giga(machine.network.bandwidth);
    format!(
        "The seconds are those of the critical path. It assumes no deflation, and for each rank:\n--gflops {flops} --host-gflops {host_flops} \
         --memory-bandwidth {memory} --network-bandwidth {network} --latency {}",
        (machine.network.latency * 1e12).round() / 1e6
    )
}

/// Returns the paragraph that says whether the job fits on `grid`. It also names the `fewest` nodes that are enough, if
/// the planner searched for them.
pub fn verdict(cluster: &Cluster<'_>, forecast: &Forecast, grid: (usize, usize), fewest: Option<usize>) -> String {
    let described = |(p, q): (usize, usize)| {
        let nodes = (p * q).div_ceil(cluster.on_node);
        format!("{nodes} node{}, with a {p}x{q} grid", if nodes == 1 { "" } else { "s" })
    };
    let demand = |Demand { memory, needed, size }: Demand| format!("{needed:.1} of {memory}'s {size} GiB");
    let demands = Vec::from_iter(cluster.demands(forecast, grid).into_iter().map(demand)).join(" and ");
    let fits = cluster.holds(forecast, grid);
    let advice = match fewest {
        Some(nodes) => format!("\nThe fewest that it fits: {}.", described(cluster.grid_of(nodes))),
        None if fits => String::new(),
        None => format!("\nIt does not fit {} nodes either.", cluster.most_nodes()),
    };
    let answer = if fits { "fits" } else { "does not fit" };
    format!("It {answer} {}: it needs {demands}, and may take {}%.{advice}", described(grid), 100.0 * USABLE)
}
