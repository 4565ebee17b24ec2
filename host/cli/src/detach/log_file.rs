//! The file that is a detached node's standard error.

use std::convert::Infallible;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Seek};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// How long the log of a node that has ended is kept.
const KEEP: Duration = Duration::from_secs(7 * 86_400);
/// A larger log is moved aside, in place of the one moved aside before.
const MAX_BYTES: u64 = 16 << 20;
const CHECK_EVERY: Duration = Duration::from_secs(1);

pub struct LogFile(PathBuf);

impl LogFile {
    /// Makes a new log under `data_dir`, and deletes the old ones.
    pub fn create(data_dir: &Path) -> io::Result<Self> {
        let folder = std::path::absolute(data_dir)?.join("logs");
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        for entry in fs::read_dir(&folder)?.flatten() {
            _ = remove_if_old(&entry.path());
        }
        let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let name = format!("node-{}-{}.log", now.replace([':', '-'], ""), std::process::id());
        let log = Self(folder.join(name));
        log.append()?;
        Ok(log)
    }

    pub(super) fn at(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The lock lasts as long as the node, and keeps a quiet node's log from being deleted.
    pub(super) fn append(&self) -> io::Result<File> {
        let file = File::options().create(true).append(true).open(&self.0)?;
        _ = file.try_lock_shared();
        Ok(file)
    }

    pub(super) fn follow(&self) -> io::Result<impl Read + use<>> {
        File::open(&self.0).map(Follower)
    }

    pub(super) fn length(&self) -> u64 {
        fs::metadata(&self.0).map_or(0, |file| file.len())
    }

    pub(super) fn remove(&self) {
        _ = fs::remove_file(&self.0);
    }

    pub async fn keep_small(&self) -> Infallible {
        loop {
            tokio::time::sleep(CHECK_EVERY).await;
            // Copied and emptied, not renamed, because the node and the launcher have it open.
            if self.length() > MAX_BYTES {
                _ = tokio::fs::copy(&self.0, self.0.with_extension("old.log")).await;
                _ = self.append().and_then(|file| file.set_len(0));
            }
        }
    }
}

fn remove_if_old(path: &Path) -> io::Result<()> {
    let is_ours = path.extension().is_some_and(|it| it == "log")
        && path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"node-"));
    let is_old = path.metadata()?.modified()?.elapsed().is_ok_and(|age| age > KEEP);
    if is_ours && is_old && File::open(path)?.try_lock().is_ok() {
        fs::remove_file(path)?;
    }
    Ok(())
}

/// Reads what is appended, and starts again from the top when the file has been emptied.
struct Follower(File);

impl Read for Follower {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.0.stream_position()? > self.0.metadata()?.len() {
            self.0.rewind()?;
        }
        self.0.read(buffer)
    }
}
