//! Collective error checking: all ranks learn whether any rank has failed, or was given different arguments.

use std::hash::{DefaultHasher, Hash, Hasher};

use bytemuck::{Pod, Zeroable};

use super::{Comm, Reduction};
use crate::error::{Error, ErrorKind, Result, error};

/// The maximum number of arguments. The all-reduce always has this length, so that ranks that called different routines
/// also get an error.
const MOST_ARGUMENTS: usize = 15;

/// Hashes of the named arguments that must be equal on all ranks in a call of a routine.
#[derive(Clone)]
pub struct Arguments {
    routine: &'static str,
    named: Vec<Argument>,
}

#[derive(Clone)]
struct Argument {
    name: &'static str,
    fingerprint: i64,
}

impl Arguments {
    /// Starts the list for a call of `routine`.
    pub fn of(routine: &'static str) -> Self {
        Self { routine, named: Vec::new() }.with("the routine called", routine)
    }

    /// Adds an argument.
    pub fn with(mut self, name: &'static str, value: impl Hash) -> Self {
        assert!(self.named.len() < MOST_ARGUMENTS);
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        self.named.push(Argument { name, fingerprint: hasher.finish() as i64 });
        self
    }

    /// The routine's name.
    pub fn routine(&self) -> &'static str {
        self.routine
    }
}

impl Comm {
    /// Checks that every rank succeeded and passed equal arguments, and if so returns this rank's own `outcome`.
    /// Collective.
    ///
    /// Otherwise every rank returns the same error. Differing arguments are reported first, and else the error of the
    /// lowest rank that failed.
    pub fn agree<R>(&self, arguments: &Arguments, outcome: Result<R>) -> Result<R> {
        self.first_failure(arguments, outcome.as_ref().err())?;
        outcome
    }

    /// The part of [`Comm::agree`] that does not depend on the type of the result.
    fn first_failure(&self, arguments: &Arguments, own: Option<&Error>) -> Result<()> {
        self.require_own(arguments.routine)?;
        let mut ballot = Ballot {
            greatest: [0; MOST_ARGUMENTS],
            least_complemented: [0; MOST_ARGUMENTS],
            ranks_from_failure: if own.is_none() { 0 } else { (self.size() - self.rank()) as i64 },
            has_success: own.is_none().into(),
        };
        for (index, argument) in arguments.named.iter().enumerate() {
            ballot.greatest[index] = argument.fingerprint;
            ballot.least_complemented[index] = !argument.fingerprint;
        }
        self.keep_greatest(&mut ballot);

        let routine = arguments.routine;
        match (0..arguments.named.len()).find(|&index| ballot.greatest[index] != !ballot.least_complemented[index]) {
            Some(0) => return Err(error(ErrorKind::Inconsistent, "the ranks of a grid called different routines")),
            Some(index) => {
                let name = arguments.named[index].name;
                let message = format!("{routine}: {name} differs between ranks; pass the same on all");
                return Err(error(ErrorKind::Inconsistent, message));
            }
            None => {}
        }
        if ballot.ranks_from_failure == 0 {
            return Ok(());
        }

        let mut report = own.map_or_else(Vec::new, |failure| {
            let place = if ballot.has_success == 1 { format!(" ({})", super::whereabouts()) } else { String::new() };
            failure.clone().with_message(format!("{failure}{place}")).to_bytes()
        });
        self.broadcast_vec(&mut report, self.size() - ballot.ranks_from_failure as usize);
        Err(Error::from_bytes(&report).in_routine(routine))
    }

    /// Replaces each field of `votes` by its maximum over all ranks. Every field must be an `i64`. Collective.
    pub(crate) fn keep_greatest<V: Pod>(&self, votes: &mut V) {
        let words: &mut [i64] = bytemuck::cast_slice_mut(std::slice::from_mut(votes));
        self.all_reduce(words, Reduction::Max);
    }
}

/// One rank's contribution to [`Comm::agree`]. An all-reduce takes the maximum of each field.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Ballot {
    /// The hashes of the arguments. The all-reduce gives their maxima.
    greatest: [i64; MOST_ARGUMENTS],
    /// The bitwise complements of the hashes. The all-reduce gives the complements of their minima.
    least_complemented: [i64; MOST_ARGUMENTS],
    /// `size - rank` on a rank that failed, and else 0. The maximum identifies the lowest rank that failed.
    ranks_from_failure: i64,
    /// 1 on a rank that succeeded, and else 0.
    has_success: i64,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::comm::{Grid, communicator};

    #[test]
    fn every_rank_gets_the_first_failure_with_its_operand_and_index() {
        slate_testkit::on_ranks(&[3], || {
            let grid = Grid::world().unwrap();
            let all = communicator(&grid, crate::layout::Span::All);
            let own = error(ErrorKind::Singular, "it is").with_operand('B').at(10 * all.rank());
            let failure =
                all.agree(&Arguments::of("test"), if all.rank() == 0 { Ok(()) } else { Err(own) }).unwrap_err();
            assert_eq!(
                (failure.kind(), failure.operand(), failure.index()),
                (ErrorKind::Singular, Some('B'), Some(10))
            );
        });
    }
}
