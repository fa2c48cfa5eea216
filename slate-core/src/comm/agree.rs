//! Agreement: all ranks learn whether any has failed, or was given other arguments.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Comm, Reduction};
use crate::error::{ErrorKind, Result, error};

/// The message has a fixed length, so that ranks in different routines get an error too.
const MOST_ARGUMENTS: usize = 15;

/// Fingerprints of the named values that all ranks must pass alike to a routine.
#[derive(Clone)]
pub struct Arguments {
    routine: &'static str,
    named: Vec<(&'static str, i64)>,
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
        self.named.push((name, hasher.finish() as i64));
        self
    }

    /// The routine's name.
    pub fn routine(&self) -> &'static str {
        self.routine
    }
}

impl Comm {
    /// Gives every rank its own `outcome` if all succeeded with equal arguments, and else one and the
    /// same error: that of differing arguments, or that of the first rank that failed. Collective.
    pub fn agree<R>(&self, arguments: &Arguments, outcome: Result<R>) -> Result<R> {
        self.agree_and_poll(arguments, outcome, &mut false)
    }

    /// [`Comm::agree`], whose message also sets `flag` on all ranks if any has it set.
    pub(crate) fn agree_and_poll<R>(&self, arguments: &Arguments, outcome: Result<R>, flag: &mut bool) -> Result<R> {
        // The greatest complement gives the least value.
        let mut votes = [[0i64; 2]; MOST_ARGUMENTS + 2];
        for (vote, &(_, value)) in votes.iter_mut().zip(&arguments.named) {
            *vote = [value, !value];
        }
        votes[MOST_ARGUMENTS] = match outcome {
            Ok(_) => [0, 1],
            Err(_) => [(self.size() - self.rank()) as i64, 0],
        };
        votes[MOST_ARGUMENTS + 1] = [i64::from(*flag); 2];
        self.all_reduce(votes.as_flattened_mut(), Reduction::Max).wait();
        *flag = votes[MOST_ARGUMENTS + 1] == [1; 2];

        let routine = arguments.routine;
        match arguments.named.iter().zip(&votes).position(|(_, &[most, least])| most != !least) {
            Some(0) => return Err(error(ErrorKind::Inconsistent, "the ranks of a grid called different routines")),
            Some(index) => {
                let name = arguments.named[index].0;
                let message = format!("{routine}: {name} differs between ranks; pass the same on all");
                return Err(error(ErrorKind::Inconsistent, message));
            }
            None => {}
        }
        let [first_failure, any_success] = votes[MOST_ARGUMENTS];
        if first_failure == 0 {
            return outcome;
        }

        let mut report = outcome.err().map_or_else(Vec::new, |failure| {
            let place = if any_success == 1 { format!(" ({})", super::whereabouts()) } else { String::new() };
            let code = ErrorKind::ALL.iter().position(|&kind| kind == failure.kind()).expect("every kind is listed");
            [&[code as u8], format!("{routine}: {failure}{place}").as_bytes()].concat()
        });
        self.broadcast_vec(&mut report, self.size() - first_failure as usize);
        Err(error(ErrorKind::ALL[usize::from(report[0])], String::from_utf8_lossy(&report[1..])))
    }
}
