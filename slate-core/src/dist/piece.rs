//! The layout of a transfer's pieces in its send and receive buffers (the mailboxes).

use std::ops::Range;

use crate::layout::{Mask, Place, Runs, Side, panels};
use crate::tuning::messages::{MIN_STRIP_COLUMNS, TRIANGLE_STRIPS};

/// A packed rectangle in a send or receive buffer, and the rank that it is sent to or received from.
pub(super) struct Piece {
    pub peer: Place,
    pub rows: Runs,
    pub cols: Runs,
    pub offset: usize,
}

impl Piece {
    pub fn len(&self) -> usize {
        self.rows.len() * self.cols.len()
    }

    pub fn end(&self) -> usize {
        self.offset + self.len()
    }
}

/// The local elements that a transfer must move, and which side of the index maps refers to the local storage.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    pub mask: Mask,
    pub side: Side,
}

/// Lays out the pieces for all peers consecutively in a buffer. `maps` gives each peer with its index maps for rows and
/// columns. The sender and the receiver of a message split it into the same pieces.
pub(super) fn pieces<'a>(
    maps: impl Iterator<Item = (Place, &'a Runs, &'a Runs)>,
    wanted: Option<Wanted>,
) -> Vec<Piece> {
    let mut all = Vec::new();
    for (peer, rows, cols) in maps.filter(|(_, rows, cols)| !rows.is_empty() && !cols.is_empty()) {
        let whole = || vec![[rows.clone(), cols.clone()]];
        for [rows, cols] in wanted.map_or_else(whole, |wanted| strips(rows, cols, wanted)) {
            all.push(Piece { peer, rows, cols, offset: all.last().map_or(0, Piece::end) });
        }
    }
    all
}

/// Splits one peer's rectangle into column strips, and trims each strip to the rows in which it has wanted elements.
fn strips(rows: &Runs, cols: &Runs, Wanted { mask, side }: Wanted) -> Vec<[Runs; 2]> {
    let kept_rows = |strip: Range<usize>| {
        let kept = mask.rows_of_any(cols.part(strip, side).extent(side));
        rows.count_before(kept.start, side)..rows.count_before(kept.end, side)
    };
    let width = cols.len().div_ceil(TRIANGLE_STRIPS).max(MIN_STRIP_COLUMNS);
    let all = panels(0..cols.len(), width).map(|strip| (kept_rows(strip.clone()), strip));
    all.filter(|(kept, _)| !kept.is_empty())
        .map(|(kept, strip)| [rows.part(kept, side), cols.part(strip, side)])
        .collect()
}

/// Returns each peer with the range of the buffer that its pieces occupy.
pub(super) fn messages(pieces: &[Piece]) -> impl Iterator<Item = (Place, Range<usize>)> + Clone {
    pieces.chunk_by(|x, y| x.peer == y.peer).map(|own| (own[0].peer, own[0].offset..own[own.len() - 1].end()))
}
