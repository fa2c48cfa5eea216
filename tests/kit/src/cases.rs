//! Seeded property tests that all ranks run in step.

use std::cell::RefCell;
use std::sync::Once;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

thread_local!(static CASE: RefCell<Option<String>> = const { RefCell::new(None) });

/// Tests `count` values of `strategy`: the same on every rank and in every run. A failing value is printed. It is not
/// shrunk, since the other ranks would not follow.
pub fn for_cases<S: Strategy>(count: usize, strategy: S, mut test: impl FnMut(S::Value)) {
    // A hook, since a panic within a routine ends the job before it unwinds this far.
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            CASE.take().inspect(|case| eprintln!("the failing case: {case}"));
            report(panic);
        }));
    });
    let mut runner = TestRunner::deterministic();
    for _ in 0..count {
        let value = strategy.new_tree(&mut runner).expect("the strategy has values").current();
        CASE.set(Some(format!("{value:?}")));
        test(value);
    }
    CASE.take();
}
