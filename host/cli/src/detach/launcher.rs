//! The node's side: its link to the launcher, and through that to the client.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use rustix::io::{FdFlags, fcntl_setfd};

use super::log_file::LogFile;
use crate::stderr;

/// Set by the launcher for the node: the socket's descriptor, a space, and the log's path.
pub const LAUNCHED: &str = "MCP_DURABLE_LAUNCHED";

/// The launcher that started this process.
pub struct Launcher {
    socket: UnixStream,
    pub log: LogFile,
    /// How long the log was when the launcher was told to exit.
    released_at: OnceLock<u64>,
}

impl Launcher {
    /// None if no launcher started this process. Call it once.
    pub fn of_this_process() -> Result<Option<Self>> {
        let Ok(link) = std::env::var(LAUNCHED) else { return Ok(None) };
        let (descriptor, log) = link.split_once(' ').context(LAUNCHED)?;
        // SAFETY: the launcher left this descriptor open for this purpose, and nothing else owns it.
        let socket = unsafe { UnixStream::from_raw_fd(descriptor.parse().context(LAUNCHED)?) };
        fcntl_setfd(&socket, FdFlags::CLOEXEC).context(LAUNCHED)?;
        Ok(Some(Self { socket, log: LogFile::at(log.into()), released_at: OnceLock::new() }))
    }

    /// Waits until the launcher has been signalled or killed.
    pub async fn gone(&self) {
        let Ok(mut socket) = self.socket.try_clone() else { return std::future::pending().await };
        _ = tokio::task::spawn_blocking(move || socket.read(&mut [0])).await;
    }

    /// Lets go of the client's pipes, whose end it waits for, and tells the launcher to exit.
    pub fn release(&self, code: u8) {
        self.released_at.get_or_init(|| {
            if let Err(error) = close_standard_streams() {
                tracing::warn!("cannot let go of the client's pipes: {error}");
            }
            stderr::flush();
            let length = self.log.length();
            _ = (&self.socket).write_all(&[code]);
            length
        });
    }

    /// Called last. The log is kept only if it may hold something that the client did not see.
    pub fn finish(self, code: u8) {
        self.release(code);
        if code == 0 && self.released_at.get() == Some(&self.log.length()) {
            self.log.remove();
        }
    }
}

/// Points them at `/dev/null`, so that no file opened later is given their numbers.
fn close_standard_streams() -> io::Result<()> {
    let nowhere = File::options().read(true).write(true).open("/dev/null")?;
    for stream in [libc::STDIN_FILENO, libc::STDOUT_FILENO] {
        // SAFETY: both descriptors are open, and the standard one stays open.
        if unsafe { libc::dup2(nowhere.as_raw_fd(), stream) } == -1 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}
