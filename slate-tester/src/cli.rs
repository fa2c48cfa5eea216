//! The command line.

use clap::builder::BoolishValueParser;
use clap::{ArgAction, Parser, ValueEnum};
use slate::Pencil;

use crate::case::Subset;
use crate::matrices::Family;
use crate::routines::Routine;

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
    pub types: Vec<Type>,
    /// Sizes: N, MxN or MxNxK, where each may be a range FIRST:LAST:STEP
    #[arg(long, value_delimiter = ',', value_parser = dimensions, default_value = "500")]
    pub dim: Vec<Each<[usize; 3]>>,
    /// Linear systems: the numbers of right-hand sides, or ranges of them
    #[arg(long, value_delimiter = ',', value_parser = range, default_value = "10")]
    pub nrhs: Vec<Each<usize>>,
    /// Block sizes, or ranges of them
    #[arg(long, value_delimiter = ',', value_parser = range, default_value = "64")]
    pub nb: Vec<Each<usize>>,
    /// Grids, as PxQ [default: the most nearly square]
    #[arg(long, value_delimiter = ',', value_parser = grid)]
    pub grid: Vec<(usize, usize)>,
    /// Where the operands start: owned on the host, in ScaLAPACK's arrays, or on GPUs
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "host")]
    pub origin: Vec<Origin>,
    /// Where the routine runs; host and task are the same
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "task")]
    pub target: Vec<Target>,
    /// The kinds of matrix
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "random")]
    pub matrix: Vec<Family>,
    /// hegst, hegv: the form of the problem
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "1")]
    pub itype: Vec<Itype>,
    /// heev, hegv, gesvd: values alone, or with vectors
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "v")]
    pub jobz: Vec<Jobz>,
    #[command(flatten)]
    pub subset: Subset,
    /// heev, hegv: the method [default: SLATE_EIG_STAGES, or the model's choice]
    #[arg(long, value_delimiter = ',')]
    pub stages: Vec<Stages>,
    /// hemm, symm, trmm, trsm, unmqr: where the square matrix stands
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "left")]
    pub side: Vec<Side>,
    /// The diagonal of a triangular matrix
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "nonunit")]
    pub diag: Vec<Diag>,
    /// The stored triangle
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "lower")]
    pub uplo: Vec<Uplo>,
    /// A as it is, transposed, or conjugated too
    #[arg(long = "transA", alias = "trans", value_delimiter = ',', ignore_case = true, default_value = "n")]
    pub trans_a: Vec<Trans>,
    /// gemm: the same for B
    #[arg(long = "transB", value_delimiter = ',', ignore_case = true, default_value = "n")]
    pub trans_b: Vec<Trans>,
    /// gecon, trcon: the norm
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "one")]
    pub norm: Vec<Norm>,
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
    pub repeat: u16,
    /// 2 adds the time of each stage
    #[arg(long, value_parser = clap::value_parser!(u8).range(0..=2), default_value_t = 1)]
    pub timer_level: u8,
    /// Whether to write a timeline of all ranks to slate-trace.json, or to the file that SLATE_TRACE names
    #[arg(long, value_name = "y|n", action = ArgAction::Set, value_parser = BoolishValueParser::new(), hide_possible_values = true, default_value = "n")]
    pub trace: bool,
}

#[derive(clap::Subcommand)]
pub enum Command {
    Doctor(crate::doctor::Arguments),
    Plan(crate::plan::Arguments),
    Solve(crate::solve::Arguments),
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

/// An option whose values stand for those of one of the library's enums.
macro_rules! choice {
    ($name:ident for $library:ty { $($(#[$attribute:meta])* $value:ident => $meaning:ident,)+ }) => {
        #[derive(Clone, Copy, PartialEq, ValueEnum)]
        pub enum $name {
            $($(#[$attribute])* $value,)+
        }

        impl From<$name> for $library {
            fn from(choice: $name) -> Self {
                match choice {
                    $($name::$value => Self::$meaning,)+
                }
            }
        }
    };
}

choice!(Stages for slate::Stages {
    #[value(name = "1")] One => One,
    #[value(name = "2")] Two => Two,
});

choice!(Itype for Pencil {
    #[value(name = "1", help = "A x = λ B x")] One => AxLambdaBx,
    #[value(name = "2", help = "A B x = λ x")] Two => ABxLambdaX,
    #[value(name = "3", help = "B A x = λ x")] Three => BAxLambdaX,
});

choice!(Side for slate::Side {
    #[value(alias = "l")] Left => Left,
    #[value(alias = "r")] Right => Right,
});

choice!(Uplo for slate::Uplo {
    #[value(alias = "l")] Lower => Lower,
    #[value(alias = "u")] Upper => Upper,
});

choice!(Diag for slate::Diag {
    #[value(alias = "n")] Nonunit => NonUnit,
    #[value(alias = "u")] Unit => Unit,
});

choice!(Norm for slate::Norm {
    #[value(aliases = ["1", "o"])] One => One,
    #[value(alias = "i")] Inf => Infinity,
});

choice!(Trans for slate::Trans {
    #[value(alias = "notrans")] N => No,
    #[value(alias = "trans")] T => Transpose,
    #[value(alias = "conj")] C => Adjoint,
});

impl Trans {
    /// The shape to store so that this one is seen, or the other way round. It turns indices too.
    pub fn turn(self, (rows, cols): (usize, usize)) -> (usize, usize) {
        if self == Self::N { (rows, cols) } else { (cols, rows) }
    }
}

/// An option's value, as the command line spells it.
pub fn name(value: &impl ValueEnum) -> String {
    value.to_possible_value().map_or_else(String::new, |value| value.get_name().to_owned())
}

/// The values that one item of a list stands for. Under its own name, clap would take a `Vec` for the list.
type Each<T> = Vec<T>;

fn number(text: &str) -> Result<usize, String> {
    text.parse().map_err(|_| format!("'{text}' is not a whole number"))
}

fn range(text: &str) -> Result<Each<usize>, String> {
    const MOST_VALUES: usize = 100_000;
    match text.split(':').map(number).collect::<Result<Vec<_>, _>>()?[..] {
        [only] => Ok(vec![only]),
        [first, last, step] if first <= last && step > 0 && (last - first) / step < MOST_VALUES => {
            Ok((first..=last).step_by(step).collect())
        }
        _ => Err(format!("a range is FIRST:LAST:STEP, ascends, and has at most {MOST_VALUES} values")),
    }
}

/// Ranges advance together, and the last size stands for those left out.
fn dimensions(text: &str) -> Result<Each<[usize; 3]>, String> {
    let ranges = text.split('x').map(range).collect::<Result<Vec<_>, String>>()?;
    let count = ranges.iter().map(Vec::len).max().unwrap_or(1);
    if ranges.len() > 3 || ranges.iter().any(|range| ![1, count].contains(&range.len())) {
        return Err("expected N, MxN or MxNxK, with equally long ranges".into());
    }
    let size = |i: usize, range: &Vec<usize>| range[i % range.len()];
    Ok((0..count).map(|i| [0, 1, 2].map(|d| size(i, &ranges[d.min(ranges.len() - 1)]))).collect())
}

pub fn grid(text: &str) -> Result<(usize, usize), String> {
    let (p, q) = text.split_once('x').ok_or("expected PxQ")?;
    Ok((number(p)?, number(q)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_in_a_size_advance_together() {
        assert_eq!(dimensions("10:30:10x5").unwrap(), [[10, 5, 5], [20, 5, 5], [30, 5, 5]]);
        assert_eq!(dimensions("1:2:1x7x3:5:2").unwrap(), [[1, 7, 3], [2, 7, 5]]);
        for bad in ["", "1:2", "5:1:1", "1:5:0", "1x2x3x4", "1:2:1x1:3:1", "-3", "1:999999999999:1"] {
            assert!(dimensions(bad).is_err(), "{bad}");
        }
    }
}
