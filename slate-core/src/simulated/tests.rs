use std::cell::Cell;
use std::rc::Rc;

use slate_testkit::{launch_self, on_ranks};

use super::Simulated;
use crate::algorithms::{Norm, gather_all, gemm, norm};
use crate::comm::Grid;
use crate::context::{Arena, Context, Parts};
use crate::layout::Block;
use crate::matrix::Matrix;
use crate::testing::as_routine;

fn context(device: &Rc<Simulated>) -> Context {
    Parts { device: Some(device.clone()), ..Parts::default() }.assemble(&Grid::world().unwrap()).unwrap()
}

#[test]
fn each_misuse_of_a_buffer_ends_the_job() {
    for (misuse, phrase) in [
        ("stage", "a buffer is read after another stage has used its memory"),
        ("race", "the two sides of an overlap use the same elements"),
        ("borrow", "a block is used while the calling thread has borrowed it"),
        ("escape", "a block is used after its memory was freed"),
        ("host", "copy: a block is not in the target's memory"),
        ("gpu", "fill or scale: a block is not in the target's memory"),
        ("plan", "a plan has reserved more workspace than it counted"),
    ] {
        let outcome = launch_self(1, &[("MISUSE", misuse)], || {
            let ctx = &context(&Simulated::new());
            let misuse = &*std::env::var("MISUSE").unwrap();
            let passes = Cell::new(0);
            let plan = |arena: &mut Arena<'_>| {
                if misuse == "plan" {
                    arena.block::<f64>(100, passes.replace(1));
                }
                let lasting = arena.staged::<f64>(4, 4);
                let [first, second]: [Block<f64>; 2] = [(); 2].map(|()| arena.stage(|arena| arena.block(4, 4)));
                (lasting, first, second)
            };
            let escaped = as_routine(ctx, plan, |(lasting, first, second)| {
                ctx.clear(first);
                match misuse {
                    "stage" => {
                        ctx.clear(second);
                        ctx.assign(first, lasting.device);
                    }
                    "race" => ctx.overlap(|| ctx.assign(first, lasting.device), || ctx.clear(first.sub(1..2, 3..4))),
                    "borrow" => ctx.read(lasting, |_| ctx.write(lasting, |_| ())),
                    "host" => ctx.assign(first, lasting.host.for_host_target()),
                    "gpu" => ctx.on_host().clear(first),
                    _ => {}
                }
                first
            });
            as_routine(ctx, |_| (), |()| ctx.clear(escaped));
        });
        outcome.exits(1).says(1, &format!("test panicked: {phrase}"));
    }
}

#[test]
fn a_routine_keeps_an_operand_that_one_in_its_callback_evicts() {
    on_ranks(&[1], || {
        let device = Simulated::new();
        let mut ctx = context(&device);
        let inner = Parts { device: Some(device.clone()), ..Parts::default() }.assemble(ctx.grid()).unwrap();
        let a = Rc::new(Matrix::from_fn(ctx.grid(), (20, 3000), |_, _| 1.0).unwrap());
        let shared = a.clone();
        ctx.on_progress(move |_| {
            // With no room for its workspace, the norm falls back on the host.
            let room = device.room.replace(0);
            assert_eq!(norm(&inner, Norm::One, shared.view()).unwrap(), 20.0);
            device.room.set(room);
        });
        let mut c = Matrix::zeros(ctx.grid(), (20, 20)).unwrap();
        gemm(&ctx, 1.0, a.view(), a.view().transpose(), 0.0, c.view_mut()).unwrap();
        assert!(gather_all(&ctx, c.view()).unwrap().iter().all(|&sum| sum == 3000.0));
    });
}
