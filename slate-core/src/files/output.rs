//! Atomic output files. The ranks write a hidden temporary file (the *draft*) in the same folder, and rank 0 renames
//! it.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, UNIX_EPOCH};

use super::ranks::{Files, Local, unwritable};
use super::{Slab, aligned, npy};
use crate::error::Result;
use crate::matrix::View;
use crate::scalar::Scalar;

/// How long a rank waits to see a renamed file. NFS caches a folder's entries for up to a minute.
const LONGEST_DELAY: Duration = Duration::from_secs(90);

/// An output path that all ranks have been checked to be able to write to.
pub struct OutputFile<'a> {
    /// The path as the user gave it.
    path: &'a Path,
    /// The absolute path, with all links resolved.
    target: PathBuf,
}

/// A file that the job already uses, which an output must not replace.
pub struct Taken<'a> {
    /// The name by which error messages refer to the file.
    pub role: &'static str,
    /// The path as the user gave it.
    pub path: &'a Path,
}

/// The temporary file of an output. Dropping the value removes the file, unless it has been published.
pub struct Draft<'a> {
    output: &'a OutputFile<'a>,
    path: PathBuf,
    /// Whether this is rank 0, which creates, renames and removes the file.
    is_owner: bool,
}

impl<'a> OutputFile<'a> {
    /// Checks that `path` is none of the `taken` files, and can be written. The check leaves no file behind, so nothing
    /// is left over if the job is killed during the solve. Collective.
    pub fn new(files: &Files, path: &'a Path, taken: &[Taken<'_>]) -> Result<Self> {
        let output = Self { path, target: files.agree(path, check_target(path, taken))? };
        output.begin(files)?;
        Ok(output)
    }

    /// Writes an array to a temporary file. This rank supplies the elements `mine`, which start at index `first`. The
    /// ranks' parts must be consecutive. Collective.
    pub fn draft<T: Scalar>(&self, files: &Files, shape: &[usize], first: usize, mine: &[T]) -> Result<Draft<'_>> {
        let (draft, file) = self.begin(files)?;
        let header = files.agree(self.path, npy::header_for::<T>(shape).map_err(unwritable))?;
        let start = header.len() + first * size_of::<T>();
        let byte_range = if draft.is_owner { 0 } else { start }..start + size_of_val(mine);
        let bytes = |part: Range<usize>| {
            let of_elements = part.start.saturating_sub(start)..part.end.saturating_sub(start);
            [&header[part.start.min(header.len())..part.end.min(header.len())], &npy::bytes_of(mine, of_elements)]
                .concat()
        };
        // A full disk or quota may show only when the data is flushed.
        let written = aligned::write(files.all(), &file, byte_range, bytes).and_then(|()| file.sync_all());
        files.agree(self.path, written.map_err(unwritable))?;
        Ok(draft)
    }

    /// Writes a matrix to a temporary file, in column-major order. Collective.
    pub fn draft_matrix<T: Scalar>(&self, files: &Files, a: View<'_, T>) -> Result<Draft<'_>> {
        let mut slab = Slab::of(files, a)?;
        let (first, mine) = slab.stretch();
        self.draft(files, &<[usize; 2]>::from(a.shape()), first, mine)
    }

    /// Creates the temporary file on rank 0, and opens it on every rank. Collective.
    fn begin(&self, files: &Files) -> Result<(Draft<'_>, File)> {
        let mut unique = [std::process::id(), UNIX_EPOCH.elapsed().unwrap_or_default().subsec_nanos()];
        files.all().broadcast(&mut unique, 0);
        let [process, nanoseconds] = unique;
        let path = self.target.with_file_name(format!(".slate-{process}-{nanoseconds}.partial"));
        let is_owner = files.is_first();
        files.agree(self.path, is_owner.then(|| File::create_new(&path)).transpose().map_err(unwritable))?;
        let draft = Draft { output: self, path, is_owner };
        let opened = File::options().write(true).open(&draft.path);
        let opened = opened.map_err(|cause| unwritable(cause) + "; its folder must be shared by all ranks");
        Ok((draft, files.agree(self.path, opened)?))
    }
}

impl Draft<'_> {
    /// Renames the temporary file to its final name. If it replaces a file, it takes that file's permissions. Returns
    /// once every rank can see the new file. Collective.
    pub fn publish(self, files: &Files) -> Result<()> {
        let OutputFile { path, target } = self.output;
        let rename = || {
            // Some file systems have no permissions to set.
            let _ = target.metadata().and_then(|old| fs::set_permissions(&self.path, old.permissions()));
            fs::rename(&self.path, target).map_err(unwritable)
        };
        let replaced = files.agree(path, Ok(version_of(target)))?;
        files.agree(path, if self.is_owner { rename() } else { Ok(()) })?;
        files.agree(path, if self.is_owner { Ok(()) } else { await_new_version(target, replaced) })
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        if self.is_owner {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// The metadata that distinguishes a file from an earlier one of the same name.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Version {
    inode: u64,
    len: u64,
    changed: (i64, i64),
}

/// Returns the version of the file that this node sees at `target`, if any. Opening the file and its folder makes an
/// NFS client revalidate its cache.
fn version_of(target: &Path) -> Option<Version> {
    let _ = target.parent().map(fs::read_dir);
    let _ = File::open(target);
    let found = target.metadata().ok()?;
    Some(Version { inode: found.ino(), len: found.len(), changed: (found.ctime(), found.ctime_nsec()) })
}

/// Waits until this node sees a file at `target` other than the `replaced` one. Until then, its cache is stale.
fn await_new_version(target: &Path, replaced: Option<Version>) -> Local<()> {
    let start = Instant::now();
    while version_of(target).is_none_or(|found| Some(found) == replaced) {
        if start.elapsed() > LONGEST_DELAY {
            return Err(format!(
                "it has been saved, but this node does not see it after {} seconds",
                LONGEST_DELAY.as_secs()
            ));
        }
        std::thread::sleep(start.elapsed().clamp(Duration::from_millis(1), Duration::from_secs(1)));
    }
    Ok(())
}

/// Returns the resolved path of the file that writing to `path` would create or replace. Fails if that is one of the
/// `taken` files, or cannot be replaced.
fn check_target(path: &Path, taken: &[Taken<'_>]) -> Local<PathBuf> {
    let target = resolve(path).map_err(unwritable)?;
    if let Some(Taken { role, .. }) = taken.iter().find(|other| resolve(other.path).is_ok_and(|other| other == target))
    {
        return Err(format!("it is also {role}; give this output a name of its own"));
    }
    match target.metadata() {
        Ok(old) if !old.is_file() => Err("it is not a regular file, so it cannot be replaced".into()),
        // Renaming would replace a file that is protected from writing.
        Ok(_) => File::options().write(true).open(&target).map(|_| target).map_err(unwritable),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(target),
        Err(cause) => Err(unwritable(cause)),
    }
}

/// Returns the absolute path with all links resolved, even if the final file does not exist yet.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    match (path.canonicalize(), path.parent().zip(path.file_name())) {
        (Err(cause), Some((folder, name)))
            if cause.kind() == io::ErrorKind::NotFound && !path.as_os_str().as_bytes().ends_with(b"/") =>
        {
            path.read_link().map_or_else(|_| Ok(folder.canonicalize()?.join(name)), |link| resolve(&folder.join(link)))
        }
        (outcome, _) => outcome,
    }
}
