//! Formats the report, either as text whose length does not grow with the job, or as JSON with all details.

use serde::Serialize;

use super::facts::{Facts, GpuStatus, Link, Rank, Verdict};
use super::findings::{Finding, Severity};
use super::lists::{abridged, counted, grouped, ranges};

/// The maximum number of variants shown of a library or of a node's layout.
const MOST_VARIANTS: usize = 3;
/// The maximum number of ranks shown for one node.
const MOST_ROWS: usize = 8;

/// Whether the text report lists the placement of every rank.
#[derive(Clone, Copy, PartialEq)]
pub enum Listing {
    Abridged,
    All,
}

pub fn json(facts: &Facts, findings: &[Finding]) -> String {
    #[derive(Serialize)]
    struct Report<'a> {
        findings: &'a [Finding],
        #[serde(flatten)]
        facts: &'a Facts,
    }
    serde_json::to_string_pretty(&Report { findings, facts }).expect("a report is plain data")
}

pub fn text(facts: &Facts, findings: &[Finding], listing: Listing) -> String {
    let faults = findings.iter().filter(|finding| finding.severity == Severity::Fault).count();
    let mut parts = vec![software(facts), placement(facts, listing)];
    parts.extend((!facts.links.is_empty()).then(|| links(&facts.links)));
    parts.extend(findings.iter().map(finding));
    parts.push(format!("{}, {}.", counted(faults, "fault"), counted(findings.len() - faults, "warning")));
    parts.join("\n\n")
}

/// Formats rows as aligned columns. A row's last cell does not affect the column widths, so a one-cell row serves as a
/// note.
fn table(rows: &[Vec<String>]) -> String {
    let width = |j: usize| rows.iter().filter(|row| j + 1 < row.len()).map(|row| row[j].len()).max().unwrap_or(0);
    let widths = Vec::from_iter((0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width));
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}"));
        Vec::from_iter(cells).join("  ").trim_end().to_owned()
    };
    Vec::from_iter(rows.iter().map(line)).join("\n")
}

/// Formats a set of ranks like "4 ranks: 0-2,8".
fn some_ranks(ranks: impl ExactSizeIterator<Item = usize>) -> String {
    format!("{}: {}", counted(ranks.len(), "rank"), abridged(&ranges(ranks)))
}

fn software(facts: &Facts) -> String {
    let size = format!("{} on {}", counted(facts.ranks.len(), "rank"), counted(facts.nodes().len(), "node"));
    let mut rows = vec![vec!["Job".into(), size]];
    let mut add = |label: &str, value: fn(&Rank) -> Option<String>| {
        let variants = grouped(&facts.ranks, |rank| value(rank));
        for (value, ranks) in variants.iter().take(MOST_VARIANTS) {
            let whose = format!(" ({})", some_ranks(ranks.iter().map(|rank| rank.rank)));
            let whose = if variants.len() > 1 { &whose } else { "" };
            rows.extend(value.iter().map(|value| vec![label.into(), format!("{value}{whose}")]));
        }
        if variants.len() > MOST_VARIANTS {
            rows.push(vec![label.into(), format!("and {} more, which --json has", variants.len() - MOST_VARIANTS)]);
        }
    };
    add("MPI", |rank| Some(format!("{}, {}", rank.mpi, rank.thread_level)));
    add("BLAS", |rank| Some(rank.blas.clone()));
    add("SIMD", |rank| Some(rank.simd.clone()));
    add("GPU", |rank| match &rank.gpu {
        GpuStatus::Usable(gpu) => Some(format!("{}; driver: {}", gpu.model, gpu.driver)),
        GpuStatus::Unusable(_) => Some("unusable".into()),
        GpuStatus::Absent(cause) => Some(cause.clone()),
    });
    add("GPU libraries", |rank| rank.gpu().map(|gpu| gpu.libraries.join(", ")));
    let verdict = match facts.gpu_aware_mpi.verdict {
        Verdict::Untried => None,
        Verdict::Passed => Some("passes its tests; messages go directly"),
        Verdict::Declined => Some("turned off; messages are staged"),
        Verdict::Slower(_) => Some("works, but is slower; messages are staged"),
        Verdict::Refused(_) | Verdict::Damaged(_) => Some("unusable; messages are staged"),
    };
    rows.extend(verdict.map(|verdict| vec!["GPU-aware MPI".into(), verdict.into()]));
    table(&rows)
}

/// Formats the table of rank placement. An abridged table shows only the first of the nodes that have the same layout.
fn placement(facts: &Facts, listing: Listing) -> String {
    let layout = |rank: &Rank| {
        let numa = rank.gpu().and_then(|gpu| gpu.numa).map(|numa| numa.to_string());
        let cores = if listing == Listing::All { rank.cores.clone() } else { abridged(&rank.cores) };
        let bus = rank.gpu().map(|gpu| gpu.bus.clone());
        let cells =
            [cores, rank.threads.to_string(), rank.numa.clone(), bus.unwrap_or_default(), numa.unwrap_or_default()];
        cells.map(|cell| if cell.is_empty() { "-".into() } else { cell })
    };
    let row = |rank: &Rank| [rank.rank.to_string(), rank.host.clone()].into_iter().chain(layout(rank)).collect();
    let mut rows = vec![["rank", "host", "cores", "threads", "NUMA", "GPU", "GPU's NUMA"].map(String::from).to_vec()];
    if listing == Listing::All || facts.ranks.len() <= MOST_VARIANTS * MOST_ROWS {
        rows.extend(facts.ranks.iter().map(row));
        return table(&rows);
    }

    let layouts = grouped(facts.nodes(), |node| Vec::from_iter(node.iter().map(|rank| layout(rank))));
    for (_, nodes) in layouts.iter().take(MOST_VARIANTS) {
        let first = &nodes[0];
        let alike = &nodes[1..];
        rows.extend(first.iter().take(MOST_ROWS).map(|rank| row(rank)));
        if first.len() > MOST_ROWS {
            rows.push(vec![format!("and {} on {}", counted(first.len() - MOST_ROWS, "more rank"), first[0].host)]);
        }
        if !alike.is_empty() {
            let hosts = abridged(&Vec::from_iter(alike.iter().map(|node| &*node[0].host)).join(","));
            rows.push(vec![format!("and {} like {}: {hosts}", counted(alike.len(), "node"), first[0].host)]);
        }
    }
    let unlike: usize = layouts.iter().skip(MOST_VARIANTS).map(|(_, nodes)| nodes.len()).sum();
    rows.extend((unlike > 0).then(|| vec![format!("and {} unlike those", counted(unlike, "node"))]));
    rows.push(vec!["--all lists every rank".into()]);
    table(&rows)
}

fn links(links: &[Link]) -> String {
    let row = |link: &Link| {
        let [first, second] = link.slowest_pair;
        vec![
            link.describe(),
            link.pairs.to_string(),
            format!("{:.1}", link.microseconds),
            format!("{:.2}", link.gigabytes_per_second),
            format!("{:.2} (ranks {first}, {second})", link.slowest_gigabytes_per_second),
            if link.damaged.is_empty() { "intact" } else { "DAMAGED" }.into(),
        ]
    };
    let heading = ["link", "pairs", "latency/us", "GB/s", "slowest GB/s", "payloads"].map(String::from).to_vec();
    table(&Vec::from_iter([heading].into_iter().chain(links.iter().map(row))))
}

fn finding(Finding { severity, kind, what, fix, ranks }: &Finding) -> String {
    let label = if *severity == Severity::Fault { "FAULT" } else { "warning" };
    let whose = if ranks.is_empty() { String::new() } else { format!(" ({})", some_ranks(ranks.iter().copied())) };
    format!("{label} {kind}{whose}\n  {what}\n  Fix: {fix}")
}
