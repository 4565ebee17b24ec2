//! Why the upstream gave no reply.

use std::process::ExitStatus;
use std::time::Duration;

use http::StatusCode;

/// Its text is for people, and may reach a client. Decisions go by the case.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Cause {
    #[error("cannot start {program}: {reason}")]
    CannotStart { program: String, reason: String },
    #[error("the upstream did not answer within {0:?} of starting (start-timeout)")]
    StartTimeout(Duration),
    #[error("the upstream speaks revision {0:?}, which mcp-durable does not")]
    UnknownRevision(String),
    /// It answered one of the gateway's own requests with an error.
    #[error("{0}")]
    Refused(String),

    /// `calls` is how many clients' calls were in the process.
    #[error("the upstream exited ({status})")]
    Exited { status: ExitStatus, calls: usize },
    #[error("the upstream closed its {0}")]
    Closed(&'static str),
    #[error("the upstream has answered nothing for {0:?}")]
    Hung(Duration),
    #[error("the upstream is not reading its input")]
    NotReading,
    #[error("the upstream was stopped")]
    Stopped,
    #[error("all {0} upstream processes are busy (max-processes)")]
    NoProcessFree(usize),
    #[error("the gateway's client has not introduced itself yet")]
    NoClientYet,
    #[error("the upstream is starting again, to be told of the gateway's client")]
    ClientArrived,

    /// No connection could be made, so nothing was sent.
    #[error("the connection to the upstream failed: {0}")]
    Unreachable(String),
    /// The connection failed after the request may have left.
    #[error("the connection to the upstream failed: {0}")]
    Disconnected(String),
    #[error("the upstream answered HTTP {status}{}{route}", cure(*status))]
    Http { status: StatusCode, route: String },
    #[error("the upstream's response ended before its reply")]
    NoReply,
    #[error("the upstream no longer knows the gateway's session")]
    SessionLost,
    #[error("the upstream no longer speaks the revision that it began with")]
    RevisionChanged,
    #[error("the upstream asks for messages at another origin than its own")]
    ForeignOrigin,
    #[error("the upstream sent over {0} bytes at once (max-result-bytes)")]
    EventTooLarge(usize),
}

impl Cause {
    /// Whether a process died with other work in it, so that this call may be a bystander.
    pub fn has_other_suspects(&self) -> bool {
        matches!(self, Self::Exited { calls: 2.., .. } | Self::Hung(_))
    }
}

fn cure(status: StatusCode) -> &'static str {
    match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            "; give its credentials with --upstream-header"
        }
        _ => "",
    }
}
