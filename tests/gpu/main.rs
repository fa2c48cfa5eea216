//! Tests the CUDA and HIP back ends on the stand-ins for the vendors' libraries.

mod costs;
mod dry;
mod factorizations;
mod faults;
mod messages;
mod races;
mod results;
mod sanitized;
mod structured;
mod trials;

use proptest::prelude::*;
use slate::mpi::traits::Communicator;
use slate::*;
use slate_core::context::Parts;
use slate_core::tuning::Tuning;
use slate_testkit::oracle::{self, Dense, noise};

/// The setting that turns off result verification, which is on by default on GPUs.
const UNCHECKED: (&str, &str) = ("SLATE_VERIFY", "0");

fn on_devices() -> Result<Context> {
    Options::new().target(Target::Devices).context(&Grid::world().unwrap())
}

/// Returns a context on devices with the given block sizes, so that small matrices can take every code path.
fn tuned(grid: &Grid, tuning: Tuning, stages: Stages) -> Context {
    let parts = Parts { threads: Some(2), stages: Some(stages), ..Parts::default() };
    slate_gpu::open(grid, None, Some(tuning)).unwrap().in_parts(parts).assemble(grid).unwrap()
}

/// A grid's shape, tiny block sizes, and the eigensolver's method.
#[derive(Clone, Copy, Debug)]
struct Setup(usize, Tuning, Stages);

fn setups() -> impl Strategy<Value = Setup> {
    let sizes = [1..20usize, 1..9, 1..19, 1..10, 1..16, 1..8, 1..14, 2..7, 2..20, 0..8, 1..9];
    (0..6usize, sizes, prop::sample::select(vec![Stages::One, Stages::Two])).prop_map(|(shape, sizes, stages)| {
        let [
            panel,
            block,
            band,
            hetrd_panel,
            subgrid_columns,
            tsqr_rows,
            batch_sweeps,
            leaf,
            subtree,
            whole_columns_ranks,
            kib,
        ] = sizes;
        let tuning = Tuning {
            panel,
            block,
            band,
            hetrd_panel,
            subgrid_columns,
            tsqr_rows,
            tall_panel: 16 * tsqr_rows,
            batch_sweeps,
            leaf,
            subtree,
            multipole_leaf: 2 + subtree / 2,
            min_batch_rows: 2 * panel,
            margin_to_form_q: block / 3,
            whole_columns_ranks,
            lu_device_ranks: whole_columns_ranks,
            slice_rows: 4 * tsqr_rows,
            min_batch_elements: 0,
            delayed_panels: 1 + subtree % 4,
            rows_per_delayed_column: 0,
            tile: 3 + 2 * hetrd_panel,
            filling_tiles: [1, 2, Tuning::GPU.filling_tiles][panel % 3],
            mailbox_bytes: kib << 10,
            ..Tuning::GPU
        };
        Setup(shape, tuning, stages)
    })
}

impl Setup {
    fn context(self) -> Context {
        let Self(shape, tuning, stages) = self;
        let size = world().size() as usize;
        let p = (1..=size).filter(|p| size.is_multiple_of(*p)).cycle().nth(shape).unwrap();
        tuned(&Grid::new(&world(), p, size / p, GridOrder::ColumnMajor).unwrap(), tuning, stages)
    }
}

/// The work that this rank has submitted to the stand-in. The layout matches the stand-in's `standin_counts`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
struct Counts {
    bytes_up: usize,
    bytes_down: usize,
    launches: usize,
    waits: usize,
    allocations: usize,
    bytes_direct: usize,
    /// The number of the device in use, counted from 1.
    device: usize,
    /// The multiply-adds in all gemm calls.
    products: usize,
    /// The multiply-adds in gemm calls whose results have 220 or more tiles of 64 x 64.
    large_products: usize,
    products_3m: usize,
    emulated_products: usize,
}

impl Counts {
    fn now() -> Self {
        let mut counts = Self::default();
        // SAFETY: `standin_counts` has this signature, and writes exactly the fields of this struct.
        unsafe {
            let standin = libloading::Library::new(slate_testkit::standin::library()).unwrap();
            standin.get::<unsafe extern "C" fn(&mut Self)>("standin_counts").unwrap()(&mut counts);
        }
        counts
    }

    fn during(work: impl FnOnce()) -> Self {
        let before = Self::now();
        work();
        let after = Self::now();
        Self {
            bytes_up: after.bytes_up - before.bytes_up,
            bytes_down: after.bytes_down - before.bytes_down,
            launches: after.launches - before.launches,
            waits: after.waits - before.waits,
            allocations: after.allocations - before.allocations,
            bytes_direct: after.bytes_direct - before.bytes_direct,
            device: after.device,
            products: after.products - before.products,
            large_products: after.large_products - before.large_products,
            products_3m: after.products_3m - before.products_3m,
            emulated_products: after.emulated_products - before.emulated_products,
        }
    }
}

/// Returns a small pseudo-random integer. Products of such integers are exact in any precision.
fn integer<T: Scalar>(i: usize, j: usize) -> T {
    let x = noise(1, i, j) * 4.0;
    T::from_parts(x.re.round(), x.im.round())
}

fn dense<T: Scalar>(ctx: &Context, a: View<'_, T>) -> Dense {
    gather_all(ctx, a).unwrap().mapv(|x| Complex::new(x.parts().0, x.parts().1))
}

/// Solves a random eigenproblem of order `n` in blocks of `nb`, checks the result, and returns the solve's cost.
fn solve<T: Scalar>(ctx: &Context, n: usize, nb: usize, uplo: Uplo) -> Counts {
    let whole = oracle::hermitian(n, |i, j| Complex::new(integer::<T>(i, j).parts().0, integer::<T>(i, j).parts().1));
    let [mut a, mut z] = [(); 2].map(|()| {
        Matrix::from_fn(ctx.grid(), Layout::new(n, n).blocks(nb, nb), |_, _| T::from_parts(f64::NAN, 0.0)).unwrap()
    });
    a.view_mut().hermitian(uplo).fill_with(|i, j| T::from_parts(whole[(i, j)].re, whole[(i, j)].im));
    let mut values = Vec::new();
    let counts = Counts::during(|| values = heev(ctx, a.view_mut().hermitian(uplo), .., Some(z.view_mut())).unwrap());
    let (values, z): (Vec<f64>, _) = (values.into_iter().map(Into::into).collect(), dense(ctx, z.view()));
    if ctx.grid().rank() == 0 {
        oracle::assert_eigenpairs(&whole, &values, &z, slate_core::scalar::epsilon::<T>());
    }
    counts
}

/// Computes `C = 2 Aᴴ B - C`, checks the result by multiplying it by two vectors, and returns the product's cost.
fn multiply<T: Scalar>(ctx: &Context, [m, n, k]: [usize; 3], nb: usize) -> Counts {
    let [a, b, mut c] = [(k, m), (k, n), (m, n)]
        .map(|(rows, cols)| Matrix::from_fn(ctx.grid(), Layout::new(rows, cols).blocks(nb, nb), integer::<T>).unwrap());
    let before = dense(ctx, c.view());
    let counts = Counts::during(|| {
        gemm(ctx, T::from_parts(2.0, 0.0), a.view().adjoint(), b.view(), -T::one(), c.view_mut()).unwrap()
    });
    let x = Dense::from_shape_fn((n, 2), |(i, j)| integer(j, i));
    let expected = oracle::adjoint(&dense(ctx, a.view())).dot(&dense(ctx, b.view()).dot(&x)) * 2.0 - before.dot(&x);
    oracle::assert_near("C x", &dense(ctx, c.view()).dot(&x), &expected, 0.0);
    counts
}
