//! The pieces of a transfer, as they lie in a mailbox.

use std::ops::Range;

use crate::layout::{Mask, Place, Runs, Side, panels};

/// The part of a triangle that goes from one rank to another is cut into up to this many strips, each without its rows of no use.
const STRIPS: usize = 4;

/// A strip has at least this many columns.
const NARROWEST: usize = 8;

/// A rectangle in a mailbox, and the rank that it is for or from.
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

/// The elements of a rank's storage that are wanted, and the side of the index maps that this storage is on.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    pub mask: Mask,
    pub side: Side,
}

/// Lays what the `maps` of rows and columns give each peer one after the other. Both ends of a message cut it alike.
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

fn strips(rows: &Runs, cols: &Runs, Wanted { mask, side }: Wanted) -> Vec<[Runs; 2]> {
    let kept_rows = |strip: Range<usize>| {
        let kept = mask.rows_of_any(cols.part(strip, side).extent(side));
        rows.count_before(kept.start, side)..rows.count_before(kept.end, side)
    };
    let width = cols.len().div_ceil(STRIPS).max(NARROWEST);
    let all = panels(0..cols.len(), width).map(|strip| (kept_rows(strip.clone()), strip));
    all.filter(|(kept, _)| !kept.is_empty())
        .map(|(kept, strip)| [rows.part(kept, side), cols.part(strip, side)])
        .collect()
}

/// The stretch of the mailbox that each peer's pieces take.
pub(super) fn messages(pieces: &[Piece]) -> impl Iterator<Item = (Place, Range<usize>)> + Clone {
    pieces.chunk_by(|x, y| x.peer == y.peer).map(|own| (own[0].peer, own[0].offset..own[own.len() - 1].end()))
}
