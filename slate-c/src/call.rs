//! A collective call: each rank translates its arguments, and then all ranks agree on whether to continue.

use std::cell::RefCell;
use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use slate::{Context, Error, ErrorKind, GridOrder, Options, Result, Scalar, Spectrum, Stages, Target};
use slate_arguments::descriptor::Operand;
use slate_arguments::letters;
use slate_core::comm::{Arguments, Comm, communicator, grid_on_any_thread, is_inherited, is_running, squarest};
use slate_core::error::error;
use slate_core::layout::Span;
use slate_core::matrix::into_device_resident;

use crate::interrupt::Watch;
use crate::status::status_of;
use crate::types::*;

pub fn invalid(message: impl Into<String>) -> Error {
    error(ErrorKind::Argument, message)
}

/// Makes a context on `comm`. Collective.
pub fn create(
    comm: &Comm,
    [p, q]: [Int; 2],
    order: Letter,
    target: Int,
    settings: Settings,
    handle: NewHandle<'_>,
) -> Result<()> {
    let translate = || {
        let shape = match (usize::try_from(p), usize::try_from(q)) {
            (Ok(0), Ok(0)) => squarest(comm.size()),
            (Ok(p), Ok(q)) => (p, q),
            _ => return Err(error(ErrorKind::Grid, format!("a grid cannot be {p}x{q}"))),
        };
        let order = option("order", order, &[(b'R', GridOrder::RowMajor), (b'C', GridOrder::ColumnMajor)])?;
        let target = match target {
            HOST => Target::Host,
            DEVICE => Target::Devices,
            _ => return Err(invalid("the target is neither SLATE_HOST nor SLATE_DEVICE")),
        };
        Ok((
            shape,
            order,
            target,
            options_of(settings)?,
            handle.ok_or_else(|| invalid("the place for the context is NULL"))?,
        ))
    };
    let is_cancellable = settings.cancellable > 0;
    let arguments = Arguments::of("slate_create").with("the option cancellable", is_cancellable);
    let ((p, q), order, target, options, handle) = comm.agree(&arguments, translate())?;
    let mut ctx = options.target(target).context(&unsafe { grid_on_any_thread(comm, p, q, order) }?)?;
    let canceller = is_cancellable.then(|| ctx.canceller()).transpose()?;
    let thread = (target == Target::Devices).then(Thread::current);
    let session = Session { ctx, thread, has_mpi: is_running(), canceller, is_interruptible: false.into() };
    *handle = Box::into_raw(Box::new(session));
    Ok(())
}

fn options_of(settings: Settings) -> Result<Options> {
    let Settings { threads, eig_stages, verify, gpu_aware_mpi, lookahead, .. } = settings;
    let options = match eig_stages {
        0 => Options::new(),
        1 => Options::new().eig_stages(Stages::One),
        2 => Options::new().eig_stages(Stages::Two),
        _ => return Err(invalid(format!("eig_stages is {eig_stages}, but must be 0, 1 or 2"))),
    };
    let options = match usize::try_from(threads) {
        Ok(0) => options,
        Ok(threads) => options.threads(threads),
        Err(_) => return Err(invalid(format!("threads is {threads}, but must not be negative"))),
    };
    let options = if verify == 0 { options } else { options.verify(verify > 0) };
    let options = if gpu_aware_mpi == 0 { options } else { options.gpu_aware_mpi(gpu_aware_mpi > 0) };
    Ok(options.lookahead(lookahead >= 0))
}

/// Returns the choice that `letter` selects, or an error that names the argument and lists the valid letters.
pub fn option<C: Copy>(name: &str, letter: Letter, choices: &[(u8, C)]) -> Result<C> {
    letters::choose(letter, choices).ok_or_else(|| {
        let valid = Vec::from_iter(choices.iter().map(|&(known, _)| format!("'{}'", known as char))).join(" or ");
        invalid(format!("{name} is '{}', but must be {valid}", letter.escape_ascii()))
    })
}

pub struct Call<'a> {
    pub ctx: &'a Context,
    routine: &'static str,
    /// The arrays that have been wrapped so far, kept to detect an output that is the same array as another operand.
    arrays: RefCell<Vec<Array>>,
}

struct Array {
    name: &'static str,
    data: *mut c_void,
    /// Where a submatrix starts within its first block.
    offsets: [Int; 2],
    is_written: bool,
}

/// Runs `body` and returns its status. Fails without communicating if the context is NULL, MPI has been finalised, or a
/// GPU context is used from the wrong thread.
pub fn collective(handle: Handle<'_>, routine: &'static str, body: impl FnOnce(&Call<'_>) -> Result<()>) -> Status {
    status_of(routine, || {
        let unavailable = |cause: &str| Err(error(ErrorKind::Unavailable, format!("{routine}: {cause}")));
        match handle {
            None => Err(invalid(format!("{routine}: the context is NULL"))),
            Some(session) if session.has_mpi && !is_running() && !is_inherited() => {
                unavailable("MPI has been finalised")
            }
            Some(session) if session.thread.is_some_and(|thread| thread != Thread::current()) => {
                unavailable("a context with a GPU serves only the thread that made it")
            }
            Some(Session { ctx, canceller, is_interruptible, .. }) => {
                let _watch = canceller.as_ref().filter(|_| is_interruptible.get()).and_then(Watch::start);
                body(&Call { ctx, routine, arrays: RefCell::default() })
            }
        }
    })
}

impl Call<'_> {
    pub fn all(&self) -> &Comm {
        communicator(self.ctx.grid(), Span::All)
    }

    /// Returns the result of `translate` if it succeeds on every rank. Comparing the arguments between ranks is left to
    /// the library routine. Collective.
    pub fn agree<R>(&self, translate: impl FnOnce() -> Result<R>) -> Result<R> {
        self.all().agree(&Arguments::of(self.routine), translate())
    }

    pub fn input<'m, T: Scalar>(&self, name: &'static str, matrix: Matrix<'m>) -> Result<slate::Matrix<'m, T>> {
        self.input_on(self.ctx, name, matrix)
    }

    /// Wraps an input that lies on the grid of another context.
    pub fn input_on<'m, T: Scalar>(
        &self,
        ctx: &Context,
        name: &'static str,
        matrix: Matrix<'m>,
    ) -> Result<slate::Matrix<'m, T>> {
        self.wrap(ctx, name, matrix, false)
    }

    pub fn output<'m, T: Scalar>(&self, name: &'static str, matrix: Matrix<'m>) -> Result<slate::Matrix<'m, T>> {
        self.wrap(self.ctx, name, matrix, true)
    }

    pub fn optional_output<'m, T: Scalar>(
        &self,
        name: &'static str,
        matrix: Matrix<'m>,
    ) -> Result<Option<slate::Matrix<'m, T>>> {
        matrix.map(|matrix| self.output(name, Some(matrix))).transpose()
    }

    fn wrap<'m, T: Scalar>(
        &self,
        ctx: &Context,
        name: &'static str,
        matrix: Matrix<'m>,
        is_written: bool,
    ) -> Result<slate::Matrix<'m, T>> {
        let given = matrix.ok_or_else(|| invalid(format!("{name} is NULL")))?;
        let (Descriptor { data, element, memory, shape, blocks, sources, lld }, offsets) =
            given.in_whole_blocks(ctx.grid());
        if element != element_of::<T>() {
            return Err(invalid(format!(
                "{name} has the element type {element}, but all matrices must have the same one of the four"
            )));
        }
        let operand = Operand::whole(1, data.cast::<T>(), shape, blocks, sources, lld).starting_at(offsets);
        let wrapped = unsafe { operand.wrap(ctx.grid(), 0, given.shape, |_| 0) }
            .map_err(|reason| invalid(format!("{name} is {reason}")))?;
        let (rows, cols) = wrapped.layout().local_shape(ctx.grid())?;
        if rows * cols > 0 {
            if data.is_null() || !data.cast::<T>().is_aligned() {
                return Err(invalid(format!("the data of {name} is NULL, or not aligned")));
            }
            let mut arrays = self.arrays.borrow_mut();
            if let Some(other) = arrays
                .iter()
                .find(|other| (other.data, other.offsets) == (data, offsets) && (other.is_written || is_written))
            {
                return Err(invalid(format!("{} and {name} are the same array", other.name)));
            }
            arrays.push(Array { name, data, offsets, is_written });
        }
        match memory {
            HOST => Ok(wrapped),
            DEVICE => unsafe { into_device_resident(ctx, wrapped) }
                .map_err(|failure| error(failure.kind(), format!("{name}: {failure}"))),
            _ => Err(invalid(format!("the memory of {name} is neither SLATE_HOST nor SLATE_DEVICE"))),
        }
    }
}

/// Reads `len` elements from an array of the caller's.
pub fn given<E: Copy>(name: &str, array: *const E, len: usize) -> Result<Vec<E>> {
    Results::new(name, array.cast_mut(), len)?;
    Ok((0..len).map(|index| unsafe { array.add(index).read() }).collect())
}

/// Reads `len` scalars, and converts them to `T`.
pub fn factors<T: Scalar>(name: &str, array: Factors, len: usize) -> Result<Vec<T>> {
    given(name, array, len)?.into_iter().map(|value| factor(name, value)).collect()
}

pub fn widened<T: Scalar>(value: T) -> Factor {
    let (re, im) = value.parts();
    Factor { re, im }
}

/// Returns the place for a result.
pub fn place_of<R>(result: Option<&mut R>) -> Result<&mut R> {
    result.ok_or_else(|| invalid("the place for the result is NULL"))
}

pub fn path_of<'a>(name: FileName) -> Result<&'a Path> {
    Results::new("the file's name", name.cast_mut(), 1)?;
    Ok(Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(name) }.to_bytes())))
}

/// An output array that the caller has provided.
pub struct Results<E>(*mut E);

impl<E> Results<E> {
    pub fn new(name: &str, array: *mut E, len: usize) -> Result<Self> {
        if array.is_null() && len > 0 { Err(invalid(format!("{name} is NULL"))) } else { Ok(Self(array)) }
    }

    pub fn fill(&self, values: impl IntoIterator<Item = E>) {
        values.into_iter().enumerate().for_each(|(index, value)| unsafe { self.0.add(index).write(value) });
    }
}

/// Reads `n` pivot indices, which the caller counts from 1, and returns them counted from 0.
pub fn pivots(ipiv: Ints, n: usize) -> Result<Vec<usize>> {
    Results::new("ipiv", ipiv.cast_mut(), n)?;
    let row = |k: usize| usize::try_from(unsafe { ipiv.add(k).read() }).ok()?.checked_sub(1).filter(|&row| row < n);
    (0..n).map(|k| row(k).ok_or_else(|| invalid(format!("pivot {} is not between 1 and {n}", k + 1)))).collect()
}

pub fn spectrum(range: OptionalRange<'_>) -> Result<Spectrum> {
    let Some(&Range { kind, il, iu, vl, vu }) = range else { return Ok(Spectrum::All) };
    let indices = (il >= 1 && iu >= il - 1).then(|| Spectrum::Indices(il as usize - 1..iu as usize));
    let choices =
        [(b'A', &Some(Spectrum::All)), (b'I', &indices), (b'V', &Some(Spectrum::Values { above: vl, up_to: vu }))];
    option("the range's kind", kind, &choices)?
        .clone()
        .ok_or_else(|| invalid(format!("il = {il} and iu = {iu} are no indices from 1")))
}

/// Converts the scalar alpha or beta to `T`. Fails if `T` is real and the scalar has an imaginary part.
pub fn factor<T: Scalar>(name: &str, Factor { re, im }: Factor) -> Result<T> {
    if T::IS_COMPLEX || im == 0.0 {
        Ok(T::from_parts(re, im))
    } else {
        Err(invalid(format!("{name} is complex, but the matrices are real")))
    }
}
