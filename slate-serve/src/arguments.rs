//! Reads a call's arguments in order. The reader records the values that must be equal on all ranks, and the first
//! invalid argument.
//!
//! The `unsafe` blocks here rely on two facts: each routine reads exactly the arguments that ScaLAPACK documents for
//! it, and the caller has passed those arguments.

use std::ffi::{c_int, c_void};

use slate::{Diag, Norm, Pencil, Scalar, Side, Trans, Uplo};
use slate_arguments::descriptor::Operand;
use slate_arguments::letters;
use slate_arguments::reason::Fault;
use slate_arguments::shared::Shared;

/// One argument as Fortran passes it: a pointer, or the hidden length of a string.
pub type Word = *mut c_void;

/// The raw arguments of a call. The array is long enough for the routine with the most arguments, including the hidden
/// lengths of its strings.
pub type Words = [Word; 39];

/// A cursor over a call's arguments.
pub struct Arguments<'a> {
    words: &'a Words,
    /// The number of arguments read so far, which is also the position of the last one, counted from 1.
    pub position: c_int,
    /// The values that must be equal on all ranks.
    pub shared: Vec<Shared>,
    /// The type, M and N of each descriptor. The ranks compare these only in routines with INFO, where they decide
    /// whether the call can be forwarded.
    pub extents: Vec<Shared>,
    /// The first invalid argument.
    pub invalid: Option<Fault>,
    pub first_matrix: Option<FirstMatrix>,
    /// Whether the call is a workspace query.
    pub is_query: bool,
    /// The positions of the integers that are passed by value, as C does, and not by their addresses.
    pub by_value: &'static [c_int],
}

/// The properties of a call's first matrix argument that apply to the whole call.
#[derive(Clone, Copy)]
pub struct FirstMatrix {
    /// The BLACS context of the grid on which the call runs.
    pub context: c_int,
    /// The block size that is printed in the verbose output.
    pub nb: c_int,
    /// The position of the array in the argument list.
    pub position: c_int,
    /// The number by which INFO refers to the descriptor's CTXT entry.
    pub context_position: c_int,
    /// Whether the descriptor holds 64-bit integers.
    pub has_wide_integers: bool,
}

/// An output argument.
#[derive(Clone, Copy)]
pub struct Output<T>(pub *mut T);

impl<T> Output<T> {
    pub fn set(self, value: T) {
        self.fill([value]);
    }

    /// Writes `values` to the start of the array. ScaLAPACK must document the array to be at least that long.
    pub fn fill(self, values: impl IntoIterator<Item = T>) {
        // SAFETY: the caller has passed an array of the documented length, and `values` is no longer than that.
        values.into_iter().enumerate().for_each(|(index, value)| unsafe { self.0.add(index).write(value) });
    }
}

/// Returns the shape of X, given that op(X) has `rows` rows and `cols` columns.
pub fn stored_shape(trans: Trans, [rows, cols]: [c_int; 2]) -> [c_int; 2] {
    if trans == Trans::No { [rows, cols] } else { [cols, rows] }
}

impl<'a> Arguments<'a> {
    /// # Safety
    /// `words` must satisfy ScaLAPACK's documented requirements for the routine that will read them.
    pub unsafe fn new(words: &'a Words) -> Self {
        let shared = Vec::with_capacity(48);
        let extents = Vec::new();
        Self { words, position: 0, shared, extents, invalid: None, first_matrix: None, is_query: false, by_value: &[] }
    }

    pub fn output<T>(&mut self) -> Output<T> {
        self.position += 1;
        let word = &self.words[self.position as usize - 1];
        // An integer is at the start of its word, since all our targets are little-endian.
        Output(if self.by_value.contains(&self.position) {
            std::ptr::from_ref(word).cast_mut().cast()
        } else {
            word.cast()
        })
    }

    /// Skips `count` unused arguments.
    pub fn skip(&mut self, count: c_int) {
        self.position += count;
    }

    /// Reads a scalar that is not compared between ranks.
    pub fn value<T: Copy>(&mut self) -> T {
        // SAFETY: ScaLAPACK documents this argument as a `T`, so the caller has passed a pointer to one.
        unsafe { self.output::<T>().0.read() }
    }

    /// Marks the argument just read as invalid, unless `holds` is true or an invalid argument is already recorded.
    pub fn require(&mut self, holds: bool, what: &'static str) {
        self.require_at(self.position, holds, what);
    }

    pub fn require_at(&mut self, position: c_int, holds: bool, what: &'static str) {
        self.invalid = self.invalid.or((!holds).then_some(Fault { what, position }));
    }

    /// Returns the position of the first shared argument called `name`, or 0 if there is none.
    pub fn position_of(&self, name: &str) -> c_int {
        self.shared.iter().find(|argument| argument.name == name).map_or(0, |argument| argument.position)
    }

    /// Reads an integer that must be equal on all ranks.
    pub fn integer(&mut self, name: &'static str) -> c_int {
        let value = self.value();
        self.shared.push(Shared { position: self.position, name, value });
        value
    }

    pub fn size(&mut self, name: &'static str) -> c_int {
        let size = self.integer(name);
        self.require(size >= 0, "a negative size");
        size
    }

    /// Reads an option letter, in upper or lower case. For an invalid letter, records the error and returns the first
    /// of `choices`.
    pub fn option<C: Copy>(&mut self, name: &'static str, choices: &[(u8, C)]) -> C {
        let letter = self.value::<u8>().to_ascii_uppercase();
        let chosen = letters::choose(letter, choices);
        self.shared.push(Shared { position: self.position, name, value: letter.into() });
        self.require(chosen.is_some(), name);
        chosen.unwrap_or(choices[0].1)
    }

    pub fn uplo(&mut self) -> Uplo {
        self.option("UPLO", letters::UPLO)
    }

    pub fn diag(&mut self) -> Diag {
        self.option("DIAG", letters::DIAG)
    }

    pub fn side(&mut self) -> Side {
        self.option("SIDE", letters::SIDE)
    }

    pub fn trans(&mut self, name: &'static str) -> Trans {
        self.option(name, letters::TRANS)
    }

    /// Reads IBTYPE, the form of a generalized eigenproblem.
    pub fn pencil(&mut self) -> Pencil {
        let pencil = letters::pencil(self.integer("IBTYPE"));
        self.require(pencil.is_some(), "IBTYPE");
        pencil.unwrap_or(Pencil::AxLambdaBx)
    }

    /// Reads an option such as JOBZ, and returns whether vectors are wanted.
    pub fn job(&mut self, name: &'static str) -> bool {
        self.option(name, &[(b'N', false), (b'V', true)])
    }

    pub fn norm(&mut self) -> Norm {
        use Norm::{Frobenius, Infinity, Max, One};
        self.option(
            "NORM",
            &[(b'M', Max), (b'1', One), (b'O', One), (b'I', Infinity), (b'F', Frobenius), (b'E', Frobenius)],
        )
    }

    /// Reads the four arguments of a matrix: A, IA, JA and DESCA.
    pub fn matrix<T: Scalar>(&mut self) -> Operand<T> {
        let Output(array) = self.output::<T>();
        let position = self.position;
        let ia = self.value();
        let ja = self.value();
        let Output(descriptor) = self.output::<c_int>();
        // SAFETY: the caller has passed a complete descriptor, as ScaLAPACK requires.
        self.note(unsafe { Operand::read(position, array, ia, ja, descriptor) })
    }

    /// Records the values of `operand` that the ranks must compare, and remembers it if it is the call's first matrix.
    pub fn note<T: Scalar>(&mut self, operand: Operand<T>) -> Operand<T> {
        self.shared.extend(operand.shared());
        self.extents.extend(operand.shared_extent());
        self.first_matrix.get_or_insert(FirstMatrix {
            context: operand.context,
            nb: operand.cols.block,
            position: operand.position,
            context_position: operand.context_position(),
            has_wide_integers: operand.has_wide_integers,
        });
        operand
    }

    /// Reads a [matrix](Self::matrix) if it is `wanted`. Otherwise skips its four arguments without dereferencing them.
    pub fn matrix_if<T: Scalar>(&mut self, wanted: bool) -> Option<Operand<T>> {
        if !wanted {
            self.skip(4);
        }
        wanted.then(|| self.matrix())
    }
}
