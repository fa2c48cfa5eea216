//! Which cores a rank may use, and how many threads it should run on them.

use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::sync::OnceLock;

use crate::loader::{address_in, address_of, file_at, loaded};
use crate::settings::{Reader, variable};

/// The number of 64-bit words in an affinity mask.
const WORDS: usize = 64;

/// The environment variables in which launchers give the number of ranks on this node.
const LOCAL_SIZE: [&str; 5] =
    ["OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "PALS_LOCAL_SIZE", "PMI_LOCAL_SIZE", "SLURM_STEP_TASKS_PER_NODE"];

/// The environment variables in which launchers give this rank's index on its node.
const LOCAL_RANK: [&str; 5] =
    ["OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "PALS_LOCAL_RANKID", "PMI_LOCAL_RANK", "SLURM_LOCALID"];

/// Parses the number at the start of an environment variable, before any `,` or `(`.
fn leading_number(name: &str) -> Option<usize> {
    variable(name)?.split([',', '(']).next()?.parse().ok()
}

/// Returns the number of the job's ranks on this node, according to the launcher.
pub fn launched_here() -> Option<usize> {
    LOCAL_SIZE.into_iter().find_map(leading_number).filter(|&count| count > 0)
}

/// Returns this rank's index among the job's ranks on this node, according to the launcher.
pub fn local_rank() -> Option<usize> {
    LOCAL_RANK.into_iter().find_map(leading_number)
}

/// A set of cores, laid out as the kernel's affinity mask.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Cores(pub(crate) [u64; WORDS]);

impl Cores {
    /// The cores that the launcher gave this rank.
    ///
    /// An OpenMP runtime that binds threads has already narrowed the calling thread's mask to one place. Its list of
    /// places still covers all the rank's cores, so those are added. Cray's runtime binds threads even if no variable
    /// asks for it, and may then have no places.
    pub fn of_rank() -> Self {
        let mut cores = Self::of_thread(0);
        let has_crays_openmp = loaded().iter().any(|file| file.contains("/libcraymp"));
        let given = has_crays_openmp.then(Self::before_binding).into_iter().flat_map(Self::iter);
        let places = openmp_places().unwrap_or_default().into_iter().map(|core| core as usize);
        given.chain(places).filter(|&core| core < 64 * WORDS).for_each(|core| cores.0[core / 64] |= 1 << (core % 64));
        cores
    }

    /// Recovers the rank's mask from before an OpenMP runtime bound the thread. It uses Slurm's list of masks if there
    /// is one, and else the mask at the time this code was loaded. If the thread was bound to one core even then, it
    /// uses the mask of the parent process, the launcher.
    fn before_binding() -> Self {
        let masks = variable("SLURM_CPU_BIND_LIST")
            .filter(|_| variable("SLURM_CPU_BIND_TYPE").is_some_and(|kind| kind.starts_with("mask_cpu")));
        let listed = masks.and_then(|masks| masks.split(',').nth(leading_number("SLURM_LOCALID")?).map(Self::masked));
        let at_load = Some(Self::at_load()).filter(|cores| cores.count() > 1);
        listed.or(at_load).unwrap_or_else(|| Self::of_thread(std::os::unix::process::parent_id() as libc::pid_t))
    }

    /// The cores of a hexadecimal mask, such as `0xFE00`.
    fn masked(mask: &str) -> Self {
        let mut cores = Self([0; WORDS]);
        for (place, digit) in mask.chars().rev().map_while(|digit| digit.to_digit(16)).take(16 * WORDS).enumerate() {
            cores.0[place / 16] |= u64::from(digit) << (place % 16 * 4);
        }
        cores
    }

    /// Returns a thread's affinity mask. 0 stands for the calling thread.
    fn of_thread(thread: libc::pid_t) -> Self {
        let mut cores = Self([0; WORDS]);
        // SAFETY: the mask has the size passed.
        unsafe { libc::sched_getaffinity(thread, size_of::<Self>(), cores.0.as_mut_ptr().cast()) };
        cores
    }

    /// Returns the mask that the loading thread had when this code was loaded.
    fn at_load() -> Self {
        static AT_LOAD: OnceLock<Cores> = OnceLock::new();
        #[used]
        #[unsafe(link_section = ".init_array")]
        static NOTE: extern "C" fn() = {
            extern "C" fn note() {
                Cores::at_load();
            }
            note
        };
        *AT_LOAD.get_or_init(|| Self::of_thread(0))
    }

    /// The cores of a list in the kernel's form, such as `0-3,8`.
    pub fn listed(list: &str) -> Self {
        let range = |item: &str| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            Some(first.parse::<usize>().ok()?..=last.parse::<usize>().ok()?.min(64 * WORDS - 1))
        };
        let mut cores = Self([0; WORDS]);
        list.trim().split(',').filter_map(range).flatten().for_each(|core| cores.0[core / 64] |= 1 << (core % 64));
        cores
    }

    /// Sets the calling thread's affinity to these cores.
    pub(crate) fn admit_thread(&self) {
        // SAFETY: the mask has the size passed. If the call fails, the thread stays where it is.
        unsafe { libc::sched_setaffinity(0, size_of::<Self>(), self.0.as_ptr().cast()) };
    }

    /// Returns the numbers of the cores, in ascending order.
    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..64 * WORDS).filter(move |core| self.0[core / 64] >> (core % 64) & 1 == 1)
    }

    /// Whether the two sets have a core in common.
    pub fn meets(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).any(|(a, b)| a & b != 0)
    }

    /// The number of cores.
    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// The thread count that the environment asks for, or else this rank's share of its cores.
    /// `neighbours` are the masks of the grid's ranks on this node, this one included.
    pub(crate) fn threads(&self, neighbours: &[u64], reader: Reader) -> usize {
        reader
            .count("SLATE_NUM_THREADS", 1)
            .or_else(|| leading_number("OMP_NUM_THREADS").filter(|&count| count > 0))
            .unwrap_or_else(|| {
                // SAFETY: `sysconf` takes no pointers, and only reads a system setting.
                let online = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize;
                self.share(neighbours, launched_here().unwrap_or(1), online)
            })
    }

    /// Returns the number of threads that is this rank's fair share of its cores. The node has `online` cores and
    /// `launched` ranks, of which some may be outside the grid.
    fn share(&self, neighbours: &[u64], launched: usize, online: usize) -> usize {
        let overlaps = |other: &&[u64; WORDS]| self.meets(&Self(**other));
        let overlapping = neighbours.as_chunks().0.iter().filter(overlaps).count().max(1);
        // If no neighbour is bound to other cores, the ranks outside the grid may be on our cores too.
        let bound = overlapping < neighbours.len() / WORDS;
        let sharing = if bound { overlapping } else { overlapping.max(launched) };
        (self.count() / sharing).min(online / launched).max(1)
    }
}

/// Returns the cores of all OpenMP places, if the process has an OpenMP runtime.
fn openmp_places() -> Option<Vec<c_int>> {
    // An interpreter loads the runtime without making its symbols global.
    let runtime = address_of("omp_get_num_places")
        .or_else(|| loaded().iter().find_map(|file| address_in(file, "omp_get_num_places")));
    let file = runtime.and_then(file_at)?;
    let find = |name: &str| address_of(name).or_else(|| address_in(&file, name));
    // SAFETY: these are the OpenMP standard's signatures, and each list has room for its place's cores.
    unsafe {
        let places = transmute::<*mut c_void, unsafe extern "C" fn() -> c_int>(runtime?);
        let size = transmute::<*mut c_void, unsafe extern "C" fn(c_int) -> c_int>(find("omp_get_place_num_procs")?);
        let members =
            transmute::<*mut c_void, unsafe extern "C" fn(c_int, *mut c_int)>(find("omp_get_place_proc_ids")?);
        let cores = (0..places()).flat_map(|place| {
            let mut cores = vec![0; size(place).max(0) as usize];
            members(place, cores.as_mut_ptr());
            cores
        });
        Some(cores.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn share(masks: &[u64], launched: usize) -> usize {
        let cores = |&mask: &u64| std::array::from_fn::<u64, WORDS, _>(|word| if word == 0 { mask } else { 0 });
        Cores(cores(&masks[0])).share(&masks.iter().flat_map(cores).collect::<Vec<_>>(), launched, 16)
    }

    #[test]
    fn lists_of_cores_are_read() {
        assert_eq!(Vec::from_iter(Cores::listed("0-2,8,64-65\n").iter()), [0, 1, 2, 8, 64, 65]);
        assert_eq!(Vec::from_iter(Cores::masked("0x30000000000000A01").iter()), [0, 9, 11, 64, 65]);
        assert_eq!(["\n", "4095-99999999999", "5000"].map(|list| Cores::listed(list).count()), [0, 1, 0]);
    }

    #[test]
    fn ranks_divide_the_cores_that_they_share() {
        assert_eq!(share(&[0xffff], 1), 16, "alone");
        assert_eq!(share(&[0xffff; 4], 4), 4, "unbound");
        assert_eq!(share(&[0xffff; 2], 8), 2, "unbound, in a pool of 2 out of 8");
        assert_eq!(share(&[0xf, 0xf0], 4), 4, "bound to 4 cores each");
        assert_eq!(share(&[0xff, 0xff00], 16), 1, "bound to sockets, in a pool of 2 out of 16");
        assert_eq!(share(&[0x3; 6], 6), 1, "oversubscribed");
    }
}
