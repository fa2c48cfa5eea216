//! Seeded property tests, in which all ranks run the same cases in the same order.

use std::cell::RefCell;
use std::sync::Once;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

/// The environment variable with an integer seed that selects different cases.
pub(crate) const SEED: &str = "SLATE_TEST_SEED";

/// The environment variable with the number of rounds for the longest tests.
pub(crate) const ROUNDS: &str = "SLATE_TEST_ROUNDS";

/// Returns the number of rounds of cases that the longest tests should run. The default is 1.
pub fn rounds() -> usize {
    std::env::var(ROUNDS).map_or(1, |rounds| rounds.parse().expect("the rounds are a whole number"))
}

thread_local!(static CASE: RefCell<Option<String>> = const { RefCell::new(None) });

/// Runs `test` on `count` values of `strategy`. The values are the same on every rank, and in every run with the same
/// seed. A failing value is printed but not shrunk, because the other ranks would not take part in the shrinking.
pub fn for_cases<S: Strategy>(count: usize, strategy: S, mut test: impl FnMut(S::Value)) {
    // A panic hook prints the case, because a panic within a routine ends the job before it unwinds to this function.
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            CASE.take().inspect(|case| eprintln!("the failing case: {case}"));
            report(panic);
        }));
    });
    let mut runner = std::env::var(SEED).map_or_else(
        |_| TestRunner::deterministic(),
        |seed| {
            let seed = seed.parse::<u64>().expect("the seed is a whole number").to_le_bytes().repeat(4);
            TestRunner::new_with_rng(Config::default(), TestRng::from_seed(RngAlgorithm::ChaCha, &seed))
        },
    );
    for _ in 0..count {
        let value = strategy.new_tree(&mut runner).expect("the strategy has values").current();
        CASE.set(Some(format!("{value:?}")));
        test(value);
    }
    CASE.take();
}
