use std::rc::Rc;

use slate_testkit::on_ranks;

use super::{Layout, Matrix, Residency};
use crate::algorithms::{gemm, scale};
use crate::comm::Grid;
use crate::context::{Context, Parts};
use crate::simulated::Simulated;

fn simulated() -> (Rc<Simulated>, Context) {
    let device = Simulated::new();
    let grid = Grid::world().unwrap();
    let parts = Parts { device: Some(device.clone()), threads: Some(1), verify: Some(false), ..Parts::default() };
    (device, parts.assemble(&grid).unwrap())
}

#[test]
fn only_stale_tiles_move_and_results_stay_on_the_device() {
    on_ranks(&[1], || {
        let (device, ctx) = simulated();
        let tile = 4 * 4 * 8;
        let [a, mut b, mut c] =
            [(); 3].map(|()| Matrix::from_fn(ctx.grid(), Layout::new(12, 12).blocks(4, 4), |_, _| 1.0).unwrap());
        gemm(&ctx, 1.0, a.view(), a.view(), 0.0, b.view_mut()).unwrap();
        gemm(&ctx, 1.0, a.view(), b.view(), 0.0, c.view_mut()).unwrap();
        assert_eq!(device.traffic.get(), [9 * tile, 0], "A went up, and nothing else moved");
        assert_eq!([&a, &c].map(|x| x.tile_residency(1, 2).unwrap()), [Some(Residency::Both), Some(Residency::Device)]);

        c.tile_mut(1, 2).unwrap().unwrap()[(0, 0)] += 1.0;
        assert_eq!(c.tile_residency(1, 2).unwrap(), Some(Residency::Host));
        scale(&ctx, 2.0, c.view_mut()).unwrap();
        assert_eq!(c.tile(1, 2).unwrap().unwrap()[(0, 0)], 290.0);
        assert_eq!(device.traffic.get(), [10 * tile, 2 * tile]);
    });
}

#[test]
fn a_borrowed_array_gets_its_results_back_and_keeps_its_padding() {
    on_ranks(&[1], || {
        let (_, ctx) = simulated();
        let mut local = [1.0; 6];
        let mut a = Matrix::from_scalapack(ctx.grid(), Layout::new(2, 2), &mut local, 3).unwrap();
        scale(&ctx, 5.0, a.view_mut()).unwrap();
        drop(a);
        assert_eq!(local, [5.0, 5.0, 1.0, 5.0, 5.0, 1.0]);
    });
}

#[test]
fn one_full_device_sends_all_ranks_to_the_host() {
    on_ranks(&[4], || {
        let (device, ctx) = simulated();
        let mut a = Matrix::from_fn(ctx.grid(), Layout::new(8, 8).blocks(4, 4), |_, _| 1.0).unwrap();
        scale(&ctx, 2.0, a.view_mut()).unwrap();
        if ctx.grid().rank() == 2 {
            device.room.set(1000);
        }
        scale(&ctx, 5.0, a.view_mut()).unwrap();
        let (i, j) = ctx.grid().position();
        assert_eq!(
            (crate::context::latest(&ctx).target, a.tile_residency(i, j).unwrap()),
            ("host", Some(Residency::Host))
        );
        assert_eq!(a.tile(i, j).unwrap().unwrap().sum(), 160.0);
    });
}
