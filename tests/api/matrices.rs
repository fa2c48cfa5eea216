use slate::mpi::traits::Communicator;
use slate::*;
use slate_testkit::on_ranks;

#[test]
fn tiles_belong_to_the_ranks_that_scalapack_gives_them_to() {
    on_ranks(&[6], || {
        for order in [GridOrder::RowMajor, GridOrder::ColumnMajor] {
            let grid = Grid::new(&world(), 2, 3, order).unwrap();
            assert_eq!(grid.rank(), world().rank() as usize);
            let a = Matrix::from_fn(&grid, Layout::new(11, 14).blocks(4, 3).source(1, 2), |i, j| (100 * i + j) as f32)
                .unwrap();
            assert_eq!((a.tiles(), a.tile_ranges(2, 4).unwrap()), ((3, 5), (8..11, 12..14)));
            for (i, j) in (0..3).flat_map(|i| (0..5).map(move |j| (i, j))) {
                let row = (i + 1) % 2;
                let col = (j + 2) % 3;
                let owner = if order == GridOrder::RowMajor { 3 * row + col } else { row + 2 * col };
                assert_eq!(a.tile_owner(i, j).unwrap(), owner);
                assert_eq!(
                    a.tile(i, j).unwrap().map(|tile| tile[(1, 1)]),
                    (owner == grid.rank()).then_some((400 * i + 3 * j + 101) as f32)
                );
                assert_eq!(a.tile_residency(i, j).unwrap(), (owner == grid.rank()).then_some(Residency::Host));
            }
        }
    });
}

#[test]
fn two_parts_of_one_matrix_can_be_the_operands_of_one_call() {
    on_ranks(&[1, 4], || {
        let ctx = Context::new(&Grid::world().unwrap()).unwrap();
        let mut a =
            Matrix::from_fn(ctx.grid(), Layout::new(10, 5).blocks(2, 2), |i, j| Complex::new(i as f64, j as f64))
                .unwrap();
        let before = gather_all(&ctx, a.view()).unwrap();
        let (top, bottom) = a.view_mut().split_at_row(5).unwrap();
        gemm(&ctx, Complex::ONE, top.view().adjoint(), top.view(), Complex::ZERO, bottom).unwrap();

        let top = before.slice(ndarray::s![..5, ..]);
        let expected = ndarray::concatenate![ndarray::Axis(0), top, top.t().mapv(|x| x.conj()).dot(&top)];
        assert_eq!(gather_all(&ctx, a.view()).unwrap(), expected);

        let (left, right) = a.view_mut().split_at_col(2).unwrap();
        copy(&ctx, left.view(), right.slice(.., 1..).unwrap()).unwrap();
        assert_eq!(gather_all(&ctx, a.view()).unwrap(), expected.select(ndarray::Axis(1), &[0, 1, 2, 0, 1]));
    });
}

#[test]
fn a_matrix_moves_to_a_grid_of_another_shape() {
    on_ranks(&[4], || {
        let row = Grid::new(&world(), 1, 4, GridOrder::RowMajor).unwrap();
        let ctx = Context::new(&Grid::world().unwrap()).unwrap();
        let a = Matrix::from_fn(&row, Layout::new(30, 20).blocks(7, 1), |i, j| (100 * i + j) as f64).unwrap();
        let b = redistribute(&ctx, a.view(), Layout::new(30, 20).blocks(4, 4)).unwrap();
        assert_eq!(
            gather_all(&ctx, b.view()).unwrap(),
            ndarray::Array2::from_shape_fn((30, 20), |(i, j)| (100 * i + j) as f64)
        );
    });
}
