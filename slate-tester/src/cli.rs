//! The command line, and the cases that its lists multiply out into.

use clap::builder::BoolishValueParser;
use clap::{ArgAction, Parser, ValueEnum};
use slate::{Matrix, Scalar, View};

use crate::matrices::Family;

/// Checks and times routines. Options that take lists, such as d,z or 1000:4000:1000, multiply out.
/// The exit status is 0 if all cases pass, 1 if any fails, and 2 if none could start.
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
    types: Vec<Type>,
    /// Sizes: N, MxN or MxNxK, where each may be a range FIRST:LAST:STEP
    #[arg(long, value_delimiter = ',', value_parser = dimensions, default_value = "500")]
    dim: Vec<Each<[usize; 3]>>,
    /// Block sizes, or ranges of them
    #[arg(long, value_delimiter = ',', value_parser = range, default_value = "64")]
    nb: Vec<Each<usize>>,
    /// Grids, as PxQ [default: the most nearly square]
    #[arg(long, value_delimiter = ',', value_parser = grid)]
    grid: Vec<(usize, usize)>,
    /// Where the operands start: owned on the host, in ScaLAPACK's arrays, or on GPUs
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "host")]
    origin: Vec<Origin>,
    /// Where the routine runs; host and task are the same
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "task")]
    target: Vec<Target>,
    /// The kinds of matrix
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "random")]
    matrix: Vec<Family>,
    /// heev: values alone, or with vectors
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "v")]
    jobz: Vec<Jobz>,
    /// heev: the stored triangle
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "lower")]
    uplo: Vec<Uplo>,
    /// All but heev: A as it is, transposed, or conjugated too
    #[arg(long = "transA", value_delimiter = ',', ignore_case = true, default_value = "n")]
    trans_a: Vec<Trans>,
    /// gemm: the same for B
    #[arg(long = "transB", value_delimiter = ',', ignore_case = true, default_value = "n")]
    trans_b: Vec<Trans>,
    /// Whether to check the results
    #[arg(long, value_name = "y|n", action = ArgAction::Set, value_parser = BoolishValueParser::new(), hide_possible_values = true, default_value = "y")]
    pub check: bool,
    /// The greatest error that passes, in units of the type's epsilon
    #[arg(long, default_value_t = 10.0)]
    pub tol: f64,
    /// Whether to time ScaLAPACK too
    #[arg(long = "ref", value_name = "y|n", action = ArgAction::Set, value_parser = BoolishValueParser::new(), hide_possible_values = true, default_value = "n")]
    pub reference: bool,
    /// ScaLAPACK's shared library [default: the system's]
    #[arg(long, value_name = "FILE")]
    pub ref_library: Option<String>,
    /// Whether to time cuBLAS, cuSOLVER or rocBLAS too, on the first rank's GPU alone
    #[arg(long, value_name = "y|n", action = ArgAction::Set, value_parser = BoolishValueParser::new(), hide_possible_values = true, default_value = "n")]
    pub ref_vendor: bool,
    /// How often to run each case
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..), default_value_t = 1)]
    repeat: u16,
    /// 2 adds the time of each stage
    #[arg(long, value_parser = clap::value_parser!(u8).range(0..=2), default_value_t = 1)]
    pub timer_level: u8,
}

#[derive(clap::Subcommand)]
pub enum Command {
    Doctor(crate::doctor::Arguments),
    Plan(crate::plan::Arguments),
    Solve(crate::solve::Arguments),
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Routine {
    Gemm,
    #[value(alias = "syev")]
    Heev,
    /// The max, one, infinity and Frobenius norms
    #[value(alias = "genorm")]
    Norm,
    Add,
    Copy,
    Scale,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Type {
    S,
    D,
    C,
    Z,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Origin {
    #[value(alias = "h")]
    Host,
    #[value(alias = "s")]
    Scalapack,
    #[value(alias = "d")]
    Devices,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Target {
    #[value(alias = "h")]
    Host,
    #[value(alias = "t")]
    Task,
    #[value(alias = "d")]
    Devices,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Jobz {
    #[value(alias = "novec")]
    N,
    #[value(alias = "vec")]
    V,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Stages {
    #[value(name = "1")]
    One,
    #[value(name = "2")]
    Two,
}

impl From<Stages> for slate::Stages {
    fn from(stages: Stages) -> Self {
        if stages == Stages::One { Self::One } else { Self::Two }
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Uplo {
    #[value(alias = "l")]
    Lower,
    #[value(alias = "u")]
    Upper,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Trans {
    #[value(alias = "notrans")]
    N,
    #[value(alias = "trans")]
    T,
    #[value(alias = "conj")]
    C,
}

impl Trans {
    /// The shape to store so that this one is seen, or the other way round. It turns indices too.
    pub fn turn(self, (rows, cols): (usize, usize)) -> (usize, usize) {
        if self == Self::N { (rows, cols) } else { (cols, rows) }
    }

    pub fn view<'a, T: Scalar>(self, matrix: &'a Matrix<'_, T>) -> View<'a, T> {
        match self {
            Self::N => matrix.view(),
            Self::T => matrix.view().transpose(),
            Self::C => matrix.view().adjoint(),
        }
    }
}

/// An option's value, as the command line spells it.
pub fn name(value: &impl ValueEnum) -> String {
    value.to_possible_value().map_or_else(String::new, |value| value.get_name().to_owned())
}

/// The values that one item of a list stands for.
#[derive(Clone)]
struct Each<T>(Vec<T>);

fn number(text: &str) -> Result<usize, String> {
    text.parse().map_err(|_| format!("'{text}' is not a whole number"))
}

fn range(text: &str) -> Result<Each<usize>, String> {
    const MOST_VALUES: usize = 100_000;
    match text.split(':').map(number).collect::<Result<Vec<_>, _>>()?[..] {
        [only] => Ok(Each(vec![only])),
        [first, last, step] if first <= last && step > 0 && (last - first) / step < MOST_VALUES => {
            Ok(Each((first..=last).step_by(step).collect()))
        }
        _ => Err(format!("a range is FIRST:LAST:STEP, ascends, and has at most {MOST_VALUES} values")),
    }
}

/// Ranges advance together, and the last size stands for those left out.
fn dimensions(text: &str) -> Result<Each<[usize; 3]>, String> {
    let ranges = text.split('x').map(|part| Ok(range(part)?.0)).collect::<Result<Vec<_>, String>>()?;
    let count = ranges.iter().map(Vec::len).max().unwrap_or(1);
    if ranges.len() > 3 || ranges.iter().any(|range| ![1, count].contains(&range.len())) {
        return Err("expected N, MxN or MxNxK, with equally long ranges".into());
    }
    let size = |i: usize, range: &Vec<usize>| range[i % range.len()];
    Ok(Each((0..count).map(|i| [0, 1, 2].map(|d| size(i, &ranges[d.min(ranges.len() - 1)]))).collect()))
}

pub fn grid(text: &str) -> Result<(usize, usize), String> {
    let (p, q) = text.split_once('x').ok_or("expected PxQ")?;
    Ok((number(p)?, number(q)?))
}

/// One row of the table.
#[derive(Clone, Copy)]
pub struct Case {
    pub routine: Routine,
    pub precision: Type,
    pub origin: Origin,
    pub target: Target,
    pub matrix: Family,
    pub jobz: Jobz,
    pub uplo: Uplo,
    pub trans_a: Trans,
    pub trans_b: Trans,
    /// m, n and k.
    pub sizes: [usize; 3],
    pub nb: usize,
    pub grid: (usize, usize),
}

impl Cli {
    /// Every combination of the options that `routine` has. The last in the table varies fastest.
    pub fn cases(&self, routine: Routine, default_grid: (usize, usize)) -> Vec<Case> {
        let mut cases = vec![Case {
            routine,
            precision: Type::D,
            origin: Origin::Host,
            target: Target::Task,
            matrix: Family::Random,
            jobz: Jobz::V,
            uplo: Uplo::Lower,
            trans_a: Trans::N,
            trans_b: Trans::N,
            sizes: [0; 3],
            nb: 0,
            grid: default_grid,
        }];
        macro_rules! vary {
            ($($field:ident: $values:expr),+) => {{
                $(cases = cases.iter().flat_map(|&case| $values.map(move |&$field| Case { $field, ..case })).collect();)+
            }};
        }
        vary!(precision: self.types.iter(), origin: self.origin.iter(), target: self.target.iter(), matrix: self.matrix.iter());
        match routine {
            Routine::Gemm => vary!(trans_a: self.trans_a.iter(), trans_b: self.trans_b.iter()),
            Routine::Norm | Routine::Add | Routine::Copy | Routine::Scale => vary!(trans_a: self.trans_a.iter()),
            Routine::Heev => vary!(jobz: self.jobz.iter(), uplo: self.uplo.iter()),
        }
        vary!(sizes: self.dim.iter().flat_map(|each| &each.0), nb: self.nb.iter().flat_map(|each| &each.0));
        if !self.grid.is_empty() {
            vary!(grid: self.grid.iter());
        }
        cases.into_iter().flat_map(|case| std::iter::repeat_n(case, self.repeat.into())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_in_a_size_advance_together() {
        assert_eq!(dimensions("10:30:10x5").unwrap().0, [[10, 5, 5], [20, 5, 5], [30, 5, 5]]);
        assert_eq!(dimensions("1:2:1x7x3:5:2").unwrap().0, [[1, 7, 3], [2, 7, 5]]);
        for bad in ["", "1:2", "5:1:1", "1:5:0", "1x2x3x4", "1:2:1x1:3:1", "-3", "1:999999999999:1"] {
            assert!(dimensions(bad).is_err(), "{bad}");
        }
    }
}
