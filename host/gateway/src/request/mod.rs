//! A client's request as the middle of the gateway sees it: in the current revision's form,
//! whichever revision the client speaks.

mod outlet;

use std::borrow::Cow;
use std::sync::Arc;

pub use self::outlet::Outlet;
use crate::upstream;
use crate::wire::{Json, RpcError};
use mcp_durable::Question;

pub struct Request {
    pub id: Json,
    pub owner: Arc<str>,
    /// What an upstream would be sent.
    pub call: upstream::Request,
    /// Whether the client declares the tasks extension.
    pub has_tasks: bool,
    /// Whether the client understands `ttlMs` and `cacheScope`.
    pub takes_cache_hints: bool,
    pub progress_token: Option<Json>,
    /// The least severity of log line that the client wants.
    pub log_level: Option<usize>,
    /// Set for a client that cannot take questions in an `input_required` result. It is asked
    /// while its request stays open.
    pub asker: Option<Arc<dyn Asker>>,
    /// What names the request in its `requestState`, once its arguments have been dropped.
    pub state_kind: Option<String>,
}

/// Puts a task's question to a client in a message of its own. The answer may reach any node, whose
/// client edge stores it in the task.
pub trait Asker: Send + Sync {
    fn ask(&self, task: &str, question: &Question) -> Asking;
}

/// The messages for one asking of a question.
pub struct Asking {
    pub message: String,
    /// Tells the client that no answer is wanted any more.
    pub withdrawal: String,
}

impl Request {
    pub fn caller(&self) -> upstream::Caller {
        upstream::Caller { owner: self.owner.clone(), session: self.call.session }
    }

    /// A string parameter that must be there.
    pub fn required(&self, name: &str) -> Result<Cow<'_, str>, RpcError> {
        let missing =
            || RpcError::invalid_params(format!("params.{name} must be a string of valid text"));
        self.call.params.string(name).ok_or_else(missing)
    }
}
