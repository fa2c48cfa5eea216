//! The block sizes for a GPU, and the parser of `SLATE_GPU_TUNING`, which changes them.

use std::ops::RangeInclusive;

use slate_core::device::Tuning;
use slate_core::settings::Reader;

use crate::ops::CHASED_BANDS;

/// The default block sizes for a GPU. `band` and `factored` were chosen by comparing values on one H200. The other
/// sizes are estimates.
pub const TUNING: Tuning = Tuning {
    panel: 1024,
    factored: 256,
    lu_turns: 8,
    interchanged: 1 << 24,
    block: 256,
    band: 64,
    chased_band: CHASED_BANDS[1],
    mirrored: 16384,
    reflectors: 16,
    subgrid_columns: 256,
    tsqr_rows: 4096,
    tall_panel: 65536,
    // The kernel has registers for no more rows than this.
    slice_rows: 512,
    has_unblocked_qr: false,
    batch_sweeps: 256,
    // This must equal `LEAF` in the kernels.
    leaf: 32,
    subtree: 512,
    poles: 512,
    fewest_rows: 512,
    fewest_elements: 1 << 24,
    most_rows: 8192,
    staging: 16 << 20,
    ..Tuning::HOST
};

/// A block size that users may set, with its name and its valid values.
struct Knob {
    name: &'static str,
    values: RangeInclusive<usize>,
    size: fn(&mut Tuning) -> &mut usize,
}

/// The settable block sizes. Their limits come from the kernels and from the size of a lane's scratch.
const KNOBS: [Knob; 10] = [
    Knob { name: "band", values: 2..=256, size: |tuning| &mut tuning.band },
    Knob { name: "sweeps", values: 2..=2048, size: |tuning| &mut tuning.batch_sweeps },
    Knob { name: "mirrored", values: 0..=1 << 20, size: |tuning| &mut tuning.mirrored },
    Knob { name: "slice", values: 0..=TUNING.slice_rows, size: |tuning| &mut tuning.slice_rows },
    Knob { name: "panel", values: 16..=TUNING.panel, size: |tuning| &mut tuning.panel },
    Knob { name: "factored", values: 16..=512, size: |tuning| &mut tuning.factored },
    Knob { name: "block", values: 16..=1024, size: |tuning| &mut tuning.block },
    Knob { name: "subtree", values: 32..=4096, size: |tuning| &mut tuning.subtree },
    Knob { name: "poles", values: 64..=1024, size: |tuning| &mut tuning.poles },
    Knob { name: "rows", values: 32..=16384, size: |tuning| &mut tuning.fewest_rows },
];

/// Returns [`TUNING`], with the changes that `SLATE_GPU_TUNING` asks for.
pub fn tuning(reader: Reader) -> Tuning {
    let knobs = KNOBS.map(|Knob { name, values, .. }| format!("{name}={}..{}", values.start(), values.end()));
    reader.read("SLATE_GPU_TUNING", &format!("lists of {}", knobs.join(",")), parse).unwrap_or(TUNING)
}

fn parse(list: &str) -> Option<Tuning> {
    let mut tuning = TUNING;
    for item in list.split(',') {
        let (name, value) = item.split_once('=')?;
        let knob = KNOBS.iter().find(|knob| knob.name == name.trim())?;
        *(knob.size)(&mut tuning) = value.trim().parse().ok().filter(|value| knob.values.contains(value))?;
    }
    tuning.most_rows = tuning.most_rows.max(tuning.fewest_rows);
    Some(tuning)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_changes_the_sizes_that_it_names_and_a_bad_one_changes_none() {
        let tuning = parse("band=32, sweeps = 512").unwrap();
        assert_eq!((tuning.band, tuning.batch_sweeps, tuning.panel), (32, 512, TUNING.panel));
        for bad in ["band", "band=", "band=1", "band=32,panel=4096", "width=32", "band=32;sweeps=512"] {
            assert!(parse(bad).is_none(), "{bad}");
        }
    }
}
