//! What happens to a request.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::cause::Cause;
use super::question::Question;
use crate::wire::{Object, Outcome, RpcError};

/// Something that happens to a request. The last four end it.
pub enum Event {
    /// The parameters of a progress notification.
    Progress(Object),
    /// The parameters of a log notification.
    Log(Object),
    /// The method and parameters of any other notification for this caller alone.
    Notification(String, Object),
    /// The upstream asks something, and keeps the call open meanwhile.
    Question(Box<Question>),
    /// An HTTP upstream runs the call as a task of its own. The call goes on following that task,
    /// and with this any other node could.
    Task(Box<UpstreamTask>),
    Reply(Outcome),
    /// The upstream turned the request away without starting it, and asks for a later try.
    Busy {
        cause: Cause,
        retry_after: Option<Duration>,
    },
    /// The upstream failed, and may have begun the work.
    Lost(Cause),
    /// The work has certainly not begun.
    Unsent(Cause),
}

/// All that a node needs to follow a task of the upstream. It is stored, so fields may only be
/// added, and must then be optional.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UpstreamTask {
    pub id: String,
    pub affinity: Affinity,
}

/// What leads an HTTP request to the same session and replica as an earlier one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Affinity {
    /// `None` for the current revision.
    pub revision: Option<String>,
    pub session: Option<String>,
    /// Each as `name=value`.
    pub cookies: Vec<String>,
}

/// How one message to the upstream ended.
pub type Ending = Result<Outcome, Failure>;

pub enum Failure {
    Rejected(Box<Rejection>),
    Busy { cause: Cause, retry_after: Option<Duration> },
    Lost(Cause),
    Unsent(Cause),
}

/// An HTTP status from 300 to 499. It may be about the request, or about the whole session.
pub struct Rejection {
    pub status: http::StatusCode,
    pub cause: Cause,
    /// The JSON-RPC error in the body.
    pub error: Option<RpcError>,
    /// Whether that error has the request's id, which makes it the request's reply.
    pub is_reply: bool,
}

impl Rejection {
    pub fn into_error(self) -> RpcError {
        self.error.unwrap_or_else(|| RpcError::internal(self.cause.to_string()))
    }
}

impl Failure {
    pub fn into_cause(self) -> Cause {
        match self {
            Self::Rejected(rejection) => match rejection.error {
                Some(error) => refused(&error),
                None => rejection.cause,
            },
            Self::Busy { cause, .. } | Self::Lost(cause) | Self::Unsent(cause) => cause,
        }
    }

    /// The result of one of the gateway's own requests, or why there is none.
    pub fn flatten(ending: Ending) -> Result<Object, Cause> {
        ending.map_err(Self::into_cause)?.map_err(|error| refused(&error))
    }
}

fn refused(error: &RpcError) -> Cause {
    Cause::Refused(format!("{error:.500}").escape_debug().to_string())
}

impl From<Ending> for Event {
    fn from(ending: Ending) -> Self {
        match ending {
            Ok(outcome) => Self::Reply(outcome),
            Err(Failure::Rejected(rejection)) => Self::Reply(Err(rejection.into_error())),
            Err(Failure::Busy { cause, retry_after }) => Self::Busy { cause, retry_after },
            Err(Failure::Lost(cause)) => Self::Lost(cause),
            Err(Failure::Unsent(cause)) => Self::Unsent(cause),
        }
    }
}
