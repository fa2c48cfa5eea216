//! Runs tests and programs on several ranks.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;

use crate::cases::{ROUNDS, SEED};

/// The environment variable that is set in the processes that run as a test's ranks.
const INSIDE: &str = "SLATE_TEST_RANK";

/// A rank prints this at the end, so that a launch that ran nothing cannot pass.
const FINISHED: &str = "<rank finished>";

/// Returns the MPI launcher command for `ranks` ranks, to which the caller appends the program. The caller's `SLATE_`
/// variables are removed, except for the choice of BLAS and the tests' own settings.
pub fn mpirun(ranks: usize) -> Command {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/mpirun-here"));
    for (name, _) in std::env::vars()
        .filter(|(name, _)| name.starts_with("SLATE_") && !["SLATE_BLAS", SEED, ROUNDS].contains(&&**name))
    {
        command.env_remove(name);
    }
    // Real GPUs are hidden by default. A test that needs a GPU sets up its own.
    command.env("CUDA_VISIBLE_DEVICES", "").env("ROCR_VISIBLE_DEVICES", "");
    command.args(["-n", &ranks.to_string()]);
    command
}

/// How a program ended.
pub struct Outcome {
    /// The exit status, or `None` if a signal ended the program.
    pub status: Option<i32>,
    /// The standard output, followed by the standard error.
    pub text: String,
}

impl Outcome {
    /// Runs `command`, and waits for it to exit.
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|cause| panic!("cannot run {command:?}: {cause}"));
        Self {
            status: output.status.code(),
            text: String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into(),
        }
    }

    /// Asserts that the program exited with `status`.
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.text);
        self
    }

    /// Asserts that the job succeeded, and that exactly `ranks` ranks of [`launch_self`] finished their body.
    #[track_caller]
    pub fn finishes(self, ranks: usize) -> Self {
        self.exits(0).says(ranks, FINISHED)
    }

    /// Asserts that `phrase` was printed exactly `times` times.
    #[track_caller]
    pub fn says(self, times: usize, phrase: &str) -> Self {
        assert_eq!(self.text.matches(phrase).count(), times, "{phrase:?} in:\n{}", self.text);
        self
    }
}

/// An empty list of environment variables for [`launch_self`].
pub const NO_VARIABLES: &[(&str, &str)] = &[];

/// Runs the calling test again on `ranks` ranks, with additional environment `variables`. In each of those ranks, this
/// call runs `body` and exits the process. A rank never gets past the first call, so all launches in one test must have
/// the same body.
pub fn launch_self(ranks: usize, variables: &[(impl AsRef<str>, impl AsRef<str>)], body: impl FnOnce()) -> Outcome {
    launch_self_under(&[], ranks, variables, body)
}

/// Like [`launch_self`], but each rank is started by the command `wrapper`, which does not affect the launcher itself.
pub fn launch_self_under(
    wrapper: &[&str],
    ranks: usize,
    variables: &[(impl AsRef<str>, impl AsRef<str>)],
    body: impl FnOnce(),
) -> Outcome {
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
            .args(wrapper)
            .arg(program)
            .args(["--exact", test, "--nocapture", "--include-ignored"])
            .env(INSIDE, "1")
            .envs(variables.iter().map(|(name, value)| (name.as_ref(), value.as_ref()))),
    )
}

/// Runs `body` on each of these numbers of ranks in turn, and asserts that it passes on every rank.
pub fn on_ranks(counts: &[usize], body: impl Fn()) {
    for &ranks in counts {
        launch_self(ranks, NO_VARIABLES, &body).finishes(ranks);
    }
}
