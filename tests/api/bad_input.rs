use slate::mpi::traits::CommunicatorCollectives;
use slate::*;
use slate_testkit::process::with_address_space_limit;
use slate_testkit::{NO_VARIABLES, launch_self, on_ranks};

/// Asserts that `outcome` is an error of this kind that contains `phrase`, with the same text on every rank.
#[track_caller]
fn fails<R: std::fmt::Debug>(outcome: Result<R>, kind: ErrorKind, phrase: &str) {
    let failure = outcome.unwrap_err();
    assert!(failure.kind() == kind && failure.to_string().contains(phrase), "{failure:?}");
    let mut text = failure.to_string().into_bytes();
    text.resize(400, 0);
    let mut greatest = text.clone();
    world().all_reduce_into(&text[..], &mut greatest[..], mpi::collective::SystemOperation::max());
    assert_eq!(text, greatest, "{failure}");
}

fn numbered(grid: &Grid, rows: usize, cols: usize) -> Matrix<'static, f64> {
    Matrix::from_fn(grid, Layout::new(rows, cols).blocks(3, 3), |i, j| (i + 1000 * j) as f64).unwrap()
}

#[track_caller]
fn assert_untouched(ctx: &Context, a: &Matrix<'_, f64>) {
    assert!(gather_all(ctx, a.view()).unwrap().indexed_iter().all(|((i, j), &x)| x == (i + 1000 * j) as f64));
}

#[test]
fn shapes_that_do_not_fit_are_refused() {
    on_ranks(&[1, 4], || {
        let ctx = Context::new(&Grid::world().unwrap()).unwrap();
        let [mut a, mut b, mut c] = [(8, 8), (7, 8), (8, 8)].map(|(rows, cols)| numbered(ctx.grid(), rows, cols));
        fails(gemm(&ctx, 1.0, a.view(), b.view(), 0.0, c.view_mut()), ErrorKind::Shape, "8 x 8 times 7 x 8");
        fails(copy(&ctx, b.view(), c.view_mut()), ErrorKind::Shape, "(7, 8)");
        fails(heev(&ctx, b.view_mut().hermitian(Uplo::Lower), .., None), ErrorKind::Shape, "square");
        fails(heev(&ctx, a.view_mut().hermitian(Uplo::Lower), ..9, None), ErrorKind::Shape, "0..9");
        fails(heev(&ctx, a.view_mut().hermitian(Uplo::Lower), ..3, Some(c.view_mut())), ErrorKind::Shape, "8 x 3");
        fails(a.view().slice(..9, ..), ErrorKind::Shape, "0..9");
        fails(broadcast_tile(&ctx, &a, 3, 0, Scope::Row), ErrorKind::Shape, "no tile");
        fails(scatter(&ctx, None, 0, a.view_mut()), ErrorKind::Argument, "no array");
        fails(gather(&ctx, a.view(), 4), ErrorKind::Argument, "no rank 4");
        [a, b, c].iter().for_each(|matrix| assert_untouched(&ctx, matrix));
    });
}

#[test]
fn structured_operands_that_do_not_fit_are_refused() {
    use {ErrorKind::Shape, Pencil::AxLambdaBx, Uplo::Lower};
    on_ranks(&[1, 4], || {
        let ctx = Context::new(&Grid::world().unwrap()).unwrap();
        let [mut a, mut b, mut small, mut wide] =
            [(8, 8), (8, 8), (7, 7), (7, 8)].map(|(rows, cols)| numbered(ctx.grid(), rows, cols));
        let seven = small.view();
        let oblong = wide.view();
        let factor = seven.triangular(Lower, Diag::NonUnit);
        fails(hemm(&ctx, Side::Left, 1.0, seven.hermitian(Lower), a.view(), 0.0, b.view_mut()), Shape, "7 x 7");
        fails(symm(&ctx, Side::Right, 1.0, seven.symmetric(Lower), a.view(), 0.0, b.view_mut()), Shape, "7 x 7");
        fails(herk(&ctx, 1.0, oblong, 0.0, b.view_mut().hermitian(Lower)), Shape, "8 x 8");
        fails(syr2k(&ctx, 1.0, a.view(), oblong, 0.0, b.view_mut().symmetric(Lower)), Shape, "8 x 8");
        fails(trmm(&ctx, Side::Left, 1.0, oblong.triangular(Lower, Diag::Unit), b.view_mut()), Shape, "square");
        fails(trsm(&ctx, Side::Right, 1.0, factor, b.view_mut()), Shape, "order 7");
        fails(potrs(&ctx, factor, b.view_mut()), Shape, "order 7");
        fails(hegst(&ctx, AxLambdaBx, a.view_mut().hermitian(Lower), factor), Shape, "order 7");
        fails(hegv(&ctx, AxLambdaBx, a.view_mut().hermitian(Lower), factor, .., None), Shape, "B is (7, 7)");
        fails(
            hegv(&ctx, AxLambdaBx, a.view_mut().hermitian(Lower), b.view_mut().hermitian(Lower), ..9, None),
            Shape,
            "0..9",
        );
        fails(posv(&ctx, small.view_mut().hermitian(Lower), b.view_mut()), Shape, "order 7");
        fails(potrf(&ctx, wide.view_mut().hermitian(Lower)), Shape, "square");
        fails(trtri(&ctx, wide.view_mut().triangular(Lower, Diag::Unit)), Shape, "square");
        fails(potri(&ctx, a.view_mut().triangular(Lower, Diag::Unit)), ErrorKind::Argument, "unit diagonal");
        for (above, up_to) in [(2.0, 1.0), (f64::NAN, 1.0)] {
            let which = Spectrum::Values { above, up_to };
            fails(heev(&ctx, a.view_mut().hermitian(Lower), which, None), ErrorKind::Argument, "not an interval");
        }
        [a, b, small, wide].iter().for_each(|matrix| assert_untouched(&ctx, matrix));
    });
}

#[test]
fn a_bad_pivot_is_named_on_all_ranks_and_the_other_operands_are_untouched() {
    use {Pencil::ABxLambdaX, Uplo::Upper};
    #[track_caller]
    fn stops<R: std::fmt::Debug>(outcome: Result<R>, kind: ErrorKind, phrase: &str) {
        assert_eq!(outcome.as_ref().unwrap_err().index(), Some(4));
        fails(outcome, kind, phrase);
    }
    on_ranks(&[1, 4], || {
        let ctx = Context::new(&Grid::world().unwrap()).unwrap();
        let [mut a, mut z] = [(); 2].map(|()| numbered(ctx.grid(), 9, 9));
        let with = |pivot: f64| {
            let element = |i, j| if i == j && [4, 7].contains(&i) { pivot } else { f64::from(i == j) };
            Matrix::from_fn(ctx.grid(), Layout::new(9, 9).blocks(2, 2), element).unwrap()
        };
        for pivot in [0.0, -1.0, f64::NAN] {
            stops(potrf(&ctx, with(pivot).view_mut().hermitian(Upper)), ErrorKind::NotPositiveDefinite, "potrf: A");
            stops(
                posv(&ctx, with(pivot).view_mut().hermitian(Upper), z.view_mut()),
                ErrorKind::NotPositiveDefinite,
                "posv: A",
            );
        }
        let mut solve =
            |b: Metric<'_, f64>| hegv(&ctx, ABxLambdaX, a.view_mut().hermitian(Upper), b, .., Some(z.view_mut()));
        stops(solve(with(-1.0).view_mut().hermitian(Upper).into()), ErrorKind::NotPositiveDefinite, "hegv: B");
        stops(solve(with(0.0).view().triangular(Upper, Diag::NonUnit).into()), ErrorKind::Singular, "hegv");
        fails(
            solve(with(f64::INFINITY).view_mut().hermitian(Upper).into()),
            ErrorKind::NotFinite,
            "B holds NaN or Inf",
        );
        stops(trtri(&ctx, with(0.0).view_mut().triangular(Upper, Diag::NonUnit)), ErrorKind::Singular, "trtri");
        stops(potri(&ctx, with(0.0).view_mut().triangular(Upper, Diag::NonUnit)), ErrorKind::Singular, "potri");
        [a, z].iter().for_each(|matrix| assert_untouched(&ctx, matrix));
    });
}

#[test]
fn options_that_differ_between_ranks_are_refused() {
    use ErrorKind::Inconsistent;
    on_ranks(&[4], || {
        let ctx = Context::new(&Grid::world().unwrap()).unwrap();
        let odd = usize::from(ctx.grid().rank() == 2);
        let [mut a, mut b] = [(); 2].map(|()| numbered(ctx.grid(), 8, 8));
        let uplo = [Uplo::Lower, Uplo::Upper][odd];
        let factor = a.view().triangular(Uplo::Lower, Diag::NonUnit);
        let pencil = [Pencil::ABxLambdaX, Pencil::BAxLambdaX][odd];
        let which = Spectrum::Values { above: 0.0, up_to: odd as f64 };
        fails(trsm(&ctx, [Side::Left, Side::Right][odd], 1.0, factor, b.view_mut()), Inconsistent, "differs");
        fails(herk(&ctx, 1.0, a.view(), odd as f64, b.view_mut().hermitian(Uplo::Lower)), Inconsistent, "beta");
        fails(potrf(&ctx, b.view_mut().hermitian(uplo)), Inconsistent, "A differs");
        fails(hegst(&ctx, pencil, b.view_mut().hermitian(Uplo::Lower), factor), Inconsistent, "the form");
        fails(hegv(&ctx, pencil, b.view_mut().hermitian(Uplo::Lower), factor, .., None), Inconsistent, "the form");
        fails(heev(&ctx, b.view_mut().hermitian(Uplo::Lower), which, None), Inconsistent, "the range");
        fails(
            trtri(&ctx, a.view_mut().triangular(Uplo::Lower, [Diag::Unit, Diag::NonUnit][odd])),
            Inconsistent,
            "A differs",
        );
        fails(Options::new().eig_stages([Stages::One, Stages::Two][odd]).context(ctx.grid()), Inconsistent, "differs");
        [a, b].iter().for_each(|matrix| assert_untouched(&ctx, matrix));
    });
}

#[test]
fn grids_and_layouts_that_do_not_fit_are_refused() {
    on_ranks(&[4], || {
        for (p, q) in [(3, 2), (0, 4), (usize::MAX, 2)] {
            fails(Grid::new(&world(), p, q, GridOrder::RowMajor), ErrorKind::Grid, "4 ranks");
        }
        let grid = Grid::world().unwrap();
        let other = Grid::world().unwrap();
        fails(Matrix::<f32>::zeros(&grid, Layout::new(4, 4).blocks(0, 1)), ErrorKind::Argument, "block size");
        fails(Matrix::<f32>::zeros(&grid, Layout::new(4, 4).source(2, 0)), ErrorKind::Argument, "source");
        let mut local = vec![0.0; if grid.rank() == 3 { 3 } else { 4 }];
        fails(Matrix::from_scalapack(&grid, Layout::new(4, 4).blocks(2, 2), &mut local, 2), ErrorKind::Shape, "rank 3");
        fails(
            norm(&Context::new(&grid).unwrap(), Norm::Max, numbered(&other, 4, 4).view()),
            ErrorKind::Grid,
            "another grid",
        );
        fails(std::thread::spawn(|| Grid::world().map(drop)).join().unwrap(), ErrorKind::Unavailable, "another thread");
        fails(Options::new().threads(grid.rank()).context(&grid), ErrorKind::Argument, "rank 0");
    });
}

#[test]
fn arguments_that_differ_between_ranks_are_refused() {
    on_ranks(&[4], || {
        let ctx = Context::new(&Grid::world().unwrap()).unwrap();
        let odd = usize::from(ctx.grid().rank() == 2);
        let [mut a, mut c] = [(); 2].map(|()| numbered(ctx.grid(), 8, 8));
        fails(Grid::new(&world(), 1 + odd, 4 / (1 + odd), GridOrder::RowMajor), ErrorKind::Inconsistent, "the grid");
        fails(Matrix::<f64>::zeros(ctx.grid(), (5, 5 + odd)), ErrorKind::Inconsistent, "the layout");
        fails(gemm(&ctx, odd as f64, a.view(), a.view(), 0.0, c.view_mut()), ErrorKind::Inconsistent, "alpha");
        fails(
            heev(&ctx, a.view_mut().hermitian([Uplo::Lower, Uplo::Upper][odd]), .., None),
            ErrorKind::Inconsistent,
            "A differs",
        );
        fails(
            heev(&ctx, a.view_mut().hermitian(Uplo::Lower), .., (odd == 0).then(|| c.view_mut())),
            ErrorKind::Inconsistent,
            "Z differs",
        );
        let mixed = if odd == 1 { norm(&ctx, Norm::One, a.view()).map(drop) } else { scale(&ctx, 2.0, a.view_mut()) };
        fails(mixed, ErrorKind::Inconsistent, "different routines");
        [a, c].iter().for_each(|matrix| assert_untouched(&ctx, matrix));
    });
}

#[test]
fn one_element_that_is_not_finite_is_refused() {
    on_ranks(&[1, 4], || {
        let ctx = Context::new(&Grid::world().unwrap()).unwrap();
        for bad in [f64::NAN, -f64::NAN, f64::NEG_INFINITY] {
            let [mut a, mut z] = [(); 2].map(|()| numbered(ctx.grid(), 9, 9));
            a.view_mut().slice(4..5, 3..4).unwrap().fill_with(|_, _| bad);
            fails(
                heev(&ctx, a.view_mut().hermitian(Uplo::Lower), .., Some(z.view_mut())),
                ErrorKind::NotFinite,
                "NaN or Inf",
            );
            a.view_mut().slice(4..5, 3..4).unwrap().fill_with(|_, _| 3004.0);
            [a, z].iter().for_each(|matrix| assert_untouched(&ctx, matrix));
        }
    });
}

#[test]
fn workspace_that_one_rank_cannot_allocate_fails_on_all() {
    on_ranks(&[2], || {
        let ctx = Context::new(&Grid::world().unwrap()).unwrap();
        fails(Matrix::<f64>::zeros(ctx.grid(), (1 << 40, 1 << 40)), ErrorKind::OutOfMemory, "a matrix");
        let [mut a, mut z] = [(); 2].map(|()| numbered(ctx.grid(), 2000, 2000));
        let mut solve = || heev(&ctx, a.view_mut().hermitian(Uplo::Lower), .., Some(z.view_mut()));
        let outcome = if ctx.grid().rank() == 1 { with_address_space_limit(16 << 20, solve) } else { solve() };
        fails(outcome, ErrorKind::OutOfMemory, "rank 1");
        [a, z].iter().for_each(|matrix| assert_untouched(&ctx, matrix));
    });
}

#[test]
fn ranks_may_make_one_context_in_different_ways_but_not_for_different_targets() {
    on_ranks(&[2], || {
        let grid = Grid::world().unwrap();
        let context = |options: Options| if grid.rank() == 0 { Context::new(&grid) } else { options.context(&grid) };
        assert_untouched(&context(Options::new().threads(2)).unwrap(), &numbered(&grid, 8, 8));
        fails(context(Options::new().target(Target::Devices)), ErrorKind::Inconsistent, "the target differs");
    });
}

#[test]
fn a_rank_that_panics_while_the_others_wait_ends_the_job_and_is_named() {
    let outcome = launch_self(4, NO_VARIABLES, || {
        let ctx = Context::new(&Grid::world().unwrap()).unwrap();
        let element = |_, _| if ctx.grid().rank() == 2 { panic!("a bad element") } else { 1.0 };
        let a = Matrix::from_fn(ctx.grid(), Layout::new(4, 4).blocks(1, 1), element).unwrap();
        norm(&ctx, Norm::One, a.view()).unwrap();
    });
    outcome.exits(1).says(1, "slate: fatal: rank 2 on ").says(1, "panicked: a bad element").says(0, "time limit");
}

#[test]
fn a_rank_that_exits_with_an_error_while_the_others_wait_ends_the_job() {
    let outcome = launch_self(3, NO_VARIABLES, || {
        let grid = Grid::world().unwrap();
        if grid.rank() == 1 {
            std::process::exit(7);
        }
        Context::new(&grid).unwrap();
    });
    assert!(outcome.status.is_some_and(|status| status != 0), "{}", outcome.text);
    outcome.says(0, "time limit");
}
