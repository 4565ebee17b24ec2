//! An upstream that is a child process.

use std::ffi::{OsStr, OsString};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::timeout;

use super::channel::{Channel, Outgoing};
use super::link::{Link, Shared, Transport};
use crate::wire::lines::{self, Line, Lines};
use crate::wire::message;

/// How long a process gets to leave after its input closes, and again after SIGTERM.
const NOTICE: Duration = Duration::from_secs(1);
/// How long an exit and the end of the output may lie apart and still be one event.
const SETTLE: Duration = Duration::from_millis(200);

/// Leads the upstream's process group, and ends the group when its input closes: that is, when the
/// gateway dies in any way. While it lives the group's id cannot be reused.
const WARDEN: &str = "trap '' TERM HUP INT; read _; kill -TERM 0; sleep 1; kill -KILL 0";

pub fn spawn(shared: Arc<Shared>, program: &OsStr, args: &[OsString]) -> Result<Link, String> {
    let warden = Command::new("/bin/sh")
        .args(["-c", WARDEN])
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .map_err(|error| format!("cannot run /bin/sh, which watches over the upstream: {error}"))?;
    let group =
        warden.id().and_then(|id| Pid::from_raw(id as i32)).expect("it has not been reaped");

    let options = &shared.context.options;
    let child = Command::new(program)
        .args(args)
        .env_clear()
        .envs(options.inherited_env())
        .envs(&options.upstream_env)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(
            options
                .upstream_stderr
                .as_ref()
                .and_then(|it| it.try_clone().ok())
                .map_or(Stdio::inherit(), Stdio::from),
        )
        .process_group(group.as_raw_nonzero().get())
        .spawn()
        .map_err(|error| format!("cannot start the upstream {program:?}: {error}"))?;

    let (channel, outgoing) = Channel::new(shared.clone());
    shared.context.tracker.spawn(Process { child, warden, group }.tend(channel.clone(), outgoing));
    Ok(Link::new(shared, Transport::Channel(channel)))
}

struct Process {
    child: Child,
    warden: Child,
    group: Pid,
}

impl Process {
    /// Moves messages until the process fails or is no longer wanted, then ends its whole group.
    async fn tend(mut self, channel: Arc<Channel>, outgoing: Outgoing) {
        let mut input = self.child.stdin.take().expect("the input is piped");
        let output = self.child.stdout.take().expect("the output is piped");
        let writing = async move {
            _ = lines::write(&mut input, outgoing).await;
            tokio::time::sleep(NOTICE).await;
        };
        let cause = {
            let mut reading = std::pin::pin!(read(&channel, output));
            tokio::select! {
                problem = &mut reading => match problem {
                    Some(problem) => problem,
                    None => self.exit("the upstream closed its output").await,
                },
                _ = self.child.wait() => {
                    // Its last replies may still be in the pipe.
                    _ = timeout(SETTLE, reading).await;
                    self.exit("the upstream exited").await
                }
                () = writing => self.exit("the upstream closed its input").await,
                () = channel.shared.dropped.cancelled() => "the upstream was stopped".into(),
            }
        };
        channel.close(&cause);

        _ = timeout(NOTICE, self.child.wait()).await;
        _ = kill_process_group(self.group, Signal::TERM);
        _ = timeout(NOTICE, self.child.wait()).await;
        _ = kill_process_group(self.group, Signal::KILL);
        // The child itself may have left the group.
        _ = self.child.kill().await;
        _ = self.warden.wait().await;
    }

    async fn exit(&mut self, otherwise: &str) -> String {
        match timeout(SETTLE, self.child.wait()).await {
            Ok(Ok(status)) => format!("the upstream exited ({status})"),
            _ => otherwise.into(),
        }
    }
}

/// Reads to the end of the output, or to a problem that ends the process.
async fn read(channel: &Arc<Channel>, output: ChildStdout) -> Option<String> {
    let shared = &channel.shared;
    let mut lines = Lines::new(output, shared.max_message_bytes());
    loop {
        match lines.next().await.ok()?? {
            Line::TooLong(Some(id)) => channel.skipped(&id),
            Line::TooLong(None) => return Some(shared.flooded()),
            Line::Text(line) => {
                // Before the introduction a line holds nobody's data, and many servers print a banner.
                let early = !shared.introduced.initialized();
                let start = early
                    .then(|| String::from_utf8_lossy(&line[..line.len().min(200)]).into_owned());
                match (message::text(line).and_then(|text| channel.receive(&text)), start) {
                    (Ok(()), _) => {}
                    (Err(_), Some(start)) => {
                        tracing::warn!(
                            "the upstream printed a line that is not JSON: {:?}",
                            start.trim()
                        );
                    }
                    (Err(_), None) => {
                        return Some(
                            "the upstream printed a line that is not JSON on its standard output"
                                .into(),
                        );
                    }
                }
            }
        }
    }
}
