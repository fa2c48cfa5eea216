//! A rank's host array, its copy on a device (the *mirror*), and the record of where each tile is up to date.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use super::buffered_copy;
use crate::comm::Grid;
use crate::context::Staged;
use crate::device::{Access, Allocation, Device, Memory};
use crate::dist::Dist;
use crate::error::Result;
use crate::layout::{Axis, Band, Block, HostBlock, intersect};
use crate::scalar::Scalar;

/// Where a tile's current values are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Residency {
    /// On the host only.
    Host,
    /// On the device only. The values are copied back when the host needs them.
    Device,
    /// On both the host and the device.
    Both,
}

/// The elements of a submatrix that lie in a band. `origin` is in the matrix's global indices, and `band` is relative
/// to `origin`.
#[derive(Clone, Copy)]
pub(super) struct Region {
    pub origin: (usize, usize),
    pub shape: (usize, usize),
    pub band: Band,
}

impl Region {
    pub fn ranges(&self) -> (Range<usize>, Range<usize>) {
        (self.origin.0..self.origin.0 + self.shape.0, self.origin.1..self.origin.1 + self.shape.1)
    }

    /// Returns whether the region contains any element of a tile, and whether it contains the whole tile.
    fn overlap(&self, tile_rows: &Range<usize>, tile_cols: &Range<usize>) -> (bool, bool) {
        let (rows, cols) = self.ranges();
        let rows = intersect(&rows, tile_rows);
        let cols = intersect(&cols, tile_cols);
        let diagonal = |i: usize, j: usize| (i as i64 - self.origin.0 as i64) - (j as i64 - self.origin.1 as i64);
        let least = diagonal(rows.start + 1, cols.end);
        let most = diagonal(rows.end, cols.start + 1);
        let any = !rows.is_empty() && !cols.is_empty() && most >= self.band.lowest && least <= self.band.highest;
        (any, rows == *tile_rows && cols == *tile_cols && least >= self.band.lowest && most <= self.band.highest)
    }
}

/// The device's copy of a rank's array, and the state of each local tile.
struct Mirror<T> {
    /// The device memory. A running routine shares ownership of it, in case its progress callback calls another routine
    /// that evicts the matrix.
    memory: Rc<Allocation>,
    local: Block<T>,
    /// The global rows of each local row of tiles.
    tile_rows: Vec<Range<usize>>,
    /// The global columns of each local column of tiles.
    tile_cols: Vec<Range<usize>>,
    /// Where each local tile is up to date, in column-major order.
    states: Vec<Residency>,
}

pub(super) struct Storage<T: Scalar> {
    pub grid: Grid,
    pub host: Dist<T>,
    /// The allocation of the host array, or `None` if that array is borrowed.
    memory: Option<Allocation>,
    /// The program's own array on a device, if the matrix borrows one. It serves as the mirror on that device.
    device_array: Option<(Rc<dyn Device>, Block<T>)>,
    mirror: RefCell<Option<Mirror<T>>>,
}

impl<T: Scalar> Storage<T> {
    pub fn new(grid: &Grid, host: Dist<T>, memory: Option<Allocation>) -> Self {
        Self { grid: grid.clone(), host, memory, device_array: None, mirror: RefCell::default() }
    }

    /// Makes the borrowed array `local` on `device` the mirror, and marks it as holding the current elements.
    pub fn with_device_array(mut self, device: &Rc<dyn Device>, local: Block<T>) -> Self {
        self.device_array = Some((device.clone(), local));
        self.mirror_in(Allocation::none(device.clone()), local, Residency::Device);
        self
    }

    /// Brings a borrowed array up to date, whether it is on the host or on a device.
    pub fn write_back(&self) {
        if let Some((device, _)) = &self.device_array {
            self.on(device).expect("a borrowed mirror takes no memory");
            self.acquire(Residency::Device, self.everything(), Access::Read);
            device.wait();
        } else if self.memory.is_none() {
            self.evict();
        }
    }

    pub fn everything(&self) -> Region {
        Region { origin: (0, 0), shape: (self.host.rows.len, self.host.cols.len), band: Band::ALL }
    }

    /// Returns the matrix's location in `device`'s memory, and allocates a mirror there if there is none. No tile is
    /// copied to the device yet.
    pub fn on(&self, device: &Rc<dyn Device>) -> Result<Dist<T>> {
        if device.is_host() {
            return Ok(self.host);
        }
        if let Some(mirror) = self.mirror.borrow().as_ref().filter(|mirror| Rc::ptr_eq(mirror.memory.device(), device))
        {
            return Ok(Dist { local: mirror.local, ..self.host });
        }
        self.evict();
        if let Some(&(_, local)) = self.device_array.as_ref().filter(|(owner, _)| Rc::ptr_eq(owner, device)) {
            return Ok(self.mirror_in(Allocation::none(device.clone()), local, Residency::Host));
        }

        let rows = self.host.local.rows();
        let cols = self.host.local.cols();
        let memory = Allocation::new(device.clone(), Memory::Device, rows * cols * size_of::<T>(), "a matrix")?;
        // SAFETY: the mirror keeps the allocation.
        let local = unsafe { memory.block(rows, cols) };
        Ok(self.mirror_in(memory, local, Residency::Host))
    }

    /// Makes `local` the mirror, with all tiles current on one `side`.
    fn mirror_in(&self, memory: Allocation, local: Block<T>, side: Residency) -> Dist<T> {
        let own = |axis: Axis| -> Vec<Range<usize>> {
            (0..axis.blocks()).map(|k| axis.block_range(k)).filter(|block| axis.owner(block.start) == axis.me).collect()
        };
        let tile_rows = own(self.host.rows);
        let tile_cols = own(self.host.cols);
        let states = vec![side; tile_rows.len() * tile_cols.len()];
        self.mirror.replace(Some(Mirror { memory: Rc::new(memory), local, tile_rows, tile_cols, states }));
        Dist { local, ..self.host }
    }

    /// The mirror's memory, if there is one.
    pub fn mirror_memory(&self) -> Option<Rc<Allocation>> {
        self.mirror.borrow().as_ref().map(|mirror| mirror.memory.clone())
    }

    /// Brings everything to the host, and frees the mirror.
    pub fn evict(&self) {
        self.acquire(Residency::Host, self.everything(), Access::Read);
        self.mirror.take();
    }

    /// Brings a region up to date on one `side`, the host or the device. Only stale tiles are copied, and adjacent
    /// tiles are merged into rectangles.
    pub fn acquire(&self, side: Residency, region: Region, access: Access) {
        let mut mirror = self.mirror.borrow_mut();
        let Some(Mirror { memory, local, tile_rows, tile_cols, states }) = mirror.as_mut() else { return };
        let touched = |tiles: &[Range<usize>], range: Range<usize>| {
            tiles.partition_point(|tile| tile.end <= range.start)..tiles.partition_point(|tile| tile.start < range.end)
        };
        let mut stale = Rectangles::default();
        for j in touched(tile_cols, region.ranges().1) {
            for i in touched(tile_rows, region.ranges().0) {
                let state = &mut states[i + j * tile_rows.len()];
                let (any, all) = region.overlap(&tile_rows[i], &tile_cols[j]);
                if !any {
                    continue;
                }
                if *state != side && *state != Residency::Both && !(all && access == Access::Overwrite) {
                    stale.add(self.host.rows.local(tile_rows[i].clone()), self.host.cols.local(tile_cols[j].clone()));
                    *state = Residency::Both;
                }
                if access != Access::Read {
                    *state = side;
                }
            }
        }

        let twins = |(rows, cols): (Range<usize>, Range<usize>)| {
            let [host, device] = [self.host.local, *local].map(|array| array.sub(rows.clone(), cols.clone()).cast());
            Staged { host: on_host(host), device }
        };
        let device = memory.device();
        let parts = Vec::from_iter(stale.finish().into_iter().map(twins));
        // SAFETY: each pair of blocks is the same part of the host array and of its mirror. Any code that changes
        // either acquires it first, and that waits for the copies.
        unsafe {
            if side == Residency::Host {
                buffered_copy::download(device, &parts)
            } else {
                buffered_copy::upload(device, &parts)
            }
        }
    }

    /// Returns where the local tile that contains element (`i`, `j`) is up to date.
    pub fn residency(&self, i: usize, j: usize) -> Residency {
        self.mirror.borrow().as_ref().map_or(Residency::Host, |mirror| {
            let index = |tiles: &[Range<usize>], at: usize| tiles.partition_point(|tile| tile.end <= at);
            mirror.states[index(&mirror.tile_rows, i) + index(&mirror.tile_cols, j) * mirror.tile_rows.len()]
        })
    }
}

/// Merges tiles, added in column-major order, into rectangles: first vertically, then horizontally.
#[derive(Default)]
struct Rectangles(Vec<(Range<usize>, Range<usize>)>);

impl Rectangles {
    fn add(&mut self, rows: Range<usize>, cols: Range<usize>) {
        match self.0.last_mut() {
            Some(last) if last.1 == cols && last.0.end == rows.start => last.0.end = rows.end,
            _ => self.0.push((rows, cols)),
        }
    }

    fn finish(mut self) -> Vec<(Range<usize>, Range<usize>)> {
        self.0.sort_by_key(|(rows, cols)| (rows.start, rows.end, cols.start));
        self.0.dedup_by(|next, last| {
            let joins = next.0 == last.0 && next.1.start == last.1.end;
            if joins {
                last.1.end = next.1.end;
            }
            joins
        });
        self.0
    }
}

/// Views a part of a matrix's host array as the host memory that it is.
pub(super) fn on_host<T>(part: Block<T>) -> HostBlock<T> {
    part.on_host().expect("a matrix's own array is on the host")
}
