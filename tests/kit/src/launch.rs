//! Runs tests and programs on several ranks.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;

use crate::cases::{ROUNDS, SEED};

/// Set in the processes that are a test's ranks.
const INSIDE: &str = "SLATE_TEST_RANK";

/// A rank prints this at the end, so that a launch that ran nothing cannot pass.
const FINISHED: &str = "<rank finished>";

/// The launcher, waiting for the program to run on `ranks` ranks. No `SLATE_` setting of the caller's reaches it,
/// except the choice of BLAS and the tests' own settings.
pub fn mpirun(ranks: usize) -> Command {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/mpirun-here"));
    for (name, _) in std::env::vars()
        .filter(|(name, _)| name.starts_with("SLATE_") && !["SLATE_BLAS", SEED, ROUNDS].contains(&&**name))
    {
        command.env_remove(name);
    }
    // A test that wants a GPU brings its own.
    command.env("CUDA_VISIBLE_DEVICES", "").env("ROCR_VISIBLE_DEVICES", "");
    command.args(["-n", &ranks.to_string()]);
    command
}

/// How a program ended.
pub struct Outcome {
    /// Its exit status, or `None` after a signal.
    pub status: Option<i32>,
    /// Its standard output, and then its standard error.
    pub text: String,
}

impl Outcome {
    /// Runs `command` to its end.
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|cause| panic!("cannot run {command:?}: {cause}"));
        Self {
            status: output.status.code(),
            text: String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into(),
        }
    }

    /// Insists on this exit status.
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.text);
        self
    }

    /// Insists that so many ranks of [`launch_self`] got to their end.
    #[track_caller]
    pub fn finishes(self, ranks: usize) -> Self {
        self.exits(0).says(ranks, FINISHED)
    }

    /// Insists that `phrase` was printed exactly so many times.
    #[track_caller]
    pub fn says(self, times: usize, phrase: &str) -> Self {
        assert_eq!(self.text.matches(phrase).count(), times, "{phrase:?} in:\n{}", self.text);
        self
    }
}

/// For [`launch_self`].
pub const NO_VARIABLES: &[(&str, &str)] = &[];

/// Starts the calling test again on `ranks` ranks, with some more `variables`. In each of those, this call runs `body`
/// and exits. So the launches of one test all have the same body.
pub fn launch_self(ranks: usize, variables: &[(impl AsRef<str>, impl AsRef<str>)], body: impl FnOnce()) -> Outcome {
    if std::env::var_os(INSIDE).is_some() {
        let passed = catch_unwind(AssertUnwindSafe(body)).is_ok();
        if passed {
            println!("{FINISHED}");
        }
        std::process::exit(if passed { 0 } else { 101 });
    }
    let program = std::env::current_exe().expect("the test has a file");
    let thread = std::thread::current();
    let test = thread.name().expect("a test's thread has its name");
    Outcome::of(
        mpirun(ranks)
            .arg(program)
            .args(["--exact", test, "--nocapture", "--include-ignored"])
            .env(INSIDE, "1")
            .envs(variables.iter().map(|(name, value)| (name.as_ref(), value.as_ref()))),
    )
}

/// Runs `body` on each of these numbers of ranks in turn. It must pass on every rank.
pub fn on_ranks(counts: &[usize], body: impl Fn()) {
    for &ranks in counts {
        launch_self(ranks, NO_VARIABLES, &body).finishes(ranks);
    }
}
