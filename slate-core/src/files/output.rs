//! Files that appear whole or not at all: the ranks write a hidden draft in the same folder, and the first renames it.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use super::ranks::{Files, Local, unwritable};
use super::{Slab, npy};
use crate::error::Result;
use crate::matrix::View;
use crate::scalar::Scalar;

/// A place that all ranks can write to.
pub struct OutputFile<'a> {
    /// As the user spelled it.
    path: &'a Path,
    target: PathBuf,
}

/// A file that the job already uses, which an output must not replace.
pub struct Taken<'a> {
    /// What messages call it.
    pub role: &'static str,
    /// As the user spelled it.
    pub path: &'a Path,
}

/// An output under its hidden name. Dropping it removes it.
pub struct Draft<'a> {
    output: &'a OutputFile<'a>,
    path: PathBuf,
    is_owner: bool,
}

impl<'a> OutputFile<'a> {
    /// Checks that `path` is none of the `taken` files, and can be written. Leaves nothing behind, so that a job
    /// which is killed in the solver does not either. Collective.
    pub fn new(files: &Files, path: &'a Path, taken: &[Taken<'_>]) -> Result<Self> {
        let output = Self { path, target: files.agree(path, vet(path, taken))? };
        output.begin(files)?;
        Ok(output)
    }

    /// Writes an array of which this rank has the elements from number `first` on. Collective.
    pub fn draft<T: Scalar>(&self, files: &Files, shape: &[usize], first: usize, mine: &[T]) -> Result<Draft<'_>> {
        let (draft, file) = self.begin(files)?;
        let write = || {
            let header = npy::header_for::<T>(shape)?;
            if draft.is_owner {
                file.write_all_at(&header, 0)?;
            }
            npy::write(&file, header.len(), first, mine)?;
            // A full disk or quota may show only when the data is flushed.
            file.sync_all()
        };
        files.agree(self.path, write().map_err(unwritable))?;
        Ok(draft)
    }

    /// Writes a matrix, in Fortran's order. Collective.
    pub fn draft_matrix<T: Scalar>(&self, files: &Files, a: View<'_, T>) -> Result<Draft<'_>> {
        let mut slab = Slab::of(files, a)?;
        let (first, mine) = slab.stretch();
        self.draft(files, &<[usize; 2]>::from(a.shape()), first, mine)
    }

    fn begin(&self, files: &Files) -> Result<(Draft<'_>, File)> {
        let mut unique = [std::process::id(), UNIX_EPOCH.elapsed().unwrap_or_default().subsec_nanos()];
        files.all().broadcast(&mut unique, 0).wait();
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
    /// Gives the file its name, and the permissions of one that it replaces. Collective.
    pub fn publish(self, files: &Files) -> Result<()> {
        let OutputFile { path, target } = self.output;
        let rename = || {
            // Some file systems have no permissions to set.
            let _ = target.metadata().and_then(|old| fs::set_permissions(&self.path, old.permissions()));
            fs::rename(&self.path, target).map_err(unwritable)
        };
        files.agree(path, if self.is_owner { rename() } else { Ok(()) })
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        if self.is_owner {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// The file that writing to `path` would replace or make.
fn vet(path: &Path, taken: &[Taken<'_>]) -> Local<PathBuf> {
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

/// Follows all links, also to a file that does not exist yet.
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
