//! Forecasts a run's memory and time. It allocates no matrix, and starts no MPI.

use std::io::Write;

use clap::ValueEnum;
use slate::{Complex, Layout};
use slate_core::PlannedHost;
use slate_core::algorithms::{Forecast, Job};
use slate_core::context::{Machine, Ranks};
use slate_core::device::Tuning;
use slate_core::scalar::has_widest_vectors;
use slate_core::settings::Reader;

use crate::options::{self, Jobz, Stages, Target, Type, name};
use crate::result::Result;

/// Forecasts the memory and time of a run, on any machine and with no launcher
#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct PlanArguments {
    #[arg(ignore_case = true)]
    routine: PlannedRoutine,
    /// The element type
    #[arg(long = "type", value_name = "TYPE", ignore_case = true, default_value = "d")]
    precision: Type,
    /// The order of the matrix
    #[arg(long, value_name = "N")]
    dim: usize,
    /// Its block size
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..), default_value_t = 64)]
    nb: u32,
    /// The ranks, as PxQ
    #[arg(long, value_parser = options::grid, default_value = "1x1")]
    grid: (usize, usize),
    /// Where the routine runs; devices are a GPU for each rank
    #[arg(long, ignore_case = true, default_value = "host")]
    target: Target,
    /// Values alone, or with vectors
    #[arg(long, ignore_case = true, default_value = "v")]
    jobz: Jobz,
    /// How many of the lowest eigenvectors [default: all]
    #[arg(long, value_name = "K", conflicts_with = "jobz")]
    vectors: Option<usize>,
    /// The method [default: the model's choice]
    #[arg(long)]
    stages: Option<Stages>,
    /// Threads for each rank [default: 1, or 8 with GPUs]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    threads: Option<u16>,
    /// Ranks on a node [default: enough for 64 cores, or 4 with GPUs]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    ranks_per_node: Option<u16>,
    /// A rank's GFLOP/s in gemm, on the target
    #[arg(long, value_parser = rate)]
    gflops: Option<f64>,
    /// The same on the host's cores, which run a part of the work even with GPUs
    #[arg(long, value_parser = rate)]
    host_gflops: Option<f64>,
    /// A rank's GB/s from the target's memory
    #[arg(long, value_parser = rate)]
    memory_bandwidth: Option<f64>,
    /// A rank's GB/s from other ranks
    #[arg(long, value_parser = rate)]
    network_bandwidth: Option<f64>,
    /// The microseconds of a short message
    #[arg(long, value_parser = rate)]
    latency: Option<f64>,
}

#[derive(Clone, Copy, ValueEnum)]
enum PlannedRoutine {
    #[value(alias = "syev")]
    Heev,
}

fn rate(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().ok().filter(|rate| (1e-6..=1e9).contains(rate)).ok_or("expected a number from 1e-6 to 1e9")
}

pub fn run(arguments: &PlanArguments) -> Result<u8> {
    let &PlanArguments { precision, dim: n, nb, grid: (p, q), .. } = arguments;
    let has_gpu = arguments.target == Target::Devices;
    let ranks = p.saturating_mul(q);
    let threads = arguments.threads.map_or(if has_gpu { 8 } else { 1 }, usize::from);
    let on_node =
        arguments.ranks_per_node.map_or(if has_gpu { 4 } else { 64 / threads }, usize::from).min(ranks).max(1);
    let host = PlannedHost { threads, tuning: Tuning::HOST };
    let gpu = slate_gpu::Planned::new(Reader { loud: has_gpu });
    let placed =
        Ranks { threads, on_node, is_one_node: on_node == ranks, has_gpu, has_widest_vectors: has_widest_vectors() };
    let job = Job {
        layout: Layout::new(n, n).blocks(nb as usize, nb as usize),
        vectors: arguments.vectors.unwrap_or(if arguments.jobz == Jobz::V { n } else { 0 }),
        grid: (p, q),
        device: if has_gpu { &gpu } else { &host },
        machine: arguments.adjust(Machine::typical(placed)),
    };
    let forecast = match precision {
        Type::S => job.forecast::<f32>(),
        Type::D => job.forecast::<f64>(),
        Type::C => job.forecast::<Complex<f32>>(),
        Type::Z => job.forecast::<Complex<f64>>(),
    }?;

    let routine = name(&arguments.routine);
    let precision = name(&precision);
    let gpu = u8::from(has_gpu);
    let paragraphs = [
        format!(
            "{routine}: type {precision}, n {n}, vectors {}, nb {nb}, grid {p}x{q}\n\
             Ranks on a node: {on_node}. Threads for each: {threads}. GPUs for each: {gpu}.",
            job.vectors
        ),
        memory(&forecast, arguments.target),
        stages(&forecast),
        assumptions(job.machine),
    ];
    // A reader that has seen enough may close the pipe.
    let _ = writeln!(std::io::stdout(), "{}", paragraphs.join("\n\n"));
    Ok(0)
}

impl PlanArguments {
    /// The `typical` machine, with the user's rates.
    fn adjust(&self, typical: Machine) -> Machine {
        let giga = |rate: Option<f64>, default: f64| rate.map_or(default, |rate| rate * 1e9);
        // With no GPU the target is the host, so either rate stands for the other.
        let either = self.gflops.or(self.host_gflops).filter(|_| self.target != Target::Devices);
        Machine {
            flops: giga(self.gflops.or(either), typical.flops),
            host_flops: giga(self.host_gflops.or(either), typical.host_flops),
            memory: giga(self.memory_bandwidth, typical.memory),
            network: giga(self.network_bandwidth, typical.network),
            latency: self.latency.map_or(typical.latency, |microseconds| microseconds * 1e-6),
            stages: self.stages.map(Into::into),
            ..typical
        }
    }
}

fn row(label: &str, cells: &[f64]) -> String {
    cells.iter().fold(format!("{label:<20}"), |line, cell| format!("{line} {cell:>13.3}"))
}

fn heading(label: &str, cells: &[&str]) -> String {
    cells.iter().fold(format!("{label:<20}"), |line, cell| format!("{line} {cell:>13}"))
}

fn memory(Forecast { matrices, workspace, .. }: &Forecast, target: Target) -> String {
    let gib = |bytes: usize| bytes as f64 / f64::from(1 << 30);
    let host_matrices = gib(*matrices);
    let device_matrices = if target == Target::Devices { host_matrices } else { 0.0 };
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

fn stages(forecast: &Forecast) -> String {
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

fn assumptions(machine: Machine) -> String {
    let giga = |rate: f64| (rate / 1e3).round() / 1e6;
    let flops = giga(machine.flops);
    let host_flops = giga(machine.host_flops);
    let memory = giga(machine.memory);
    let network = giga(machine.network);
    format!(
        "The seconds are those of the critical path. It assumes no overlap, no deflation, and for each rank:\n--gflops {flops} --host-gflops {host_flops} \
         --memory-bandwidth {memory} --network-bandwidth {network} --latency {}",
        (machine.latency * 1e12).round() / 1e6
    )
}
