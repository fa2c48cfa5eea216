//! Compares our answers to workspace queries with ScaLAPACK's. Ours must not be larger, because programs do 32-bit
//! arithmetic on them.

use std::ffi::c_int;

use slate::{Complex, Scalar};

use crate::client::*;
use crate::preloaded;

/// Each routine's name, and a code for its arguments before INFO.
///
/// A capital letter is an option. `m`, `n` and `k` are sizes, where k = min(m, n). `1` is the integer 1. `[mn]` is a
/// matrix of that shape, and `.` is any other argument. `w` is WORK, `r` is RWORK (complex routines only), and `i` is
/// IWORK. `j` is RWORK in a complex routine, and IWORK in a real one. `c` is an argument that only the complex routine
/// has.
const ROUTINES: [(&str, &str); 24] = [
    ("heev", "VLn[nn].[nn]wr"),
    ("heev", "NUn[nn].[nn]wr"),
    ("heevd", "VLn[nn].[nn]wri"),
    ("heevr", "VALn[nn]..11...[nn]wri"),
    ("heevr", "NALn[nn]..11...[nn]wri"),
    ("heevx", "VALn[nn]..11.....[nn]wri..."),
    ("heevx", "VIUn[nn]..1k.....[nn]wri..."),
    ("heevx", "NALn[nn]..11.....[nn]wri..."),
    ("hegvx", "1VALn[nn][nn]..11.....[nn]wri..."),
    ("hegvx", "1VIUn[nn][nn]..1k.....[nn]wri..."),
    ("hengst", "1Ln[nn][nn].w"),
    ("hengst", "1Un[nn][nn].w"),
    ("geqrf", "mn[mn].w"),
    ("gelqf", "mn[mn].w"),
    ("unmqr", "LNmnk[mk].[mn]w"),
    ("unmqr", "RNmnk[nk].[mn]w"),
    ("gels", "Nnkm[nk][nm]w"),
    ("gels", "Nknm[kn][nm]w"),
    ("gesvd", "VVmn[mn].[mk][kn]wc"),
    ("gesvd", "NNmn[mn].[mk][kn]wc"),
    ("getri", "n[nn].wi"),
    ("gecon", "On[nn]..wj"),
    ("pocon", "Ln[nn]..wj"),
    ("trcon", "OLNn[nn].wj"),
];

/// Returns the lengths from a workspace query of our routine, or of ScaLAPACK's if `is_original` is true.
fn answer<T: Scalar>(
    grid: &Blacs,
    (name, arguments): (&str, &str),
    [m, n, nb]: [usize; 3],
    is_original: bool,
) -> [c_int; 3] {
    let size = |letter: u8| [m, n, m.min(n)][b"mnk".iter().position(|&known| known == letter).unwrap()];
    let (info, lengths) = Workspace::<T>::query(|space| {
        let mut call = Call::of::<T>(name);
        let mut letters = arguments.bytes();
        while let Some(letter) = letters.next() {
            match letter {
                b'[' => {
                    let shape = [(); 2].map(|()| size(letters.next().unwrap()));
                    call.zeros().sizes([1, 1]).owned(grid.descriptor(shape, nb))
                }
                b'm' | b'n' | b'k' => call.sizes([size(letter)]),
                b'1' => call.sizes([1]),
                b'.' => call.zeros(),
                b'w' => {
                    let has = |letter: char| arguments.contains(letter);
                    call.workspace(
                        space,
                        [T::IS_COMPLEX && (has('r') || has('j')), has('i') || (has('j') && !T::IS_COMPLEX)],
                    )
                }
                b'c' if T::IS_COMPLEX => call.zeros(),
                b']' | b'c' | b'r' | b'i' | b'j' => &mut call,
                _ => call.values([letter]),
            };
        }
        if is_original { call.of_scalapack().info() } else { call.info() }
    });
    assert_eq!(info, 0, "{name} {arguments}");
    lengths
}

#[test]
fn a_served_call_asks_for_scalapacks_workspace_and_an_eigensolver_for_no_more() {
    let outcome = preloaded(4, &[], || {
        let mut failures = Vec::new();
        // One block on each rank, as in Quantum ESPRESSO; small blocks; and ranks that own nothing.
        for (p, sizes) in [
            (2, [27_000, 27_000, 13_500]),
            (1, [900, 1200, 300]),
            (4, [700, 500, 32]),
            (2, [1000, 600, 16]),
            (2, [40, 50, 64]),
        ] {
            let grid = &Blacs::new(p, 4 / p);
            for routine in ROUTINES {
                for answer in [answer::<f64>, answer::<Complex<f64>>] {
                    let [ours, theirs] = [false, true].map(|is_original| answer(grid, routine, sizes, is_original));
                    // Our eigensolvers may ask for less than ScaLAPACK. A call whose workspace for forwarding would
                    // overflow asks for only one element.
                    let may_be_less = routine.0.starts_with("heev") || routine.0 == "hegvx" || ours[0] == 1;
                    let is_wrong =
                        |(&ours, theirs): (&c_int, c_int)| ours > theirs.max(1) || (ours < theirs && !may_be_less);
                    if ours.iter().zip(theirs).any(is_wrong) {
                        failures
                            .push(format!("{routine:?} of {sizes:?} on {p} rows: {ours:?}, and ScaLAPACK {theirs:?}"));
                    }
                }
            }
        }
        assert!(failures.is_empty(), "{}", failures.join("\n"));
    });
    outcome.finishes(4);
}
