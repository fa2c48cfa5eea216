//! The `SLATE_SCALAPACK_*` variables. A grid reads them at its first call.

use slate::Target;
use slate_core::comm::{Comm, launched_rank};
use slate_core::settings::Reader;

use crate::catalog::ROUTINES;

/// How much is printed in addition to warnings.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verbosity {
    Quiet,
    Summary,
    Calls,
    Stages,
}

impl Verbosity {
    const ALL: [Self; 4] = [Self::Quiet, Self::Summary, Self::Calls, Self::Stages];

    pub fn read(reader: Reader) -> Self {
        Self::ALL[reader.one_of("SLATE_SCALAPACK_VERBOSE", &["0", "summary", "1", "2"]).unwrap_or(0)]
    }

    /// Reads the verbosity from the environment on the rank that `prints` messages. Returns `Quiet` on other ranks.
    pub fn of_rank(prints: bool) -> Self {
        if prints { Self::read(Reader { warns: true }) } else { Self::Quiet }
    }
}

pub struct Settings {
    /// Where calls run. `None` uses GPUs if every rank has one.
    pub target: Option<Target>,
    pub verbosity: Verbosity,
    pub lookahead: bool,
    /// The size under which calls are forwarded. `None` uses each routine's default.
    pub min_size: Option<usize>,
    /// The routines that the user has disabled, as indices into [`ROUTINES`].
    disabled: Vec<u32>,
    /// Whether the eigensolvers refuse a grid that is not square.
    pub square_grid: bool,
}

impl Settings {
    pub fn read(reader: Reader) -> Self {
        let routines = "all, or a list of routines that are served, such as pdgemm,pzheevd";
        Self {
            target: read_target(reader, "SLATE_SCALAPACK_TARGET"),
            verbosity: Verbosity::read(reader),
            lookahead: reader.count("SLATE_SCALAPACK_LOOKAHEAD", 0) != Some(0),
            min_size: reader.count("SLATE_SCALAPACK_MIN_SIZE", 0),
            disabled: reader.read("SLATE_SCALAPACK_DISABLE", routines, parse_routines).unwrap_or_default(),
            square_grid: reader.one_of("SLATE_SCALAPACK_SQUARE_GRID", &["require"]).is_some(),
        }
    }

    /// Broadcasts the first rank's settings, and returns them on every rank. Collective.
    pub fn of_first_rank(&self, all: &Comm) -> Self {
        const TARGETS: [Option<Target>; 3] = [None, Some(Target::Host), Some(Target::Devices)];
        let mut words = [
            TARGETS.iter().position(|&target| target == self.target).unwrap_or(0) as u64,
            self.verbosity as u64,
            self.lookahead.into(),
            self.min_size.map_or(u64::MAX, |size| size as u64),
            self.square_grid.into(),
        ];
        let mut disabled = self.disabled.clone();
        all.broadcast(&mut words, 0);
        all.broadcast_vec(&mut disabled, 0);
        let [target, verbosity, lookahead, min_size, square_grid] = words;
        Self {
            target: TARGETS[target as usize],
            verbosity: Verbosity::ALL[verbosity as usize],
            lookahead: lookahead != 0,
            min_size: (min_size != u64::MAX).then_some(min_size as usize),
            disabled,
            square_grid: square_grid != 0,
        }
    }

    pub fn disables(&self, routine: &str) -> bool {
        self.disabled.iter().any(|&index| ROUTINES[index as usize] == routine)
    }
}

/// Reads a variable that names a target, with SLATE's names for the host too.
pub fn read_target(reader: Reader, name: &str) -> Option<Target> {
    let index = reader.one_of(name, &["Devices", "HostTask", "Host", "HostNest", "HostBatch"])?;
    Some(if index == 0 { Target::Devices } else { Target::Host })
}

/// Returns whether this is the job's first rank, according to the launcher's environment variables. This works without
/// MPI, which may already be finalized.
pub fn is_first_in_job() -> bool {
    launched_rank().is_none_or(|rank| rank == 0)
}

fn parse_routines(list: &str) -> Option<Vec<u32>> {
    let names = list.split([',', ':', ';', ' ']).filter(|name| !name.is_empty());
    let indices = |name: &str| match name {
        "all" => Some(0..ROUTINES.len() as u32),
        _ => ROUTINES
            .iter()
            .position(|&known| known == name.trim_end_matches('_'))
            .map(|index| index as u32..index as u32 + 1),
    };
    Some(names.map(indices).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
}
