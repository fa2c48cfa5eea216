//! A ScaLAPACK program's side of a call. It loads ScaLAPACK privately, as Python does.

use std::ffi::{c_int, c_void};
use std::sync::LazyLock;

use libloading::os::unix::Library;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};
use slate::{Complex, Scalar};
use slate_testkit::oracle::Dense;

pub type Argument = *const c_void;

pub const NAN: Complex<f64> = Complex::new(f64::NAN, f64::NAN);

pub fn at<T>(value: *const T) -> Argument {
    value.cast()
}

pub fn rank() -> usize {
    SimpleCommunicator::world().rank() as usize
}

/// Calls the drop-in's `symbol`, or else ScaLAPACK's.
pub fn call(symbol: &str, arguments: &[Argument]) {
    static SCALAPACK: LazyLock<Library> = LazyLock::new(|| {
        let flavour =
            if mpi::environment::library_version().unwrap().contains("Open MPI") { "openmpi" } else { "mpich" };
        // SAFETY: ScaLAPACK's initialisers are harmless.
        let open = |file: &str| unsafe { Library::new(file) };
        open(&format!("libscalapack-{flavour}.so")).or_else(|_| open("libscalapack.so")).unwrap()
    });
    type A = Argument;
    type Routine = unsafe extern "C" fn(A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A, A);
    let [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u] =
        std::array::from_fn(|i| arguments.get(i).copied().unwrap_or(std::ptr::without_provenance(1)));
    // SAFETY: the tests pass each routine its arguments. The 1s after them are the lengths of strings, or are ignored.
    unsafe {
        let routine = Library::this().get::<Routine>(symbol).or_else(|_| SCALAPACK.get(symbol)).unwrap();
        routine(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u);
    }
}

/// A BLACS grid of all ranks, in column-major order.
pub struct Blacs {
    context: c_int,
    shape: [usize; 2],
}

impl Blacs {
    pub fn new(p: usize, q: usize) -> Self {
        let mut context = 0;
        call("blacs_get_", &[at(&-1), at(&0), at(&raw mut context)]);
        call("blacs_gridinit_", &[at(&raw mut context), at(&b'C'), at(&(p as c_int)), at(&(q as c_int))]);
        Self { context, shape: [p, q] }
    }
}

impl Drop for Blacs {
    fn drop(&mut self) {
        call("blacs_gridexit_", &[at(&self.context)]);
    }
}

/// Pairs for rows and columns.
#[derive(Clone, Copy, Debug)]
pub struct Blocking {
    pub first: [usize; 2],
    pub blocks: [usize; 2],
    pub source: [usize; 2],
    pub offset: [usize; 2],
}

/// What ScaLAPACK's own eigensolvers need.
pub const ALIGNED: Blocking = Blocking { first: [4; 2], blocks: [4; 2], source: [0; 2], offset: [0; 2] };

pub fn blockings() -> impl proptest::strategy::Strategy<Value = Blocking> {
    use proptest::strategy::Strategy;
    let pair = |range: std::ops::Range<usize>| [range.clone(), range];
    (pair(1..9), pair(1..9), pair(0..3), pair(0..7), proptest::bool::ANY).prop_map(
        |(first, blocks, source, offset, plain)| Blocking {
            first: if plain { blocks } else { first },
            blocks,
            source,
            offset,
        },
    )
}

/// A submatrix, with NaN around it and between the columns of its array.
pub struct Distributed<T> {
    local: Vec<T>,
    /// For each element of the array: where it is in the submatrix.
    places: Vec<Option<(usize, usize)>>,
    shape: (usize, usize),
    corner: [c_int; 2],
    pub descriptor: Vec<c_int>,
}

impl<T: Scalar> Distributed<T> {
    pub fn new(grid: &Blacs, Blocking { first, blocks, source, offset }: Blocking, values: &Dense) -> Self {
        let (me, source) =
            ([rank() % grid.shape[0], rank() / grid.shape[0]], [0, 1].map(|d| source[d] % grid.shape[d]));
        let whole = [0, 1].map(|d| 2 * offset[d] + values.shape()[d]);
        let [rows, cols] = [0, 1].map(|d| {
            let block = |i: usize| if i < first[d] { 0 } else { 1 + (i - first[d]) / blocks[d] };
            let own = (0..whole[d]).filter(|&i| (source[d] + block(i)) % grid.shape[d] == me[d]);
            own.map(|i| i.checked_sub(offset[d]).filter(|&i| i < values.shape()[d])).chain([None]).collect::<Vec<_>>()
        });
        let places: Vec<_> = cols.iter().flat_map(|&j| rows.iter().map(move |&i| i.zip(j))).collect();
        let local = places
            .iter()
            .map(|place| place.map_or(NAN, |place| values[place]))
            .map(|x| T::from_parts(x.re, x.im))
            .collect();
        let (kind, first) = if first == blocks { (1, &[][..]) } else { (2, &first[..]) };
        let sizes = [&whole[..], first, &blocks, &source, &[rows.len()]].concat();
        let descriptor = [kind, grid.context].into_iter().chain(sizes.into_iter().map(|size| size as c_int)).collect();
        Self { local, places, shape: values.dim(), corner: offset.map(|skipped| skipped as c_int + 1), descriptor }
    }

    pub fn arguments(&mut self) -> [Argument; 4] {
        [at(self.local.as_mut_ptr()), at(&self.corner[0]), at(&self.corner[1]), at(self.descriptor.as_ptr())]
    }

    /// The submatrix, on every rank. What is around it must still be NaN.
    pub fn values(&self) -> Dense {
        let mut own = Dense::zeros(self.shape);
        for (place, x) in self.places.iter().zip(&self.local) {
            match place {
                Some(place) => own[*place] = Complex::new(x.parts().0, x.parts().1),
                None => assert!(x.parts().0.is_nan(), "something outside the submatrix changed"),
            }
        }
        let mut all = own.clone();
        SimpleCommunicator::world().all_reduce_into(
            own.as_slice().unwrap(),
            all.as_slice_mut().unwrap(),
            SystemOperation::sum(),
        );
        all
    }
}

/// A random matrix of small integers, whose products are exact in any precision.
pub fn integers<T: Scalar>(seed: u64, shape: (usize, usize)) -> Dense {
    Dense::from_shape_fn(shape, |(i, j)| {
        let x = slate_testkit::oracle::noise(seed, i, j) * 9.0;
        Complex::new(x.re.round(), if T::IS_COMPLEX { x.im.round() } else { 0.0 })
    })
}
