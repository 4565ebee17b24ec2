//! A tool that runs as a task.

use std::borrow::Cow;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use rmcp::ErrorData;
use rmcp::model::{JsonObject, Tool};
use rmcp::schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{Outcome, TaskContext};
use crate::Ttl;

/// A tool with its arguments read, ready to run.
pub(super) type Job =
    Box<dyn FnOnce(TaskContext) -> BoxFuture<'static, Result<Outcome, ErrorData>> + Send>;

type Prepare = dyn Fn(&JsonObject) -> serde_json::Result<Job> + Send + Sync;

/// A tool that runs as a task. A client without the tasks extension waits for an ordinary reply.
#[must_use]
pub struct TaskTool {
    /// What `tools/list` says, to which a title, annotations or an output schema may be added.
    pub definition: Tool,
    pub(super) prepare: Box<Prepare>,
    pub(super) repeatable: bool,
    pub(super) required: bool,
    pub(super) ttl: Option<Ttl>,
}

impl TaskTool {
    /// The type of `run`'s arguments gives the input schema. It returns a `CallToolResult`, or an
    /// [`Outcome`] if it may park. An `Err` fails the task with that JSON-RPC error.
    ///
    /// A task that was parked or rerun starts `run` from the top, on any node.
    pub fn new<Arguments, Run, Output>(
        name: impl Into<Cow<'static, str>>,
        description: impl Into<Cow<'static, str>>,
        run: impl Fn(Arguments, TaskContext) -> Run + Send + Sync + 'static,
    ) -> Self
    where
        Arguments: DeserializeOwned + JsonSchema + Send + 'static,
        Run: Future<Output = Result<Output, ErrorData>> + Send + 'static,
        Output: Into<Outcome>,
    {
        let run = Arc::new(run);
        let prepare = move |arguments: &JsonObject| -> serde_json::Result<Job> {
            let (run, arguments) = (run.clone(), Arguments::deserialize(arguments)?);
            Ok(Box::new(move |task| run(arguments, task).ok_into().boxed()))
        };
        Self {
            definition: Tool::new(name, description, JsonObject::new())
                .with_input_schema::<Arguments>(),
            prepare: Box::new(prepare),
            repeatable: false,
            required: false,
            ttl: None,
        }
    }

    /// Declares it safe to run again when its node dies. Otherwise the task then fails.
    pub fn repeatable(self) -> Self {
        Self { repeatable: true, ..self }
    }

    /// Refuses clients without the tasks extension, with error -32021.
    pub fn required(self) -> Self {
        Self { required: true, ..self }
    }

    /// Replaces the store's time to live.
    pub fn ttl(self, ttl: impl Into<Ttl>) -> Self {
        Self { ttl: Some(ttl.into()), ..self }
    }
}
