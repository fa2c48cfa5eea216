//! Reads the arguments of an ELPA routine, and wraps its arrays.

use std::ffi::c_int;

use slate::{Layout, Matrix, Scalar};
use slate_arguments::descriptor::Operand;
use slate_arguments::reason::Reason;
use slate_arguments::shared::Shared;
use slate_core::matrix::{into_device_resident, wrap};

use super::object::{Object, ReadSetting};
use crate::arguments::{Arguments, Output, Word};
use crate::call::{Call, Incoming, Outcome};
use crate::sizes::Class;
use crate::status::Status;

/// The language that the calling program is written in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    C,
    /// Fortran, with the calling convention of gfortran and flang.
    Fortran,
}

impl Language {
    /// Returns the address of the ELPA object or autotuning state that `argument` refers to.
    ///
    /// # Safety
    /// `argument` must be an object or autotuning state, exactly as it was passed to an ELPA routine.
    pub unsafe fn data_of(self, argument: Word) -> Word {
        match self {
            Self::C => argument,
            // SAFETY: both compilers pass a polymorphic argument as a struct that begins with the address of the data.
            Self::Fortran => unsafe { argument.cast::<Word>().read() },
        }
    }
}

/// Where a routine's arrays lie, including the one for the eigenvalues.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    Host,
    Device,
    /// Each array is on the rank's GPU if the GPU knows its address, and otherwise on the host.
    Either,
}

/// How a routine has been called.
#[derive(Clone, Copy)]
pub struct Caller {
    pub language: Language,
    pub memory: Memory,
    pub setting: ReadSetting,
}

/// A call's object, with the settings that describe its matrices.
pub(super) struct Request {
    caller: Caller,
    object: Object,
    pub n: c_int,
    pub nev: c_int,
    block: c_int,
    /// The numbers of rows and columns of a local array.
    pub local: [c_int; 2],
}

/// A matrix argument.
#[derive(Clone, Copy)]
pub(super) struct Array<T> {
    operand: Operand<T>,
    /// The numbers of rows and columns of the local array.
    local: [c_int; 2],
}

/// The array that receives the eigenvalues on every rank.
pub(super) enum Values<'m, R: Scalar> {
    OnHost(Output<R>),
    /// A matrix of which each rank's part is its whole array.
    OnDevice(Box<Matrix<'m, R>>),
}

impl Request {
    /// Reads the first argument.
    pub fn read(args: &mut Arguments<'_>, caller: Caller) -> Self {
        // SAFETY: the first argument of each routine is the ELPA object, which is live during the call.
        let object = unsafe { Object::new(caller.language.data_of(args.output().0), caller.setting) };
        let [n, nev, block, rows, cols] =
            [c"na", c"nev", c"nblk", c"local_nrows", c"local_ncols"].map(|name| object.get(name));
        args.require((0..=n).contains(&nev), "nev");
        args.shared.extend([("N", n), ("nev", nev)].map(|(name, value)| Shared { position: 1, name, value }));
        Self { caller, object, n, nev, block, local: [rows, cols] }
    }

    /// Reads an integer, a logical value or a letter, which C passes by value.
    pub fn scalar<V: Copy>(&self, args: &mut Arguments<'_>, of_word: fn(usize) -> V) -> V {
        match self.caller.language {
            Language::C => of_word(args.output::<u8>().0.addr()),
            Language::Fortran => args.value(),
        }
    }

    pub fn integer(&self, args: &mut Arguments<'_>) -> c_int {
        self.scalar(args, |word| word as c_int)
    }

    /// Reads the address of an array. Fortran passes a device pointer as a `c_ptr` variable.
    pub fn address<T>(&self, args: &mut Arguments<'_>) -> Output<T> {
        match (self.caller.language, self.caller.memory) {
            (Language::Fortran, Memory::Device) => Output(args.value()),
            _ => args.output(),
        }
    }

    /// Reads a square matrix, whose local array has the shape that is set in the object.
    pub fn matrix<T: Scalar>(&self, args: &mut Arguments<'_>) -> Array<T> {
        let address = self.address(args);
        self.matrix_at(args, address, self.n, self.local)
    }

    /// Describes a matrix with `cols` columns, whose local array has the shape `local`.
    pub fn matrix_at<T: Scalar>(
        &self,
        args: &mut Arguments<'_>,
        Output(array): Output<T>,
        cols: c_int,
        local: [c_int; 2],
    ) -> Array<T> {
        let operand = Operand::whole(args.position, array, [self.n, cols], [self.block; 2], [0; 2], local[0].max(1));
        Array { operand: args.note(operand), local }
    }

    /// Reads `error`, which is the last argument, and finds the session of the object's grid. Collective.
    pub fn open<'a, 'b>(&self, incoming: &'a mut Incoming<'b>) -> Outcome<Call<'a, 'b>> {
        let error = incoming.args.output::<c_int>();
        let status = if error.0.is_null() { Status::Absent } else { Status::Error(error) };
        // SAFETY: a program does not free a communicator during a call on that communicator.
        incoming.open_on(status, || unsafe { self.object.session() })
    }

    /// Runs [`Call::unless_small`], but leaves a call on the GPU if its arrays may be there.
    pub fn unless_small<T: Scalar>(&self, call: &mut Call<'_, '_>, sizes: &[c_int], class: Class) -> Outcome {
        match self.caller.memory {
            Memory::Host => call.unless_small::<T>(sizes, class),
            Memory::Device | Memory::Either => call.unless_small_on_target(sizes, class),
        }
    }

    /// Wraps the first `cols` columns of a matrix. Fails if its arguments are invalid on this rank, or if the object
    /// asks for a feature that we lack.
    pub fn wrap<'m, T: Scalar>(
        &self,
        call: &Call<'_, '_>,
        array: Array<T>,
        cols: c_int,
    ) -> Result<Matrix<'m, T>, Reason> {
        self.object.require_plain()?;
        let Array { operand, local } = array;
        let is_fortran_array = self.caller.language == Language::Fortran && self.caller.memory == Memory::Host;
        // SAFETY: a plain array has the shape `local`.
        if is_fortran_array && unsafe { is_descriptor(operand.array, i64::from(local[0]) * i64::from(local[1])) } {
            return Err(Reason::Unsupported("array descriptors"));
        }
        let on_host = call.wrap(&operand, [self.n, cols])?;
        let (own_rows, own_cols) = on_host.local_indices();
        if !own_rows.is_empty() && own_cols.len() > local[1].max(0) as usize {
            return Err(Reason::invalid("the number of local columns", operand.position));
        }
        self.on_device(call, on_host)?.map_or_else(|| call.wrap(&operand, [self.n, cols]), Ok)
    }

    pub fn wrap_values<'m, R: Scalar>(&self, call: &Call<'_, '_>, ev: Output<R>) -> Result<Values<'m, R>, Reason> {
        let grid = call.ctx.grid();
        let (p, q) = grid.shape();
        let n = self.n as usize;
        let layout = Layout::new(n * p, q).blocks(n.max(1), 1);
        // SAFETY: every rank's array has n elements, and belongs to this call.
        let stacked = unsafe { wrap(grid, layout, 0..n * p, 0..q, ev.0, n.max(1)) };
        let on_device = self.on_device(call, stacked.map_err(|_| Reason::invalid("na", 1))?)?;
        Ok(on_device.map_or(Values::OnHost(ev), |matrix| Values::OnDevice(Box::new(matrix))))
    }

    /// Returns a newly wrapped matrix as one on the GPU, or `None` if its array is on the host.
    fn on_device<'m, T: Scalar>(
        &self,
        call: &Call<'_, '_>,
        wrapped: Matrix<'m, T>,
    ) -> Result<Option<Matrix<'m, T>>, Reason> {
        if self.caller.memory == Memory::Host {
            return Ok(None);
        }
        // SAFETY: the array belongs to this call until it returns.
        match (unsafe { into_device_resident(call.ctx, wrapped) }, self.caller.memory) {
            (Err(_), Memory::Device) => Err(Reason::Unsupported("a device pointer that is not on this rank's GPU")),
            (on_device, _) => Ok(on_device.ok()),
        }
    }
}

impl<R: Scalar> Values<'_, R> {
    pub fn fill(self, values: Vec<R>) {
        match self {
            Self::OnHost(output) => output.fill(values),
            Self::OnDevice(mut matrix) => matrix.view_mut().fill_with(|i, _| values[i % values.len()]),
        }
    }
}

/// Returns the `result` of a library routine as [`Call::conclude`] does. If it has stopped at a pivot, fails the call
/// with the message that `complaint` gives for the pivot's index.
pub(super) fn conclude<R>(call: &Call<'_, '_>, result: slate::Result<R>, complaint: fn(c_int) -> String) -> Outcome<R> {
    call.conclude(result)?.map_err(|index| call.refuse(1, &complaint(index)))
}

/// Returns whether `array` points to a Fortran descriptor of a matrix, and not to the elements. Read as elements, the
/// words that are compared would be denormal numbers.
///
/// # Safety
/// `array` must point to such a descriptor, or to an array of `elements` elements.
unsafe fn is_descriptor<T: Scalar>(array: *const T, elements: i64) -> bool {
    if elements < (size_of::<[usize; 4]>() / size_of::<T>()) as i64 {
        return false;
    }
    // SAFETY: a descriptor has at least four words, and so does an array of that many elements.
    let words = unsafe { array.cast::<[usize; 4]>().read_unaligned() };
    // gfortran's third word is the size of an element, and its fourth holds the rank and the type. flang has the size
    // in its second word, and a version and the rank in its third.
    let rank_and_type = (2 << 32) | (if T::IS_COMPLEX { 4 } else { 3 } << 40);
    words[2..] == [size_of::<T>(), rank_and_type] || (words[1] == size_of::<T>() && (words[2] >> 32) as u8 == 2)
}
