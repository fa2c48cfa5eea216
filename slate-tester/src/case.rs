//! The cases that the command line's lists multiply out into, and the columns that show them.

use slate::Spectrum;

use crate::cli::{Cli, Diag, Itype, Jobz, Norm, Origin, Side, Stages, Target, Trans, Type, Uplo, name};
use crate::matrices::Family;
use crate::routines::Routine;
use crate::table::Cell;

/// One row of the table.
#[derive(Clone, Copy)]
pub struct Case {
    pub routine: Routine,
    pub precision: Type,
    pub origin: Origin,
    pub target: Target,
    pub matrix: Family,
    pub itype: Itype,
    pub jobz: Jobz,
    pub norm: Norm,
    pub side: Side,
    pub uplo: Uplo,
    pub diag: Diag,
    pub trans_a: Trans,
    pub trans_b: Trans,
    pub stages: Option<Stages>,
    pub subset: Subset,
    /// m, n and k.
    pub sizes: [usize; 3],
    pub nrhs: usize,
    pub nb: usize,
    pub grid: (usize, usize),
}

/// A part of the spectrum. Indices count from 1, and include both ends.
#[derive(Clone, Copy, clap::Args)]
pub struct Subset {
    /// heev, hegv: the first eigenvalue that is wanted, from 1
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..), conflicts_with_all = ["vl", "vu"])]
    il: Option<u32>,
    /// The last
    #[arg(long, conflicts_with_all = ["vl", "vu"])]
    iu: Option<u32>,
    /// heev, hegv: only eigenvalues above this
    #[arg(long, allow_hyphen_values = true)]
    vl: Option<f64>,
    /// Only those up to this
    #[arg(long, allow_hyphen_values = true)]
    vu: Option<f64>,
}

impl Subset {
    /// For a matrix of order `n`.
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

    fn text(self, n: usize) -> Option<String> {
        match self.spectrum(n) {
            Spectrum::Indices(indices) => Some(format!("{}:{}", indices.start + 1, indices.end)),
            Spectrum::Values { above, up_to } => Some(format!("({above:?},{up_to:?}]")),
            _ => None,
        }
    }
}

/// An option or a size that only some routines have.
#[derive(Clone, Copy)]
pub enum Knob {
    Itype,
    Jobz,
    Norm,
    Side,
    Uplo,
    Diag,
    TransA,
    TransB,
    Range,
    Stages,
    M,
    N,
    K,
    Nrhs,
}

impl Case {
    /// Every combination of the options that `routine` has. The last in the table varies fastest.
    pub fn all(cli: &Cli, routine: Routine, default_grid: (usize, usize)) -> Vec<Self> {
        let mut cases = vec![Self {
            routine,
            precision: Type::D,
            origin: Origin::Host,
            target: Target::Task,
            matrix: Family::Random,
            itype: Itype::One,
            jobz: Jobz::V,
            norm: Norm::One,
            side: Side::Left,
            uplo: Uplo::Lower,
            diag: Diag::Nonunit,
            trans_a: Trans::N,
            trans_b: Trans::N,
            stages: None,
            subset: cli.subset,
            sizes: [0; 3],
            nrhs: 0,
            nb: 0,
            grid: default_grid,
        }];
        // An empty list leaves the default.
        macro_rules! vary {
            ($($field:ident: $values:expr),+) => {{
                $(if !$values.is_empty() {
                    let each = |&case: &Self| $values.iter().map(|&value| Self { $field: value.into(), ..case }).collect::<Vec<_>>();
                    cases = cases.iter().flat_map(each).collect();
                })+
            }};
        }
        let sizes = cli.dim.concat();
        let nrhs = cli.nrhs.concat();
        let nb = cli.nb.concat();
        vary!(precision: cli.types, origin: cli.origin, target: cli.target, matrix: cli.matrix);
        for knob in routine.knobs {
            match knob {
                Knob::Itype => vary!(itype: cli.itype),
                Knob::Jobz => vary!(jobz: cli.jobz),
                Knob::Norm => vary!(norm: cli.norm),
                Knob::Side => vary!(side: cli.side),
                Knob::Uplo => vary!(uplo: cli.uplo),
                Knob::Diag => vary!(diag: cli.diag),
                Knob::TransA => vary!(trans_a: cli.trans_a),
                Knob::TransB => vary!(trans_b: cli.trans_b),
                Knob::Stages => vary!(stages: cli.stages),
                // Every routine has an n, and the three sizes advance together.
                Knob::N => vary!(sizes: sizes),
                Knob::Nrhs => vary!(nrhs: nrhs),
                Knob::Range | Knob::M | Knob::K => {}
            }
        }
        vary!(nb: nb, grid: cli.grid);
        cases.into_iter().flat_map(|case| std::iter::repeat_n(case, cli.repeat.into())).collect()
    }

    pub fn cells(&self) -> Vec<Cell> {
        let common = [
            ("routine", 0, name(&self.routine)),
            ("type", 0, name(&self.precision)),
            ("origin", 9, name(&self.origin)),
            ("target", 7, name(&self.target)),
            ("matrix", 15, name(&self.matrix)),
        ];
        let last = [("nb", 5, self.nb.to_string()), ("grid", 7, format!("{}x{}", self.grid.0, self.grid.1))];
        common.into_iter().chain(self.routine.knobs.iter().filter_map(|&knob| self.cell(knob))).chain(last).collect()
    }

    /// An option with no default has a column only if it is given.
    fn cell(&self, knob: Knob) -> Option<Cell> {
        Some(match knob {
            Knob::Itype => ("itype", 0, name(&self.itype)),
            Knob::Jobz => ("jobz", 0, name(&self.jobz)),
            Knob::Norm => ("norm", 0, name(&self.norm)),
            Knob::Side => ("side", 5, name(&self.side)),
            Knob::Uplo => ("uplo", 5, name(&self.uplo)),
            Knob::Diag => ("diag", 7, name(&self.diag)),
            Knob::TransA => ("transA", 0, name(&self.trans_a)),
            Knob::TransB => ("transB", 0, name(&self.trans_b)),
            Knob::Range => ("range", 15, self.subset.text(self.sizes[1])?),
            Knob::Stages => ("stages", 0, name(&self.stages?)),
            Knob::M => ("m", 7, self.sizes[0].to_string()),
            Knob::N => ("n", 7, self.sizes[1].to_string()),
            Knob::K => ("k", 7, self.sizes[2].to_string()),
            Knob::Nrhs => ("nrhs", 7, self.nrhs.to_string()),
        })
    }
}
