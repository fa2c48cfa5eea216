//! The `SLATE_SCALAPACK_*` variables. A grid reads them at its first call.

use slate::Target;
use slate_core::comm::Comm;
use slate_core::settings::{Reader, warn_once};

use crate::exports::ROUTINES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// `None` takes devices where every rank has one.
    pub target: Option<Target>,
    pub verbose: u8,
    pub lookahead: bool,
    /// `None` leaves it to each routine.
    pub min_size: Option<usize>,
    /// A bit for each of [`ROUTINES`].
    disabled: u128,
    pub square_grid: bool,
}

impl Settings {
    pub fn read(reader: Reader) -> Self {
        // These have nothing to act on, but a misspelt value still deserves its warning.
        reader.count("SLATE_SCALAPACK_PANELTHREADS", 1);
        reader.count("SLATE_SCALAPACK_IB", 1);
        if reader.one_of("SLATE_EIG_STAGES", &["1", "2"]) == Some(0) && reader.loud {
            warn_once("ignoring SLATE_EIG_STAGES=1: the eigensolver always takes two stages");
        }

        let target = reader.one_of("SLATE_SCALAPACK_TARGET", &["Devices", "HostTask", "Host", "HostNest", "HostBatch"]);
        let routines = format!("all, or a list of {}", ROUTINES.join(", "));
        Self {
            target: target.map(|index| if index == 0 { Target::Devices } else { Target::Host }),
            verbose: reader.one_of("SLATE_SCALAPACK_VERBOSE", &["0", "1", "2"]).unwrap_or(0) as u8,
            lookahead: reader.count("SLATE_SCALAPACK_LOOKAHEAD", 0) != Some(0),
            min_size: reader.count("SLATE_SCALAPACK_MIN_SIZE", 0),
            disabled: reader.read("SLATE_SCALAPACK_DISABLE", &routines, parse_routines).unwrap_or(0),
            square_grid: reader.one_of("SLATE_SCALAPACK_SQUARE_GRID", &["require"]).is_some(),
        }
    }

    /// The settings of the first rank, on every rank. Collective.
    pub fn of_first_rank(self, all: &Comm) -> Self {
        const TARGETS: [Option<Target>; 3] = [None, Some(Target::Host), Some(Target::Devices)];
        let mut words = [
            TARGETS.iter().position(|&target| target == self.target).unwrap_or(0) as u64,
            self.verbose.into(),
            self.lookahead.into(),
            self.min_size.map_or(u64::MAX, |size| size as u64),
            self.disabled as u64,
            (self.disabled >> 64) as u64,
            self.square_grid.into(),
        ];
        all.broadcast(&mut words, 0).wait();
        let [target, verbose, lookahead, min_size, disabled_low, disabled_high, square_grid] = words;
        Self {
            target: TARGETS[target as usize],
            verbose: verbose as u8,
            lookahead: lookahead != 0,
            min_size: (min_size != u64::MAX).then_some(min_size as usize),
            disabled: u128::from(disabled_high) << 64 | u128::from(disabled_low),
            square_grid: square_grid != 0,
        }
    }

    pub fn disables(&self, routine: &str) -> bool {
        bit(routine).is_some_and(|bit| self.disabled & bit != 0)
    }
}

fn bit(routine: &str) -> Option<u128> {
    ROUTINES.iter().position(|&known| known == routine).map(|index| 1 << index)
}

fn parse_routines(list: &str) -> Option<u128> {
    let names = list.split([',', ':', ';', ' ']).filter(|name| !name.is_empty());
    names
        .map(|name| if name == "all" { Some(u128::MAX) } else { bit(name.trim_end_matches('_')) })
        .try_fold(0, |set, bit| Some(set | bit?))
}
