//! Gives each run of a program its own copy of the folders of `--dir`. So all runs start from the same
//! files, what they write can be compared, and the user's files stay as they are.

use anyhow::{Context, Result, ensure};
use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::hash::{DefaultHasher, Hasher};
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

/// The most that is copied for each run.
const MOST_BYTES: u64 = 1 << 30;
const MOST_ENTRIES: usize = 100_000;

/// By the path of its original: a hash of each file, folder and link in a [`Replica`].
pub type Contents = BTreeMap<PathBuf, u64>;

/// The folders that a program may use.
pub struct Folders {
    /// Each one's canonical path, and the program's name for it.
    names: Vec<(PathBuf, String)>,
    /// They and all in them, each after the folder that holds it.
    entries: BTreeMap<PathBuf, Metadata>,
}

/// A temporary folder that stands for the root, so that folders which overlap still do.
pub struct Replica {
    root: TempDir,
    /// What to give the program in place of `--dir`.
    pub dirs: Vec<String>,
}

impl Folders {
    /// Lists `dirs`, which are `HOST` or `HOST::GUEST`.
    pub fn list(dirs: &[String]) -> Result<Self> {
        let (mut names, mut entries, mut bytes) = (Vec::new(), BTreeMap::new(), 0);
        for dir in dirs {
            let (host, guest) = dir.split_once("::").unwrap_or((dir, dir));
            let path = fs::read_dir(host).and_then(|_| fs::canonicalize(host));
            let path = path.with_context(|| format!("cannot open the folder {host}"))?;
            walk(&path, |path, metadata| {
                let size = metadata.len();
                if entries.insert(path.to_owned(), metadata).is_none() {
                    bytes += size;
                }
                ensure!(
                    bytes <= MOST_BYTES && entries.len() <= MOST_ENTRIES,
                    "each run gets a copy of the folders of --dir, and with {host} they hold more \
                     than {} GiB or {MOST_ENTRIES} files; name a smaller one",
                    MOST_BYTES >> 30
                );
                Ok(())
            })?;
            names.push((path, guest.to_owned()));
        }
        Ok(Self { names, entries })
    }

    /// Copies them, unless there are none. Devices, pipes and sockets are left out.
    pub fn copy(&self) -> Result<Option<Replica>> {
        if self.names.is_empty() {
            return Ok(None);
        }
        let root = tempfile::tempdir().context("cannot make a temporary folder")?;
        let twin = |path: &Path| root.path().join(path.strip_prefix("/").unwrap_or(path));
        for (path, metadata) in &self.entries {
            copy_entry(path, metadata, &twin(path))
                .with_context(|| format!("cannot copy {} for a run", path.display()))?;
        }
        let dir = |(host, guest): &(PathBuf, String)| format!("{}::{guest}", twin(host).display());
        let dirs = self.names.iter().map(dir).collect();
        Ok(Some(Replica { root, dirs }))
    }
}

impl Replica {
    /// What it holds now.
    pub fn contents(&self) -> Result<Contents> {
        let mut contents = Contents::new();
        walk(self.root.path(), |path, metadata| {
            let original = Path::new("/").join(path.strip_prefix(self.root.path())?);
            contents.insert(original, hash(path, &metadata)?);
            Ok(())
        })?;
        Ok(contents)
    }
}

/// Shows `visit` the folder `top` and all in it. Links are not followed.
fn walk(top: &Path, mut visit: impl FnMut(&Path, Metadata) -> Result<()>) -> Result<()> {
    let mut pending = vec![top.to_owned()];
    while let Some(path) = pending.pop() {
        let unreadable = || format!("cannot read {}", path.display());
        let metadata = fs::symlink_metadata(&path).with_context(unreadable)?;
        if metadata.is_dir() {
            for entry in fs::read_dir(&path).with_context(unreadable)? {
                pending.push(entry.with_context(unreadable)?.path());
            }
        }
        visit(&path, metadata)?;
    }
    Ok(())
}

fn copy_entry(from: &Path, metadata: &Metadata, to: &Path) -> std::io::Result<()> {
    if metadata.is_dir() {
        fs::create_dir_all(to)?;
    } else if metadata.is_symlink() {
        std::os::unix::fs::symlink(fs::read_link(from)?, to)?;
    } else if metadata.is_file() {
        fs::copy(from, to)?;
        File::open(to)?.set_modified(metadata.modified()?)?;
    }
    Ok(())
}

fn hash(path: &Path, metadata: &Metadata) -> std::io::Result<u64> {
    let mut hasher = DefaultHasher::new();
    hasher.write(&[metadata.is_file().into(), metadata.is_symlink().into()]);
    if metadata.is_symlink() {
        hasher.write(fs::read_link(path)?.as_os_str().as_bytes());
    } else if metadata.is_file() {
        let mut file = BufReader::new(File::open(path)?);
        while let bytes @ [_, ..] = file.fill_buf()? {
            hasher.write(bytes);
            let length = bytes.len();
            file.consume(length);
        }
    }
    Ok(hasher.finish())
}
