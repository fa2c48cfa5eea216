//! p?gemr2d: copies a submatrix between two grids, which may have any of the ranks of a third grid.
//!
//! The library's transfers need both matrices on the same ranks, so this routine sends its own messages. Along each
//! dimension, the submatrix is cut into *runs* of indices that have one owner in A and one in B. A sender and a
//! receiver list the runs that they share in the same order, so a message holds nothing but elements.

use std::array::from_fn;
use std::ffi::c_int;
use std::ops::Range;

use slate::Scalar;
use slate_arguments::reason::Reason;
use slate_core::comm::Comm;
use slate_core::layout::{Axis, Span};
use slate_core::tuning::drop_in::REDISTRIBUTED_ELEMENTS;

use crate::arguments::{Arguments, Output};
use crate::blacs;
use crate::call::{Exit, Incoming, Outcome};
use crate::session::Position;
use crate::sizes::Class;
use crate::status::Status;

/// Serves Cp?gemr2d, which is the routine's name in C.
pub fn gemr2d_from_c<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    incoming.args.by_value = &[1, 2, 4, 5, 8, 9, 11];
    gemr2d::<T>(incoming)
}

pub fn gemr2d<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let args = &mut incoming.args;
    let [m, n] = ["M", "N"].map(|name| args.size(name));
    if m == 0 || n == 0 {
        return Err(Exit::Answered);
    }
    let [a, b] = [(); 2].map(|()| Side::<T>::read(args));
    let Output(context) = args.output();
    let has_original = incoming.has_original;
    let is_small = |min_size| has_original && Class::REDISTRIBUTION.is_small(&[m, n], min_size);
    // SAFETY: this argument is a context, and a program does not free a grid during a call on that grid.
    let mut call = incoming.open_on(Status::Absent, || unsafe { blacs::session_for_messages(context, is_small) })?;

    let all = call.session.all();
    let shape = [m, n].map(|len| len.max(0) as usize);
    let parts = [&a, &b].map(|side| side.own_part(shape));
    let [from, to] = parts.map(|part| Distribution::gather(all, part.ok().flatten()));
    let (from, to) = call.agree(|| {
        let [in_a, in_b] = parts;
        // The submatrices may overlap, and only ScaLAPACK defines the result for that.
        if in_a?.and(in_b?).is_some() && a.array == b.array && call.may_forward() {
            return Err(Reason::Unsupported("a copy within one array"));
        }
        Ok((from?, to?))
    })?;
    let parts = |of: &Distribution, other: &Distribution| of.parts_shared_with(other, all.rank(), shape);
    // SAFETY: the descriptors have been checked, so the runs lie within the arrays.
    unsafe { exchange(all, (&a, &parts(&from, &to)), (&b, &parts(&to, &from))) };
    call.report_no_routine();
    Ok(())
}

/// The arguments of one matrix. Only the descriptor's context means anything on a rank outside the matrix's grid.
struct Side<T> {
    array: *mut T,
    position: c_int,
    corner: [c_int; 2],
    descriptor: [c_int; 9],
}

/// How a submatrix's rows or columns are distributed.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Cycle {
    procs: usize,
    block: usize,
    source: usize,
    /// The index at which the submatrix starts.
    offset: usize,
}

/// What one rank knows of a matrix's distribution: its cycles, and the rank's process row and column.
type Knowledge = ([Cycle; 2], [usize; 2]);

impl<T> Side<T> {
    fn read(args: &mut Arguments<'_>) -> Self {
        let Output(array) = args.output();
        Self { array, position: args.position, corner: [args.value(), args.value()], descriptor: args.value() }
    }

    /// Checks the arguments for a submatrix of this `shape`. Returns `None` on a rank outside the matrix's grid.
    fn own_part(&self, shape: [usize; 2]) -> Result<Option<Knowledge>, Reason> {
        let [_, context, m, n, mb, nb, rsrc, csrc, _] = self.descriptor;
        let Some(Position { shape: (p, q), at }) = blacs::position_in(context) else { return Ok(None) };
        let cycle = |k: usize, procs: usize, [len, block, source]: [c_int; 3]| {
            let [len, block, source, offset] =
                [len, block, source, self.corner[k].saturating_sub(1)].map(|value| usize::try_from(value).ok());
            let cycle = Cycle { procs, block: block?, source: source?, offset: offset? };
            (cycle.block > 0 && cycle.source < procs && cycle.offset + shape[k] <= len?).then_some(cycle)
        };
        let invalid = Reason::invalid("a descriptor, or a submatrix outside its matrix", self.position + 3);
        let (rows, cols) = cycle(0, p, [m, mb, rsrc]).zip(cycle(1, q, [n, nb, csrc])).ok_or(invalid)?;
        let own_rows = rows.axis(at.0, shape[0]).local(rows.indices(shape[0]));
        let own_cols = cols.axis(at.1, shape[1]).local(cols.indices(shape[1]));
        if !own_rows.is_empty() && !own_cols.is_empty() && own_rows.end > self.lld() {
            return Err(Reason::invalid("LLD", self.position + 3));
        }
        Ok(Some(([rows, cols], at.into())))
    }

    fn lld(&self) -> usize {
        self.descriptor[8].max(0) as usize
    }
}

impl Cycle {
    /// Returns the whole matrix's indices that a submatrix of length `len` has.
    fn indices(self, len: usize) -> Range<usize> {
        self.offset..self.offset + len
    }

    /// Returns the whole matrix's axis for the owner `me`, up to the end of a submatrix of length `len`.
    fn axis(self, me: usize, len: usize) -> Axis {
        let Self { procs, block, source, offset } = self;
        Axis { len: offset + len, first: block, block, source, span: Span::All, procs, me }
    }

    /// Returns the local runs that the owner `me` shares with each owner in `other`, among `len` indices.
    fn runs(self, me: usize, other: Self, len: usize) -> Vec<Vec<Range<usize>>> {
        let whole = self.axis(me, len);
        let [here, there] = [self, other].map(|cycle| cycle.axis(0, len).sub(cycle.indices(len)));
        let mut runs = vec![Vec::<Range<usize>>::new(); other.procs];
        let mut i = 0;
        while i < len {
            let count = here.run(i).min(there.run(i));
            if here.owner(i) == me {
                let start = whole.before(self.offset + i, me);
                let shared = &mut runs[there.owner(i)];
                match shared.last_mut() {
                    Some(last) if last.end == start => last.end += count,
                    _ => shared.push(start..start + count),
                }
            }
            i += count;
        }
        runs
    }
}

/// A matrix's distribution over the ranks of the call.
struct Distribution {
    cycles: [Cycle; 2],
    /// Each rank's process row and column, if it is in the matrix's grid.
    places: Vec<Option<[usize; 2]>>,
}

/// The local rows and columns that this rank shares with each rank of the other grid.
struct Parts {
    /// For the rows and for the columns, the runs that are shared with each of the other grid's owners.
    runs: [Vec<Vec<Range<usize>>>; 2],
    /// Each rank's place in the other grid. All are `None` if this rank has no part of the matrix.
    places: Vec<Option<[usize; 2]>>,
}

impl Distribution {
    /// Puts together what the ranks know. Fails on all ranks unless they describe one whole grid. Collective.
    fn gather(all: &Comm, own: Option<Knowledge>) -> Result<Self, Reason> {
        let words = own.map_or([[0; 5]; 2], |(cycles, at)| {
            from_fn(|k| [cycles[k].procs, cycles[k].block, cycles[k].source, cycles[k].offset, at[k]])
        });
        let words = all.collect(words.as_flattened());
        let knowledge = Vec::from_iter(words.as_chunks::<5>().0.as_chunks::<2>().0.iter().map(|pair| {
            let cycles = pair.map(|[procs, block, source, offset, _]| Cycle { procs, block, source, offset });
            (cycles[0].procs > 0).then_some((cycles, pair.map(|words| words[4])))
        }));
        let places = Vec::from_iter(knowledge.iter().map(|known| known.map(|(_, at)| at)));
        let mut members = Vec::from_iter(knowledge.into_iter().flatten());
        members.sort_by_key(|&(_, at)| at);
        let is_whole = |cycles @ [rows, cols]: &[Cycle; 2]| {
            let expected = (0..rows.procs).flat_map(|row| (0..cols.procs).map(move |col| (*cycles, [row, col])));
            members.iter().copied().eq(expected)
        };
        let cycles = members.first().map(|&(cycles, _)| cycles).filter(is_whole);
        Ok(Self { cycles: cycles.ok_or(Reason::Unsupported("the ranks do not describe one matrix"))?, places })
    }

    fn parts_shared_with(&self, other: &Self, rank: usize, shape: [usize; 2]) -> Parts {
        let at = self.places[rank];
        Parts {
            runs: from_fn(|k| at.map_or_else(Vec::new, |at| self.cycles[k].runs(at[k], other.cycles[k], shape[k]))),
            places: other.places.iter().map(|place| at.and(*place)).collect(),
        }
    }
}

impl Parts {
    /// Returns the runs of rows that are shared with `peer`, and the columns of each message.
    fn messages(&self, peer: usize) -> (&[Range<usize>], Vec<Vec<usize>>) {
        let Some([row, col]) = self.places[peer].filter(|&[row, _]| !self.runs[0][row].is_empty()) else {
            return (&[], Vec::new());
        };
        let rows = &self.runs[0][row];
        let cols = Vec::from_iter(self.runs[1][col].iter().cloned().flatten());
        let width = REDISTRIBUTED_ELEMENTS.div_ceil(rows.iter().map(Range::len).sum());
        (rows, cols.chunks(width).map(<[usize]>::to_vec).collect())
    }
}

/// Sends this rank's parts of A, and receives its parts of B. In step s, each rank sends to the rank that is s places
/// after it. Collective.
///
/// # Safety
/// The runs lie within the arrays, and nothing else uses those.
unsafe fn exchange<T: Scalar>(all: &Comm, (a, sent): (&Side<T>, &Parts), (b, received): (&Side<T>, &Parts)) {
    let pieces = |side: &Side<T>, rows: &[Range<usize>], cols: Option<&Vec<usize>>, visit: &mut dyn FnMut(*mut [T])| {
        for &j in cols.into_iter().flatten() {
            for run in rows {
                visit(std::ptr::slice_from_raw_parts_mut(
                    side.array.wrapping_add(run.start + j * side.lld()),
                    run.len(),
                ));
            }
        }
    };
    let [mut outbox, mut inbox] = [Vec::new(), Vec::new()];
    for step in 0..all.size() {
        let [to, from] = [step, all.size() - step].map(|distance| (all.rank() + distance) % all.size());
        let (rows_of_a, sends) = sent.messages(to);
        let (rows_of_b, receives) = received.messages(from);
        for index in 0..sends.len().max(receives.len()) {
            outbox.clear();
            // SAFETY: the caller guarantees the piece.
            pieces(a, rows_of_a, sends.get(index), &mut |piece| outbox.extend_from_slice(unsafe { &*piece }));
            if step > 0 {
                let height: usize = rows_of_b.iter().map(Range::len).sum();
                inbox.resize(height * receives.get(index).map_or(0, Vec::len), T::zero());
                let receive = receives.get(index).map(|_| (from, &mut inbox[..]));
                all.send_and_receive(sends.get(index).map(|_| (to, &outbox[..])), receive);
            }
            let mut arrived = if step > 0 { &inbox[..] } else { &outbox[..] };
            pieces(b, rows_of_b, receives.get(index), &mut |piece| {
                // SAFETY: the caller guarantees the piece.
                unsafe { &mut *piece }.copy_from_slice(arrived.split_off(..piece.len()).expect("the runs match"));
            });
        }
    }
}
