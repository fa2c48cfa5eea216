//! The lowest modes of a vibrating string. Run it alone, or under `mpirun`.
use slate::{Context, Grid, Matrix, Uplo, heev};

fn main() -> slate::Result<()> {
    let n = 500;
    let grid = Grid::world()?;
    let ctx = Context::new(&grid)?;
    let mut a = Matrix::from_fn(&grid, (n, n), |i, j| [2.0, -1.0, 0.0][i.abs_diff(j).min(2)])?;
    let mut z = Matrix::<f64>::zeros(&grid, (n, n))?;

    let values = heev(&ctx, a.view_mut().hermitian(Uplo::Lower), .., Some(z.view_mut()))?;
    if grid.rank() == 0 {
        println!("lowest eigenvalues: {:.3e}, {:.3e}, {:.3e}", values[0], values[1], values[2]);
    }
    Ok(())
}
