//! The disk cache for compiled kernels and trial results. Each file ends in a checksum.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use slate_core::comm::whereabouts;
use slate_core::settings::variable;

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Returns the cache directory: `$XDG_CACHE_HOME/slate`, or else `$HOME/.cache/slate`.
pub fn folder() -> Option<PathBuf> {
    let base = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")? + "/.cache"))?;
    Some(Path::new(&base).join("slate"))
}

/// Returns the contents of a cached file, or `None` if the file is missing or its checksum is wrong. The driver loads
/// code without being told its length, so a damaged file must never reach it.
pub fn read_intact(file: &Path) -> Option<Vec<u8>> {
    let contents = std::fs::read(file).ok()?;
    let (code, checksum) = contents.split_last_chunk()?;
    (hash(code) == u64::from_le_bytes(*checksum)).then(|| code.to_vec())
}

/// Writes `contents` and a checksum to a temporary file, and renames that to `file`. So many ranks may write the same
/// file at once, on a shared file system.
pub fn write_whole(file: &Path, contents: &[u8]) -> std::io::Result<()> {
    let own = file.with_extension(format!("{:016x}", hash((whereabouts(), std::process::id()))));
    file.parent().map(std::fs::create_dir_all).transpose()?;
    let written = std::fs::write(&own, [contents, &hash(contents).to_le_bytes()].concat())
        .and_then(|()| std::fs::rename(&own, file));
    written.inspect_err(|_| _ = std::fs::remove_file(&own))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cached_file_that_is_cut_short_or_changed_is_not_used() {
        let file = std::env::temp_dir().join(format!("slate-kernels-{}", std::process::id()));
        write_whole(&file, b"some code").unwrap();
        assert_eq!(read_intact(&file).unwrap(), b"some code");
        let whole = std::fs::read(&file).unwrap();
        for damaged in [&[][..], &whole[..whole.len() - 1], &whole[1..], &[b"S", &whole[1..]].concat()] {
            std::fs::write(&file, damaged).unwrap();
            assert_eq!(read_intact(&file), None);
        }
        std::fs::remove_file(file).unwrap();
    }
}
