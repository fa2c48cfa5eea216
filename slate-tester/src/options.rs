//! The values that options take, and their spellings on the command line.

use clap::ValueEnum;
use slate::{Pencil, Spectrum};

use crate::number::Number;

/// The element type, by LAPACK's letter.
#[derive(Clone, Copy, ValueEnum)]
pub enum Type {
    S,
    D,
    C,
    Z,
}

impl Type {
    pub fn is_complex(self) -> bool {
        matches!(self, Self::C | Self::Z)
    }

    pub fn epsilon(self) -> f64 {
        if matches!(self, Self::S | Self::C) { f32::EPSILON.into() } else { f64::EPSILON }
    }

    pub fn round(self, x: Number) -> Number {
        let round = |part: f64| if matches!(self, Self::S | Self::C) { f64::from(part as f32) } else { part };
        Number::new(round(x.re), if self.is_complex() { round(x.im) } else { 0.0 })
    }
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

/// How results are printed.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Json,
}

/// Defines an option whose values correspond to the variants of one of the library's enums.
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
    /// Swaps a pair of sizes or indices if this operation transposes. This converts between the shapes of A and op(A),
    /// in either direction.
    pub fn op_dims(self, (rows, cols): (usize, usize)) -> (usize, usize) {
        if self == Self::N { (rows, cols) } else { (cols, rows) }
    }
}

/// A part of the spectrum. Indices count from 1, and include both ends.
#[derive(Clone, Copy, clap::Args)]
pub struct Subset {
    /// The index of the first eigenvalue to compute, counting from 1
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..), conflicts_with_all = ["vl", "vu"])]
    il: Option<u32>,
    /// The index of the last eigenvalue to compute
    #[arg(long, conflicts_with_all = ["vl", "vu"])]
    iu: Option<u32>,
    /// Computes only eigenvalues greater than this value
    #[arg(long, allow_hyphen_values = true)]
    vl: Option<f64>,
    /// Computes only eigenvalues less than or equal to this value
    #[arg(long, allow_hyphen_values = true)]
    vu: Option<f64>,
}

impl Subset {
    /// Returns the selected part of the spectrum, for a matrix of order `n`.
    pub fn spectrum(self, n: usize) -> Spectrum {
        let Self { il, iu, vl, vu } = self;
        if il.or(iu).is_some() {
            Spectrum::Indices(il.map_or(0, |il| il as usize - 1)..iu.map_or(n, |iu| iu as usize))
        } else if vl.or(vu).is_some() {
            Spectrum::Values { above: vl.unwrap_or(f64::NEG_INFINITY), up_to: vu.unwrap_or(f64::INFINITY) }
        } else {
            Spectrum::All
        }
    }

    /// Formats the subset for the table, or returns `None` for the whole spectrum.
    pub fn text(self, n: usize) -> Option<String> {
        match self.spectrum(n) {
            Spectrum::Indices(indices) => Some(format!("{}:{}", indices.start + 1, indices.end)),
            Spectrum::Values { above, up_to } => Some(format!("({above:?},{up_to:?}]")),
            _ => None,
        }
    }
}

/// Returns an option's value as it is spelled on the command line.
pub fn name(value: &impl ValueEnum) -> String {
    value.to_possible_value().map_or_else(String::new, |value| value.get_name().to_owned())
}

/// The values that one list item, such as a range, expands to. The alias is needed because clap treats a type spelled
/// `Vec` as the list itself.
pub type Each<T> = Vec<T>;

fn number(text: &str) -> Result<usize, String> {
    text.parse().map_err(|_| format!("'{text}' is not a whole number"))
}

pub fn range(text: &str) -> Result<Each<usize>, String> {
    const MOST_VALUES: usize = 100_000;
    match text.split(':').map(number).collect::<Result<Vec<_>, _>>()?[..] {
        [only] => Ok(vec![only]),
        [first, last, step] if first <= last && step > 0 && (last - first) / step < MOST_VALUES => {
            Ok((first..=last).step_by(step).collect())
        }
        _ => Err(format!("a range is FIRST:LAST:STEP, ascends, and has at most {MOST_VALUES} values")),
    }
}

/// One value of `--dim`.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

/// Parses N, MxN or MxNxK. Ranges in different dimensions advance together. Omitted sizes repeat the last given size.
pub fn dimensions(text: &str) -> Result<Each<Sizes>, String> {
    let ranges = text.split('x').map(range).collect::<Result<Vec<_>, String>>()?;
    let count = ranges.iter().map(Vec::len).max().unwrap_or(1);
    if ranges.len() > 3 || ranges.iter().any(|range| ![1, count].contains(&range.len())) {
        return Err("expected N, MxN or MxNxK, with equally long ranges".into());
    }
    let [m, n, k] = std::array::from_fn(|place| &ranges[place.min(ranges.len() - 1)]);
    Ok((0..count).map(|i| Sizes { m: m[i % m.len()], n: n[i % n.len()], k: k[i % k.len()] }).collect())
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
        let sizes = |text| Vec::from_iter(dimensions(text).unwrap().into_iter().map(|Sizes { m, n, k }| [m, n, k]));
        assert_eq!(sizes("10:30:10x5"), [[10, 5, 5], [20, 5, 5], [30, 5, 5]]);
        assert_eq!(sizes("1:2:1x7x3:5:2"), [[1, 7, 3], [2, 7, 5]]);
        for bad in ["", "1:2", "5:1:1", "1:5:0", "1x2x3x4", "1:2:1x1:3:1", "-3", "1:999999999999:1"] {
            assert!(dimensions(bad).is_err(), "{bad}");
        }
    }
}
