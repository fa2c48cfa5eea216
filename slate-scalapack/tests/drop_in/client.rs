//! Helpers that call ScaLAPACK as an application does. ScaLAPACK is loaded with `RTLD_LOCAL`, as Python loads it.

use std::any::Any;
use std::ffi::{c_int, c_void};
use std::sync::LazyLock;

use libloading::os::unix::Library;
use slate::{Complex, Scalar};
use slate_core::comm::{Comm, Family, Reduction, attach};
use slate_testkit::oracle::{self, Dense};

pub type Argument = *const c_void;

pub const NAN: Complex<f64> = Complex::new(f64::NAN, f64::NAN);

pub fn at<T>(value: *const T) -> Argument {
    value.cast()
}

pub fn rank() -> usize {
    Comm::world().rank()
}

/// A prefix for a symbol name that selects ScaLAPACK's own routine, even if the drop-in is preloaded.
const ORIGINAL: &str = "original ";

/// Returns the address of `symbol` in the drop-in if it is defined there, and otherwise in ScaLAPACK.
fn address(symbol: &str) -> Argument {
    static SCALAPACK: LazyLock<Library> = LazyLock::new(|| {
        let flavour = if attach() == Ok(Family::OpenMpi) { "openmpi" } else { "mpich" };
        // SAFETY: ScaLAPACK's initialisers are harmless.
        let open = |file: &str| unsafe { Library::new(file) };
        open(&format!("libscalapack-{flavour}.so")).or_else(|_| open("libscalapack.so")).unwrap()
    });
    // SAFETY: only the address is taken.
    unsafe {
        match symbol.strip_prefix(ORIGINAL) {
            Some(symbol) => *SCALAPACK.get(symbol).unwrap(),
            None => *Library::this().get::<Argument>(symbol).or_else(|_| SCALAPACK.get(symbol)).unwrap(),
        }
    }
}

fn evaluate<R>(symbol: &str, arguments: &[Argument]) -> R {
    macro_rules! with_words {
        ($($word:ident)+) => {{
            let [$($word),+] =
                std::array::from_fn(|i| arguments.get(i).copied().unwrap_or(std::ptr::without_provenance(1)));
            // SAFETY: the tests pass each routine its documented arguments. The 1s that follow are the hidden lengths
            // of strings, or are ignored.
            unsafe {
                std::mem::transmute::<Argument, unsafe extern "C" fn($($word: Argument),+) -> R>(address(symbol))(
                    $($word),+
                )
            }
        }};
    }
    with_words!(a b c d e f g h i j k l m n o p q r s t u v w x y z aa bb cc dd ee ff gg hh ii jj kk ll mm)
}

pub fn call(symbol: &str, arguments: &[Argument]) {
    evaluate(symbol, arguments)
}

/// A builder that adds a call's arguments in order. Arrays and matrices must not move until the call is made.
pub struct Call {
    symbol: String,
    arguments: Vec<Argument>,
    values: Vec<Box<dyn Any>>,
}

impl Call {
    /// Starts a call of the routine `name` in T's precision. A complex name, such as "heev", is translated for real
    /// types.
    pub fn of<T: Scalar>(name: &str) -> Self {
        let letter = [['s', 'd'], ['c', 'z']][usize::from(T::IS_COMPLEX)][usize::from(size_of::<T::Real>() == 8)];
        let name = if T::IS_COMPLEX { name.to_owned() } else { name.replace("he", "sy").replace("un", "or") };
        Self::named(&format!("p{letter}{name}_"))
    }

    /// Redirects the call to ScaLAPACK's own routine.
    pub fn of_scalapack(&mut self) -> &mut Self {
        self.symbol.insert_str(0, ORIGINAL);
        self
    }

    pub fn named(symbol: &str) -> Self {
        Self { symbol: symbol.to_owned(), arguments: Vec::new(), values: Vec::new() }
    }

    pub fn values<V: Any>(&mut self, values: impl IntoIterator<Item = V>) -> &mut Self {
        let values: Vec<V> = values.into_iter().collect();
        self.arguments.extend(values.iter().map(|value| at(value)));
        self.values.push(Box::new(values));
        self
    }

    pub fn sizes(&mut self, sizes: impl IntoIterator<Item = usize>) -> &mut Self {
        self.values(sizes.into_iter().map(|size| size as c_int))
    }

    /// Adds an array argument, which the `Call` owns.
    pub fn owned<V: Any>(&mut self, mut array: Vec<V>) -> &mut Self {
        self.array(&mut array).values.push(Box::new(array));
        self
    }

    /// Adds a zeroed buffer, which can stand for a scalar or a short array of any type.
    pub fn zeros(&mut self) -> &mut Self {
        self.owned(vec![0u64; GUARD])
    }

    pub fn array<V>(&mut self, array: &mut [V]) -> &mut Self {
        self.arguments.push(at(array.as_mut_ptr()));
        self
    }

    pub fn matrices<'a, T: Scalar>(&mut self, matrices: impl IntoIterator<Item = &'a mut Distributed<T>>) -> &mut Self {
        self.arguments.extend(matrices.into_iter().flat_map(Distributed::arguments));
        self
    }

    /// Adds WORK, and RWORK and IWORK if the routine has them, each followed by its length.
    pub fn workspace<T: Scalar>(&mut self, space: &mut Workspace<T>, [has_rwork, has_iwork]: [bool; 2]) -> &mut Self {
        self.array(&mut space.work).values([space.lengths[0]]);
        if has_rwork {
            self.array(&mut space.rwork).values([space.lengths[1]]);
        }
        if has_iwork {
            self.array(&mut space.iwork).values([space.lengths[2]]);
        }
        self
    }

    /// Calls a Fortran function and returns its result. With `R = ()`, calls a subroutine that has no INFO.
    pub fn result<R>(&mut self) -> R {
        evaluate(&self.symbol, &self.arguments)
    }

    /// Calls a routine whose last argument is INFO.
    pub fn info(&mut self) -> c_int {
        let mut info = [UNSET];
        self.array(&mut info).result::<()>();
        info[0]
    }
}

/// The value that integer outputs hold before a call.
pub const UNSET: c_int = -77;

pub fn narrow<T: Scalar>(x: impl Into<Complex<f64>>) -> T {
    let x = x.into();
    T::from_parts(x.re, x.im)
}

const GUARD: usize = 64;

/// WORK, RWORK and IWORK, filled with `UNSET`. Each array has `GUARD` extra elements to detect overruns.
pub struct Workspace<T: Scalar> {
    lengths: [c_int; 3],
    work: Vec<T>,
    rwork: Vec<T::Real>,
    iwork: Vec<c_int>,
}

impl<T: Scalar> Workspace<T> {
    fn new(lengths: [c_int; 3]) -> Self {
        let [work, rwork, iwork] = lengths.map(|len| len.max(1) as usize + GUARD);
        Self {
            lengths,
            work: vec![narrow(UNSET as f64); work],
            rwork: vec![narrow(UNSET as f64); rwork],
            iwork: vec![UNSET; iwork],
        }
    }

    /// Runs `routine` with workspace of these `lengths`, and checks for overruns. Returns its INFO, and the first
    /// element of each array.
    pub fn with_lengths(lengths: [c_int; 3], routine: impl FnOnce(&mut Self) -> c_int) -> (c_int, [c_int; 3]) {
        fn is_guarded<V: Copy>(array: &[V], value: impl Fn(V) -> f64) -> bool {
            array.iter().rev().take(GUARD).all(|&x| value(x) == f64::from(UNSET))
        }
        let mut space = Self::new(lengths);
        let info = routine(&mut space);
        let Self { work, rwork, iwork, .. } = space;
        assert!(is_guarded(&work, |x| x.parts().0), "WORK was overrun");
        assert!(is_guarded(&rwork, Into::into), "RWORK was overrun");
        assert!(is_guarded(&iwork, Into::into), "IWORK was overrun");
        (info, [work[0].parts().0 as c_int, rwork[0].parts().0 as c_int, iwork[0]])
    }

    /// Runs `routine` as a workspace query, and returns its INFO and the lengths. The arrays have a few elements,
    /// because ScaLAPACK writes to them even in a query.
    pub fn query(routine: impl FnOnce(&mut Self) -> c_int) -> (c_int, [c_int; 3]) {
        Self::with_lengths([8; 3], |space| {
            space.lengths = [-1; 3];
            routine(space)
        })
    }

    /// Queries `routine` for its workspace, calls it with exactly that much, and returns INFO.
    pub fn as_queried(mut routine: impl FnMut(&mut Self) -> c_int) -> c_int {
        let (info, lengths) = Self::with_lengths([-1; 3], &mut routine);
        assert_eq!(info, 0, "the query");
        Self::with_lengths(lengths, routine).0
    }
}

/// Calls a generic function in one of the four precisions.
macro_rules! in_precision {
    ($precision:expr, $function:ident($($argument:expr),*)) => {
        [$function::<f32>, $function::<f64>, $function::<slate::Complex<f32>>, $function::<slate::Complex<f64>>]
            [$precision]($($argument),*)
    };
}
pub(crate) use in_precision;

/// A BLACS grid of the first ranks, in column-major order. Its context is -1 on the others.
pub struct Blacs {
    pub context: c_int,
    shape: [usize; 2],
}

impl Blacs {
    pub fn new(p: usize, q: usize) -> Self {
        let mut context = 0;
        call("blacs_get_", &[at(&-1), at(&0), at(&raw mut context)]);
        call("blacs_gridinit_", &[at(&raw mut context), at(&b'C'), at(&(p as c_int)), at(&(q as c_int))]);
        Self { context, shape: [p, q] }
    }

    /// Returns the Fortran handle of the grid's communicator.
    pub fn communicator(&self) -> c_int {
        let mut handle = 0;
        call("blacs_get_", &[at(&self.context), at(&10), at(&raw mut handle)]);
        handle
    }

    /// Returns the descriptor of an m x n matrix, without allocating the matrix.
    pub fn descriptor(&self, [m, n]: [usize; 2], nb: usize) -> Vec<c_int> {
        [1, self.context].into_iter().chain([m, n, nb, nb, 0, 0, m.max(1)].map(|size| size as c_int)).collect()
    }

    pub fn ranks(&self) -> usize {
        self.shape[0] * self.shape[1]
    }
}

impl Drop for Blacs {
    fn drop(&mut self) {
        if self.context >= 0 {
            call("blacs_gridexit_", &[at(&self.context)]);
        }
    }
}

/// The distribution of a test matrix, and the offset of its submatrix. Each pair is for the rows, then the columns.
#[derive(Clone, Copy, Debug)]
pub struct Blocking {
    pub first: [usize; 2],
    pub blocks: [usize; 2],
    pub source: [usize; 2],
    pub offset: [usize; 2],
}

/// A distribution that ScaLAPACK's own eigensolvers accept.
pub const ALIGNED: Blocking = Blocking { first: [4; 2], blocks: [4; 2], source: [0; 2], offset: [0; 2] };

impl Blocking {
    /// A whole matrix in square blocks.
    pub fn square(nb: usize) -> Self {
        Self { first: [nb; 2], blocks: [nb; 2], ..ALIGNED }
    }
}

/// Returns a strategy that draws one of these option letters, in upper or lower case.
pub fn letters(choices: &str) -> impl proptest::strategy::Strategy<Value = u8> + use<> {
    proptest::sample::select([choices, &choices.to_lowercase()].concat().into_bytes())
}

pub fn is(letter: u8, upper_case: u8) -> bool {
    letter.to_ascii_uppercase() == upper_case
}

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

/// A distributed submatrix. The rest of the matrix, and the padding between local columns, hold NaN.
pub struct Distributed<T> {
    local: Vec<T>,
    /// The position in the submatrix of each element of `local`, or `None` for elements outside it.
    places: Vec<Option<(usize, usize)>>,
    shape: (usize, usize),
    corner: [c_int; 2],
    pub descriptor: Vec<c_int>,
}

impl<T: Scalar> Distributed<T> {
    pub fn new(grid: &Blacs, Blocking { first, blocks, source, offset }: Blocking, values: &Dense) -> Self {
        let me = [rank() % grid.shape[0], rank() / grid.shape[0]];
        let source = [0, 1].map(|d| source[d] % grid.shape[d]);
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

    /// Returns an array that is long enough for this matrix's IPIV or TAU, filled with `fill`.
    pub fn local_vector<V: Clone>(&self, fill: V) -> Vec<V> {
        vec![fill; self.descriptor[2].max(self.descriptor[3]) as usize + GUARD]
    }

    /// Gathers the submatrix on every rank, and asserts that the elements around it are still NaN.
    pub fn values(&self) -> Dense {
        let mut own = Dense::zeros(self.shape);
        for (place, x) in self.places.iter().zip(&self.local) {
            match place {
                Some(place) => own[*place] = Complex::new(x.parts().0, x.parts().1),
                None => assert!(x.parts().0.is_nan(), "something outside the submatrix changed"),
            }
        }
        Comm::world().all_reduce(own.as_slice_mut().unwrap(), Reduction::Sum);
        own
    }

    /// Asserts that the submatrix matches `expected` within `tolerance`, and has NaN exactly where `expected` does.
    #[track_caller]
    pub fn assert_holds(&self, what: &str, expected: &Dense, tolerance: f64) {
        let marked = |x: f64| if x.is_nan() { 1e100 } else { x };
        let [found, expected] = [&self.values(), expected]
            .map(|a| a.mapv(|x| Complex::new(marked(x.re), if T::IS_COMPLEX { marked(x.im) } else { 0.0 })));
        oracle::assert_near(what, &found, &expected, tolerance);
    }
}

/// Returns the triangle `uplo` of `a`, with `diagonal` applied to its diagonal, and `rest` in the other triangle.
pub fn triangle(a: &Dense, uplo: u8, diagonal: impl Fn(Complex<f64>) -> Complex<f64>, rest: Complex<f64>) -> Dense {
    Dense::from_shape_fn(a.dim(), |(i, j)| match i == j {
        true => diagonal(a[(i, j)]),
        false if (i > j) == is(uplo, b'L') => a[(i, j)],
        false => rest,
    })
}

/// Returns the triangle `uplo` of `a`, with NaN in the other triangle.
pub fn stored(a: &Dense, uplo: u8) -> Dense {
    triangle(a, uplo, |x| x, NAN)
}

/// Returns the triangle `uplo` of a Hermitian matrix, with NaN in the other triangle. The imaginary parts of the
/// diagonal are NaN too, since they must not be read.
pub fn stored_hermitian(a: &Dense, uplo: u8) -> Dense {
    triangle(a, uplo, |x| Complex::new(x.re, f64::NAN), NAN)
}

/// Returns a triangular matrix twice: with its mathematical values, and as stored, with NaN in every element that must
/// not be read.
pub fn triangular(a: &Dense, uplo: u8, diag: u8) -> [Dense; 2] {
    [(Complex::ONE, Complex::ZERO), (NAN, NAN)]
        .map(|(unit, rest)| triangle(a, uplo, |x| if is(diag, b'U') { unit } else { x }, rest))
}

/// Returns `a`, its transpose or its adjoint, as `trans` selects.
pub fn op(a: &Dense, trans: u8) -> Dense {
    match trans.to_ascii_uppercase() {
        b'T' => a.t().to_owned(),
        b'C' => oracle::adjoint(a),
        _ => a.clone(),
    }
}

/// Inverts a matrix that needs no pivoting, by Gauss-Jordan elimination.
pub fn inverse(a: &Dense) -> Dense {
    let mut a = a.clone();
    for k in 0..a.nrows() {
        let pivot = std::mem::replace(&mut a[(k, k)], Complex::ONE);
        let row = a.row(k).mapv(|x| x / pivot);
        for mut other in a.rows_mut() {
            let factor = std::mem::take(&mut other[k]);
            other.scaled_add(-factor, &row);
        }
        a.row_mut(k).assign(&row);
    }
    a
}

/// A random matrix of small integers, whose products are exact in any precision.
pub fn integers<T: Scalar>(seed: u64, shape: (usize, usize)) -> Dense {
    Dense::from_shape_fn(shape, |(i, j)| {
        let x = slate_testkit::oracle::noise(seed, i, j) * 9.0;
        Complex::new(x.re.round(), if T::IS_COMPLEX { x.im.round() } else { 0.0 })
    })
}

/// Returns a random Hermitian matrix of small integers.
pub fn hermitian_integers<T: Scalar>(seed: u64, n: usize) -> Dense {
    let values = integers::<T>(seed, (n, n));
    oracle::hermitian(n, |i, j| values[(i, j)])
}

/// A Hermitian matrix whose triangles are well conditioned, and have exact products in any precision.
pub fn dominant<T: Scalar>(n: usize) -> Dense {
    let mut a = hermitian_integers::<T>(7, n) / 128.0;
    a.diag_mut().indexed_iter_mut().for_each(|(i, x)| *x = [1.5, 2.0][i % 2].into());
    a
}

/// Returns the lower triangle L of a [`dominant`] matrix, and `L Lᴴ`.
pub fn factored<T: Scalar>(n: usize) -> [Dense; 2] {
    let [l, _] = triangular(&dominant::<T>(n), b'L', b'N');
    let product = l.dot(&oracle::adjoint(&l));
    [l, product]
}

/// Returns the lower Cholesky factor `l` as potrf stores it in the triangle `uplo`.
pub fn stored_factor(l: &Dense, uplo: u8) -> Dense {
    stored(&op(l, if is(uplo, b'L') { b'N' } else { b'C' }), uplo)
}

/// Returns the tolerance for an element of the `expected` result of a well-conditioned problem.
pub fn allowed<T: Scalar>(expected: &Dense) -> f64 {
    let (rows, cols) = expected.dim();
    oracle::tolerance(rows.max(cols), slate_core::scalar::epsilon::<T>())
        * oracle::greatest(expected.iter().map(|x| x.norm()))
}
