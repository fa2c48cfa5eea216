use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use slate::mpi::topology::Color;
use slate::mpi::traits::{Communicator, CommunicatorCollectives};
use slate::*;
use slate_testkit::launch_self;
use slate_testkit::standin::{VENDORS, machine};

use crate::{multiply, solve};

fn file(name: &str) -> String {
    format!("{}/{name}.json", env!("CARGO_TARGET_TMPDIR"))
}

struct Trace(Vec<Value>);

/// Returns a span's start and end, in nanoseconds.
fn times(span: &Value) -> [i64; 2] {
    let [start, time] = ["ts", "dur"].map(|field| (span[field].as_f64().unwrap() * 1e3).round() as i64);
    [start, start + time]
}

impl Trace {
    /// Reads a trace file. Asserts that each span's track has a name, and that the spans of a track nest.
    fn read(path: &str) -> Self {
        let whole: Value = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
        let trace = Self(whole["traceEvents"].as_array().unwrap().clone());
        let track = |event: &Value| ["pid", "tid"].map(|field| event[field].as_u64().unwrap());
        let mut tracks: BTreeMap<_, _> = trace.named("thread_name").map(|name| (track(name), Vec::new())).collect();
        for span in trace.0.iter().filter(|event| event["ph"] == "X") {
            tracks.get_mut(&track(span)).unwrap().push(times(span));
        }
        for spans in tracks.values_mut() {
            spans.sort_by_key(|&[start, end]| (start, -end));
            let mut ends = Vec::new();
            for &[start, end] in &*spans {
                ends.retain(|&outer| outer > start);
                assert!(ends.iter().all(|&outer| end <= outer), "spans overlap at {start}");
                ends.push(end);
            }
        }
        trace
    }

    fn named(&self, name: &'static str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |event| event["name"] == name)
    }

    fn routines(&self, name: &'static str) -> impl Iterator<Item = &Value> {
        self.named(name).filter(|event| event["cat"] == "routine")
    }

    fn ranks_with(&self, name: &'static str) -> Vec<u64> {
        BTreeSet::from_iter(self.named(name).map(|event| event["pid"].as_u64().unwrap())).into_iter().collect()
    }

    fn tracks(&self) -> BTreeSet<&str> {
        self.named("thread_name").map(|event| event["args"]["name"].as_str().unwrap()).collect()
    }
}

#[test]
fn pools_with_many_grids_share_one_file_that_the_next_job_replaces() {
    let path = file("pools");
    for _job in 0..2 {
        let outcome = launch_self(5, &[("SLATE_TRACE", &path)], || {
            // Rank 0 stays idle, and the other ranks form pools of two.
            let rank = world().rank();
            let pool = world().split_by_color(Color::with_value((rank + 1) / 2)).unwrap();
            for p in (1..=2).filter(|_| rank > 0) {
                let grid = Grid::new(&pool, p, 2 / p, GridOrder::RowMajor).unwrap();
                solve(&Options::new().threads(2).context(&grid).unwrap(), 300);
            }
        });
        outcome.finishes(5).says(0, "slate:");
        let trace = Trace::read(&path);
        assert_eq!(trace.ranks_with("process_name"), [1, 2, 3, 4]);
        assert_eq!([trace.named("process_name").count(), trace.routines("heev").count()], [4, 8]);
        assert!(trace.named("stedc").count() >= 4 && trace.tracks().contains("caller"));

        // A routine starts with a collective check of its arguments, so no rank leaves it before its partner has
        // entered.
        let calls = |rank: u64| trace.routines("heev").filter(move |call| call["pid"] == rank).map(times);
        assert!([1, 3].iter().all(|&rank| calls(rank).zip(calls(rank + 1)).all(|(a, b)| a[0] < b[1] && b[0] < a[1])));
    }
}

#[test]
fn a_crash_leaves_a_valid_file_with_the_calls_before_it() {
    let path = file("crash");
    let outcome = launch_self(2, &[("SLATE_TRACE", &path)], || {
        multiply(&Context::new(&Grid::world().unwrap()).unwrap(), 50);
        world().barrier();
        world().abort(3);
    });
    assert_ne!(outcome.status, Some(0));
    assert_eq!(Trace::read(&path).routines("gemm").count(), 2);
}

#[test]
fn a_path_that_cannot_be_written_gets_one_warning() {
    for path in [&file("no/such/folder"), env!("CARGO_TARGET_TMPDIR")] {
        let outcome = launch_self(3, &[("SLATE_TRACE", path)], || {
            for p in [1, 3] {
                multiply(&Context::new(&Grid::new(&world(), p, 3 / p, GridOrder::RowMajor).unwrap()).unwrap(), 20);
            }
        });
        outcome.finishes(3).says(1, "slate:").says(1, "warning: SLATE_TRACE: cannot write");
    }
}

#[test]
fn the_size_is_bounded() {
    let path = file("bounded");
    let outcome = launch_self(1, &[("SLATE_TRACE", &*path), ("SLATE_TRACE_MIB", "1")], || {
        let ctx = Options::new().threads(1).context(&Grid::world().unwrap()).unwrap();
        (0..14_000).for_each(|_| multiply(&ctx, 2));
    });
    outcome.finishes(1);
    assert!(std::fs::metadata(&path).unwrap().len() <= 1 << 20);
    assert_eq!(Trace::read(&path).named("full: raise SLATE_TRACE_MIB").count(), 1);
}

#[test]
fn each_stream_of_a_gpu_has_a_track() {
    for vendor in VENDORS {
        let path = file(vendor);
        let outcome = launch_self(2, &machine(vendor, &[("SLATE_TRACE", &path)]), || {
            let ctx = Options::new().target(Target::Devices).eig_stages(Stages::Two);
            solve(&ctx.context(&Grid::world().unwrap()).unwrap(), 300);
        });
        outcome.finishes(2);
        let trace = Trace::read(&path);
        assert!(trace.tracks().is_superset(&["GPU bulk", "GPU critical path", "GPU copies"].into()));
        assert_eq!(trace.ranks_with("upload"), [0, 1]);
        assert!(trace.named("gemm").any(|span| span["cat"] == "stream"));
    }
}
