//! Describes a [submatrix](SUBMATRIX) in the fields of an ordinary `slate_matrix`, whose size is part of the ABI.

use slate::Grid;
use slate_core::comm::place;
use slate_core::layout::{Axis, Span};

use crate::types::*;

fn owners(grid: &Grid) -> [Int; 2] {
    <[usize; 2]>::from(grid.shape()).map(|count| count as Int)
}

impl Descriptor {
    /// Returns the plain matrix that starts at the corner of the first block, and this matrix's offsets in it.
    pub fn in_whole_blocks(self, grid: &Grid) -> (Self, [Int; 2]) {
        if self.memory & !DEVICE != SUBMATRIX {
            return (self, [0; 2]);
        }
        let owners = owners(grid);
        let offsets = [0, 1].map(|k| self.sources[k] / owners[k]);
        let shape = [0, 1].map(|k| self.shape[k].saturating_add(offsets[k]));
        let sources = [0, 1].map(|k| self.sources[k] % owners[k]);
        (Self { memory: self.memory & DEVICE, shape, sources, ..self }, offsets)
    }

    /// Returns the submatrix of this `shape` whose first row and column are `corner`, counted from 0. Returns `None` if
    /// it does not lie within a valid matrix.
    pub fn part(self, grid: &Grid, corner: [Int; 2], shape: [Int; 2]) -> Option<Self> {
        let (whole, offsets) = self.in_whole_blocks(grid);
        let owners = owners(grid);
        let along = |k: usize, span: Span| {
            let (block, source) = (whole.blocks[k], whole.sources[k]);
            let is_inside = corner[k] >= 0 && shape[k] >= 0 && corner[k].checked_add(shape[k])? <= self.shape[k];
            (is_inside && block > 0 && offsets[k] >= 0 && (0..owners[k]).contains(&source)).then_some(())?;
            let start = offsets[k].checked_add(corner[k])?;
            let skipped = place(grid).cyclic(span, (start - start % block) as usize, block as usize);
            let owner = (start / block % owners[k] + source) % owners[k];
            let code = (start % block).checked_mul(owners[k])?.checked_add(owner)?;
            Some((Axis { source: source as usize, ..skipped }.local_len(), code))
        };
        let [(rows, row_code), (cols, col_code)] = [along(0, Span::Rows)?, along(1, Span::Cols)?];
        let size = [4, 8, 8, 16].get(usize::try_from(self.element.checked_sub(SINGLE)?).ok()?)?;
        let skipped = rows + cols * usize::try_from(self.lld).ok()?;
        // A null array stays null, so that routines still refuse it.
        let data =
            if self.data.is_null() { self.data } else { self.data.wrapping_byte_add(skipped.checked_mul(*size)?) };
        Some(Self { data, memory: whole.memory | SUBMATRIX, shape, sources: [row_code, col_code], ..self })
    }
}
