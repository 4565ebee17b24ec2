//! The launcher's side: start the node, and wait until it is done with the client.

use std::io::{self, ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::launcher::LAUNCHED;
use super::log_file::LogFile;
use crate::signals::Signals;

/// How often new lines of the node's log are copied to the client.
const COPY_EVERY: Duration = Duration::from_millis(50);

/// Gives the code to exit with.
pub async fn launch(log: LogFile) -> Result<u8> {
    let mut signals = Signals::catch()?;
    let mut lines = log.follow()?;
    let mut node = start_node(&log).context("cannot start the node")?;
    let mut copy_log = || -> io::Result<()> {
        let mut text = Vec::new();
        lines.read_to_end(&mut text)?;
        io::Write::write_all(&mut crate::stderr::Writer, &text)
    };
    let mut tick = tokio::time::interval(COPY_EVERY);
    let outcome = loop {
        tokio::select! {
            code = node.read_u8() => break code,
            () = signals.next() => drop(node.shutdown().await),
            _ = tick.tick() => drop(copy_log()),
        }
    };
    _ = copy_log();
    match outcome {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
            bail!("the node was killed; its log is {}", log.path().display())
        }
        outcome => Ok(outcome?),
    }
}

fn start_node(log: &LogFile) -> io::Result<tokio::net::UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    // Unlike `try_clone`, `dup` leaves the copy open across `exec`.
    let inherited = rustix::io::dup(&theirs)?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(std::env::args_os().skip(1));
    command.env(LAUNCHED, format!("{} {}", inherited.as_raw_fd(), log.path().display()));
    command.stdin(Stdio::inherit()).stdout(Stdio::inherit()).stderr(log.append()?);
    // SAFETY: these three calls are allowed between `fork` and `exec`, and nothing allocates.
    unsafe {
        command.pre_exec(|| {
            rustix::process::setsid()?;
            // The middle process exits at once, so the node is no descendant of the launcher.
            match libc::fork() {
                0 => Ok(()),
                -1 => Err(io::Error::last_os_error()),
                _ => libc::_exit(0),
            }
        });
    }
    command.spawn()?.wait()?;
    ours.set_nonblocking(true)?;
    tokio::net::UnixStream::from_std(ours)
}
