//! Standard error, behind a queue.
//!
//! A write to a pipe that nobody reads blocks for ever. So one thread does all the writing, and
//! when its queue is full, new lines are dropped and counted.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use mcp_durable_gateway::telemetry::log_lines_dropped;

const MAX_QUEUED_BYTES: usize = 16 << 20;
/// The upstream may fill only part of the queue, so that it cannot crowd out the audit trail.
const MAX_QUEUED_UPSTREAM_BYTES: usize = MAX_QUEUED_BYTES / 2;
/// A longer line of the upstream's is passed on in parts.
const MAX_UPSTREAM_LINE_BYTES: u64 = 64 << 10;
/// The pause after each write, in which a busy node's lines gather for the next.
const GATHER: Duration = Duration::from_millis(2);
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

struct Queue {
    bytes: Vec<u8>,
    /// Whether the thread has taken bytes that it has not finished writing.
    is_writing: bool,
    /// Lines dropped since the last warning about them.
    dropped: u64,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { bytes: Vec::new(), is_writing: false, dropped: 0 });
static FILLED: Condvar = Condvar::new();
static EMPTIED: Condvar = Condvar::new();

fn queue() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts the thread that writes.
pub fn start() -> io::Result<()> {
    // A descriptor of its own, because `io::stderr()` would stay locked during a blocked write.
    let output = File::from(io::stderr().as_fd().try_clone_to_owned()?);
    thread::Builder::new().name("stderr".into()).spawn(|| write_forever(output)).map(drop)
}

fn write_forever(mut output: File) {
    loop {
        let waited = FILLED.wait_while(queue(), |queue| queue.bytes.is_empty());
        let mut taken = waited.unwrap_or_else(PoisonError::into_inner);
        let bytes = std::mem::take(&mut taken.bytes);
        taken.is_writing = true;
        drop(taken);

        if output.write_all(&bytes).is_err() {
            log_lines_dropped(bytes.iter().filter(|byte| **byte == b'\n').count() as u64);
        }
        let dropped = std::mem::take(&mut queue().dropped);
        if dropped > 0 {
            tracing::warn!("{dropped} log lines were dropped, because standard error was not read");
        }
        queue().is_writing = false;
        EMPTIED.notify_all();
        thread::sleep(GATHER);
    }
}

fn push(line: &[u8], limit: usize) {
    let mut queue = queue();
    if queue.bytes.len() + line.len() > limit {
        queue.dropped += 1;
        return log_lines_dropped(1);
    }
    if queue.bytes.is_empty() {
        FILLED.notify_one();
    }
    queue.bytes.extend_from_slice(line);
}

/// Waits until all that is queued has been written, but not for a reader that has stopped.
pub fn flush() {
    let is_busy = |queue: &mut Queue| queue.is_writing || !queue.bytes.is_empty();
    drop(EMPTIED.wait_timeout_while(queue(), FLUSH_TIMEOUT, is_busy));
}

/// A pipe that leads into the queue, for the upstream's standard error. If the upstream shared this
/// process's, it would block once the gateway's own lines had filled an unread pipe.
pub fn pipe() -> io::Result<OwnedFd> {
    let (reader, writer) = io::pipe()?;
    thread::Builder::new().name("upstream-stderr".into()).spawn(|| {
        let (mut reader, mut line) = (BufReader::new(reader), Vec::new());
        while let Ok(1..) = (&mut reader).take(MAX_UPSTREAM_LINE_BYTES).read_until(b'\n', &mut line)
        {
            push(&line, MAX_QUEUED_UPSTREAM_BYTES);
            line.clear();
        }
    })?;
    Ok(writer.into())
}

/// Queues each write whole, or drops it whole.
pub struct Writer;

impl Write for Writer {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        push(line, MAX_QUEUED_BYTES);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
