//! The command line: the routines to test with their options, or a subcommand.

use clap::builder::BoolishValueParser;
use clap::{ArgAction, Parser};

use crate::doctor::DoctorArguments;
use crate::matrices::Family;
use crate::options::{
    Diag, Each, Format, Itype, Jobz, Norm, Origin, Side, Sizes, Stages, Subset, Target, Trans, Type, Uplo,
};
use crate::options::{dimensions, grid, range};
use crate::plan::PlanArguments;
use crate::routines::Routine;
use crate::solve::SolveArguments;

/// Checks and times routines. Many options take lists, such as d,z or 1000:4000:1000, and every combination is run. The
/// exit status is 0 if all cases pass, 1 if any fails, and 2 if none could start.
#[derive(Parser)]
#[command(
    version,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    disable_help_subcommand = true
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[arg(required = true, ignore_case = true)]
    pub routines: Vec<Routine>,
    /// Element types: single and double, real and complex
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',', ignore_case = true, default_value = "d")]
    pub types: Vec<Type>,
    /// Sizes: N, MxN or MxNxK, where each may be a range FIRST:LAST:STEP
    #[arg(long, value_delimiter = ',', value_parser = dimensions, default_value = "500")]
    pub dim: Vec<Each<Sizes>>,
    /// Linear systems: the numbers of right-hand sides, or ranges of them
    #[arg(long, value_delimiter = ',', value_parser = range, default_value = "10")]
    pub nrhs: Vec<Each<usize>>,
    /// Block sizes, or ranges of them
    #[arg(long, value_delimiter = ',', value_parser = range, default_value = "64")]
    pub nb: Vec<Each<usize>>,
    /// Grids, as PxQ [default: the most nearly square]
    #[arg(long, value_delimiter = ',', value_parser = grid)]
    pub grid: Vec<(usize, usize)>,
    /// Where the operands are stored initially: in the library's host memory, in ScaLAPACK arrays, or on GPUs
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "host")]
    pub origin: Vec<Origin>,
    /// Where the routine runs; host and task are the same
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "task")]
    pub target: Vec<Target>,
    /// The families of test matrices
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "random")]
    pub matrix: Vec<Family>,
    /// hegst, hegv: the form of the problem
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "1")]
    pub itype: Vec<Itype>,
    /// heev, hegv, gesvd: whether to compute values only (n), or vectors too (v)
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "v")]
    pub jobz: Vec<Jobz>,
    #[command(flatten)]
    pub subset: Subset,
    /// heev, hegv: the number of stages in the tridiagonal reduction [default: SLATE_EIG_STAGES, or the cost model's
    /// choice]
    #[arg(long, value_delimiter = ',')]
    pub stages: Vec<Stages>,
    /// hemm, symm, trmm, trsm, unmqr: the side from which the square matrix is applied
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "left")]
    pub side: Vec<Side>,
    /// Whether a triangular matrix has a unit diagonal
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "nonunit")]
    pub diag: Vec<Diag>,
    /// The stored triangle
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "lower")]
    pub uplo: Vec<Uplo>,
    /// The operation on A: none (n), transpose (t) or conjugate transpose (c)
    #[arg(long = "transA", alias = "trans", value_delimiter = ',', ignore_case = true, default_value = "n")]
    pub trans_a: Vec<Trans>,
    /// gemm: the operation on B: none (n), transpose (t) or conjugate transpose (c)
    #[arg(long = "transB", value_delimiter = ',', ignore_case = true, default_value = "n")]
    pub trans_b: Vec<Trans>,
    /// gecon, trcon: the norm
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "one")]
    pub norm: Vec<Norm>,
    /// Whether to check the results
    #[arg(
        long,
        value_name = "y|n",
        action = ArgAction::Set,
        value_parser = BoolishValueParser::new(),
        hide_possible_values = true,
        default_value = "y"
    )]
    pub check: bool,
    /// heev: whether to check only one random combination of the eigenvectors, in O(n²), as the other routines' checks
    /// do
    #[arg(
        long,
        value_name = "y|n",
        action = ArgAction::Set,
        value_parser = BoolishValueParser::new(),
        hide_possible_values = true,
        default_value = "n"
    )]
    pub probe: bool,
    /// The largest error that passes, in units of the type's machine epsilon
    #[arg(long, default_value_t = 10.0)]
    pub tol: f64,
    /// Whether to time ScaLAPACK too
    #[arg(
        long = "ref",
        value_name = "y|n",
        action = ArgAction::Set,
        value_parser = BoolishValueParser::new(),
        hide_possible_values = true,
        default_value = "n"
    )]
    pub reference: bool,
    /// ScaLAPACK's shared library [default: the system's]
    #[arg(long, value_name = "FILE")]
    pub ref_library: Option<String>,
    /// Whether to time cuBLAS, cuSOLVER or rocBLAS too, using only the first rank's GPU
    #[arg(
        long,
        value_name = "y|n",
        action = ArgAction::Set,
        value_parser = BoolishValueParser::new(),
        hide_possible_values = true,
        default_value = "n"
    )]
    pub ref_vendor: bool,
    /// How the results are printed
    #[arg(long, ignore_case = true, default_value = "table")]
    pub format: Format,
    /// How many times to run each case
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..), default_value_t = 1)]
    pub repeat: u16,
    /// The detail of the timings; level 2 adds the time of each stage
    #[arg(long, value_parser = clap::value_parser!(u8).range(0..=2), default_value_t = 1)]
    pub timer_level: u8,
    /// Whether to write a timeline of all ranks to slate-trace.json, or to the file that SLATE_TRACE names
    #[arg(
        long,
        value_name = "y|n",
        action = ArgAction::Set,
        value_parser = BoolishValueParser::new(),
        hide_possible_values = true,
        default_value = "n"
    )]
    pub trace: bool,
}

#[derive(clap::Subcommand)]
pub enum Command {
    Doctor(DoctorArguments),
    Plan(PlanArguments),
    Solve(SolveArguments),
}
