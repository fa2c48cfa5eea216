//! A self-consistent tight-binding chain with an overlap matrix. The program saves its density matrix at each step, and
//! restarts from that file if it exists.

use std::path::Path;

use slate::*;

const SITES: usize = 120;
const OCCUPIED: usize = SITES / 2;
const REPULSION: f64 = 2.0;
const MIXING: f64 = 0.5;
const RESTART: &str = "density.npy";

fn main() -> Result<()> {
    let grid = Grid::world()?;
    let ctx = Context::new(&grid)?;
    let say = |line: String| (grid.rank() == 0).then(|| println!("{line}"));
    let chain = |on: fn(usize) -> f64, off: f64| {
        Matrix::from_fn(&grid, (SITES, SITES), |i, j| [on(i), off, 0.0][i.abs_diff(j).min(2)])
    };
    let bare = chain(|i| if i % 2 == 0 { -1.0 } else { 1.0 }, -1.0)?;
    let overlap = chain(|_| 1.0, 0.1)?;
    let mut factor = overlap.try_clone(&ctx)?;
    let factor = potrf(&ctx, factor.view_mut().hermitian(Uplo::Lower))?;
    let mut density = if Path::new(RESTART).exists() { read_npy(&ctx, RESTART)? } else { chain(|_| 1.0, 0.0)? };
    let mut orbitals = Matrix::zeros(&grid, (SITES, OCCUPIED))?;

    for step in 1..=100 {
        // Mulliken's charges shift the sites' levels.
        let mut bonds = density.try_clone(&ctx)?;
        hadamard(&ctx, overlap.view(), bonds.view_mut())?;
        let shifts = Vec::from_iter(row_sums(&ctx, bonds.view())?.iter().map(|charge| REPULSION * (charge - 1.0)));
        let mut h = overlap.try_clone(&ctx)?;
        h.view_mut().map_in_place(|i, j, s| s * (shifts[i] + shifts[j]) / 2.0);
        add(&ctx, 1.0, bare.view(), 1.0, h.view_mut())?;
        let h = h.view_mut().hermitian(Uplo::Lower);
        hegv(&ctx, Pencil::AxLambdaBx, h, factor.view(), ..OCCUPIED, Some(orbitals.view_mut()))?;

        // The change of the density matrix: Z f Zᴴ - P, with two electrons in each orbital.
        scale_columns(&ctx, &[2f64.sqrt(); OCCUPIED], orbitals.view_mut())?;
        let mut change = density.try_clone(&ctx)?;
        herk(&ctx, 1.0, orbitals.view(), -1.0, change.view_mut().hermitian(Uplo::Lower))?;
        fill_other_triangle(&ctx, change.view_mut().hermitian(Uplo::Lower))?;
        add(&ctx, MIXING, change.view(), 1.0, density.view_mut())?;
        write_npy(&ctx, RESTART, density.view())?;

        if norm(&ctx, Norm::Max, change.view())? < 1e-9 {
            let electrons = trace_of_product(&ctx, density.view(), overlap.view())?;
            let energy = trace_of_product(&ctx, density.view(), bare.view())?;
            say(format!("converged at step {step}: {electrons:.6} electrons, with a band energy of {energy:.6}"));
            return Ok(());
        }
    }
    say("not converged; run it again to go on".into());
    std::process::exit(1)
}
