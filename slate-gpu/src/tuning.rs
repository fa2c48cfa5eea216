//! Reads `SLATE_GPU_TUNING`, which changes a GPU's block sizes.

use std::ops::RangeInclusive;

use slate_core::settings::Reader;
use slate_core::tuning::Tuning;

/// A block size that users may set, with its name and its valid values.
struct Knob {
    name: &'static str,
    values: RangeInclusive<usize>,
    size: fn(&mut Tuning) -> &mut usize,
}

/// The settable block sizes. Their limits come from the kernels and from the size of a lane's scratch.
const KNOBS: [Knob; 11] = [
    Knob { name: "band", values: 2..=256, size: |tuning| &mut tuning.band },
    Knob { name: "sweeps", values: 2..=2048, size: |tuning| &mut tuning.batch_sweeps },
    Knob { name: "delayed", values: 1..=16, size: |tuning| &mut tuning.delayed_panels },
    Knob { name: "tile", values: 32..=1024, size: |tuning| &mut tuning.tile },
    Knob { name: "slice", values: 0..=Tuning::GPU.slice_rows, size: |tuning| &mut tuning.slice_rows },
    Knob { name: "panel", values: 16..=Tuning::GPU.panel, size: |tuning| &mut tuning.panel },
    Knob { name: "factored", values: 16..=512, size: |tuning| &mut tuning.factorization_panel },
    Knob { name: "block", values: 16..=1024, size: |tuning| &mut tuning.block },
    Knob { name: "subtree", values: 32..=4096, size: |tuning| &mut tuning.subtree },
    Knob { name: "poles", values: 32..=1024, size: |tuning| &mut tuning.multipole_leaf },
    Knob { name: "rows", values: 32..=16384, size: |tuning| &mut tuning.min_batch_rows },
];

/// Returns [`Tuning::GPU`], with the changes that `SLATE_GPU_TUNING` asks for.
pub fn tuning(reader: Reader) -> Tuning {
    let knobs = KNOBS.map(|Knob { name, values, .. }| format!("{name}={}..{}", values.start(), values.end()));
    reader.read("SLATE_GPU_TUNING", &format!("lists of {}", knobs.join(",")), parse).unwrap_or(Tuning::GPU)
}

fn parse(list: &str) -> Option<Tuning> {
    let mut tuning = Tuning::GPU;
    for item in list.split(',') {
        let (name, value) = item.split_once('=')?;
        let knob = KNOBS.iter().find(|knob| knob.name == name.trim())?;
        *(knob.size)(&mut tuning) = value.trim().parse().ok().filter(|value| knob.values.contains(value))?;
    }
    tuning.max_batch_rows = tuning.max_batch_rows.max(tuning.min_batch_rows);
    Some(tuning)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_changes_the_sizes_that_it_names_and_a_bad_one_changes_none() {
        let tuning = parse("band=32, sweeps = 512").unwrap();
        assert_eq!((tuning.band, tuning.batch_sweeps, tuning.panel), (32, 512, Tuning::GPU.panel));
        for bad in ["band", "band=", "band=1", "band=32,panel=4096", "width=32", "band=32;sweeps=512"] {
            assert!(parse(bad).is_none(), "{bad}");
        }
    }
}
