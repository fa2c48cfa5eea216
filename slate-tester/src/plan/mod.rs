//! `slate-tester plan`: forecasts a run's memory and time, without allocating a matrix or starting MPI.

mod cluster;
mod text;

use std::io::Write;

use clap::ValueEnum;
use slate::{Complex, Layout};
use slate_core::PlannedHost;
use slate_core::algorithms::{Forecast, Job};
use slate_core::comm::squarest;
use slate_core::context::Machine;
use slate_core::settings::Reader;
use slate_core::tuning::Tuning;

use crate::options::{self, Jobz, Stages, Type, name};
use crate::result::Result;
use cluster::{Cluster, ClusterArguments};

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
    /// The block size of the matrix
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..), default_value_t = 64)]
    nb: u32,
    /// The process grid, as PxQ [default: the fewest nodes that the job fits if their memory is known, or else 1x1]
    #[arg(long, value_parser = options::grid)]
    grid: Option<(usize, usize)>,
    /// The number of nodes, in place of a grid
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..), conflicts_with = "grid")]
    nodes: Option<u32>,
    /// Whether to compute eigenvalues only (n), or eigenvectors too (v)
    #[arg(long, ignore_case = true, default_value = "v")]
    jobz: Jobz,
    /// How many of the lowest eigenvectors to compute [default: all]
    #[arg(long, value_name = "K", conflicts_with = "jobz")]
    vectors: Option<usize>,
    /// How many other matrices of this size the program holds on the host, besides A, B and Z
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    other_matrices: u16,
    /// The number of stages in the tridiagonal reduction [default: the cost model's choice]
    #[arg(long)]
    stages: Option<Stages>,
    #[command(flatten)]
    cluster: ClusterArguments,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum PlannedRoutine {
    #[value(alias = "syev")]
    Heev,
    #[value(alias = "sygv")]
    Hegv,
}

/// Makes forecasts for one problem on one cluster, with any process grid.
struct Planner<'a> {
    arguments: &'a PlanArguments,
    cluster: Cluster<'a>,
    gpu: slate_gpu::GpuSizing,
}

pub fn run(arguments: &PlanArguments) -> Result<u8> {
    let cluster = arguments.cluster.resolve()?;
    let planner = Planner { arguments, cluster, gpu: slate_gpu::GpuSizing::new(Reader { warns: cluster.has_gpu }) };
    let given = arguments.grid.or(arguments.nodes.map(|nodes| cluster.grid_of(nodes as usize)));
    let on_given = given.map(|grid| planner.forecast(grid)).transpose()?;
    let fits_given = given.zip(on_given.as_ref()).map(|(grid, forecast)| cluster.holds(forecast, grid));
    let fewest = if cluster.has_limit() && fits_given != Some(true) { planner.fewest_nodes()? } else { None };
    let grid @ (p, q) = given.or(fewest.map(|nodes| cluster.grid_of(nodes))).unwrap_or((1, 1));
    let forecast = on_given.map_or_else(|| planner.forecast(grid), Ok)?;

    let routine = name(&arguments.routine);
    let precision = name(&arguments.precision);
    let paragraphs = [
        Some(format!(
            "{routine}: type {precision}, n {}, vectors {}, nb {}, grid {p}x{q}\n\
             Ranks on a node: {}. Threads for each: {}. GPUs for each: {}.",
            arguments.dim,
            planner.vectors(),
            arguments.nb,
            cluster.ranks_on_node(grid),
            cluster.threads,
            u8::from(cluster.has_gpu),
        )),
        Some(text::memory(&forecast, cluster.has_gpu)),
        Some(text::stages(&forecast)),
        Some(text::assumptions(planner.machine(grid))),
        cluster.has_limit().then(|| text::verdict(&cluster, &forecast, grid, fewest)),
    ];
    // Write errors are ignored, because a reader such as `head` may close the pipe early.
    let _ = writeln!(std::io::stdout(), "{}", Vec::from_iter(paragraphs.into_iter().flatten()).join("\n\n"));
    Ok(0)
}

impl Planner<'_> {
    fn vectors(&self) -> usize {
        let &PlanArguments { vectors, jobz, dim, .. } = self.arguments;
        vectors.unwrap_or(if jobz == Jobz::V { dim } else { 0 })
    }

    fn machine(&self, grid: (usize, usize)) -> Machine {
        Machine { stages: self.arguments.stages.map(Into::into), ..self.cluster.machine(grid) }
    }

    fn forecast(&self, grid: (usize, usize)) -> Result<Forecast> {
        let &PlanArguments { routine, precision, dim: n, nb, .. } = self.arguments;
        let host = PlannedHost { threads: self.cluster.threads, tuning: Tuning::HOST };
        let job = Job {
            layout: Layout::new(n, n).blocks(nb as usize, nb as usize),
            is_generalized: routine == PlannedRoutine::Hegv,
            other_matrices: self.arguments.other_matrices.into(),
            vectors: self.vectors(),
            grid,
            device: if self.cluster.has_gpu { &self.gpu } else { &host },
            machine: self.machine(grid),
        };
        Ok(match precision {
            Type::S => job.forecast::<f32>(),
            Type::D => job.forecast::<f64>(),
            Type::C => job.forecast::<Complex<f32>>(),
            Type::Z => job.forecast::<Complex<f64>>(),
        }?)
    }

    /// Returns the fewest nodes that the job fits, or `None` if it does not fit the largest number.
    ///
    /// Memory use decreases monotonically only over nearly square grids. So the search bisects over those node counts,
    /// and then tries each count between the last one that is too small and the first one that fits.
    fn fewest_nodes(&self) -> Result<Option<usize>> {
        let fits = |nodes: usize| {
            let grid = self.cluster.grid_of(nodes);
            self.forecast(grid).map(|forecast| self.cluster.holds(&forecast, grid))
        };
        let is_nearly_square = |&nodes: &usize| {
            let (p, q) = squarest(nodes * self.cluster.on_node);
            q <= 2 * p
        };
        let most = self.cluster.most_nodes();
        let steps = Vec::from_iter((1..most).filter(is_nearly_square).chain([most]));
        if !fits(most)? {
            return Ok(None);
        }
        let first = steps.partition_point(|&nodes| !fits(nodes).unwrap_or(false));
        let too_few = first.checked_sub(1).map_or(0, |index| steps[index]);
        Ok((too_few + 1..=most).find(|&nodes| fits(nodes).unwrap_or(false)))
    }
}
