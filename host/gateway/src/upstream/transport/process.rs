//! An upstream that is a child process.

use std::ffi::{OsStr, OsString};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::timeout;

use crate::upstream::call::Cause;
use crate::upstream::peer::{Peer, Queue, inbox, incoming};
use crate::wire::lines::{self, Line, Lines};

/// How long a process gets to leave after its input closes, and again after SIGTERM.
const NOTICE: Duration = Duration::from_secs(1);
/// How long an exit and the end of the output may lie apart and still be one event.
const SETTLE: Duration = Duration::from_millis(200);

/// Leads the upstream's process group, and ends the group when its input closes: that is, when the
/// gateway dies in any way. While it lives the group's id cannot be reused.
const WARDEN: &str = "trap '' TERM HUP INT; read _; kill -TERM 0; sleep 1; kill -KILL 0";

pub fn spawn(
    peer: Arc<Peer>,
    queue: Queue,
    program: &OsStr,
    args: &[OsString],
) -> Result<(), Cause> {
    let cannot_start = |program: String| {
        move |error: std::io::Error| Cause::CannotStart { program, reason: error.to_string() }
    };
    let warden = Command::new("/bin/sh")
        .args(["-c", WARDEN])
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .map_err(cannot_start("/bin/sh, which watches over the upstream".into()))?;
    let group =
        warden.id().and_then(|id| Pid::from_raw(id as i32)).expect("it has not been reaped");

    let options = &peer.context.options;
    let stderr = match &options.upstream_stderr {
        Some(pipe) => pipe.try_clone().map(Stdio::from),
        None => Ok(Stdio::inherit()),
    };
    let child = stderr.and_then(|stderr| {
        Command::new(program)
            .args(args)
            .env_clear()
            .envs(options.inherited_env())
            .envs(&options.upstream_env)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(stderr)
            .process_group(group.as_raw_nonzero().get())
            .spawn()
    });
    let child = child.map_err(cannot_start(format!("the upstream {program:?}")))?;
    peer.context.tracker.spawn(Process { child, warden, group }.run(peer.clone(), queue));
    Ok(())
}

struct Process {
    child: Child,
    warden: Child,
    group: Pid,
}

impl Process {
    /// Moves messages until the process fails or is no longer wanted, then ends its whole group.
    async fn run(mut self, peer: Arc<Peer>, queue: Queue) {
        let mut input = self.child.stdin.take().expect("the input is piped");
        let output = self.child.stdout.take().expect("the output is piped");
        let writing = async move {
            _ = lines::write(&mut input, queue.map(|message| message.text)).await;
            tokio::time::sleep(NOTICE).await;
        };
        let cause = {
            let mut reading = std::pin::pin!(read(&peer, output));
            tokio::select! {
                () = &mut reading => self.exit(&peer, "output").await,
                _ = self.child.wait() => {
                    // Its last replies may still be in the pipe.
                    _ = timeout(SETTLE, reading).await;
                    self.exit(&peer, "output").await
                }
                () = writing => self.exit(&peer, "input").await,
                cause = peer.stopped() => cause,
            }
        };
        peer.close(cause);

        _ = timeout(NOTICE, self.child.wait()).await;
        _ = kill_process_group(self.group, Signal::TERM);
        _ = timeout(NOTICE, self.child.wait()).await;
        _ = kill_process_group(self.group, Signal::KILL);
        // The child itself may have left the group.
        _ = self.child.kill().await;
        _ = self.warden.wait().await;
        peer.gone.cancel();
    }

    /// The cause after a stream has closed, which is usually because the process has exited.
    async fn exit(&mut self, peer: &Peer, stream: &'static str) -> Cause {
        match timeout(SETTLE, self.child.wait()).await {
            Ok(Ok(status)) => Cause::Exited { status, calls: peer.calls() },
            _ => Cause::Closed(stream),
        }
    }
}

/// Reads to the end of the output.
async fn read(peer: &Peer, output: ChildStdout) {
    let mut lines = Lines::new(output, peer.context.max_message_bytes());
    while let Ok(Some(line)) = lines.next().await {
        match line {
            Line::Text(line) => {
                let bytes = line.len();
                inbox::receive(peer, incoming::decode(line), None);
                peer.context.budget.pace(bytes).await;
            }
            Line::TooLong(edges) => {
                inbox::deliver(peer, incoming::unreadable(edges, inbox::too_large(peer)), None);
            }
        }
    }
}
