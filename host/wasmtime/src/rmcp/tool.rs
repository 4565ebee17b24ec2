//! A tool that runs as a task.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use rmcp::ErrorData;
use rmcp::model::{JsonObject, Tool};
use rmcp::schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::context::{Outcome, TaskContext};
use crate::Ttl;
use crate::mcp::{RepeatSetting, Safety};

/// A tool with its arguments read, ready to run.
pub(super) type Prepared =
    Box<dyn FnOnce(TaskContext) -> BoxFuture<'static, Result<Outcome, ErrorData>> + Send>;

type Prepare = dyn Fn(&JsonObject) -> serde_json::Result<Prepared> + Send + Sync;

/// A tool that runs as a task. A client without the tasks extension waits for an ordinary reply.
#[must_use]
pub struct TaskTool {
    /// What `tools/list` says, to which a title, annotations or an output schema may be added.
    pub definition: Tool,
    pub(super) prepare: Box<Prepare>,
    repeat: RepeatSetting,
    pub(super) required: bool,
    pub(super) ttl: Option<Ttl>,
    pub(super) keep: Option<Duration>,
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
        let prepare = move |arguments: &JsonObject| -> serde_json::Result<Prepared> {
            let (run, arguments) = (run.clone(), Arguments::deserialize(arguments)?);
            Ok(Box::new(move |task| run(arguments, task).ok_into().boxed()))
        };
        Self {
            definition: Tool::new(name, description, JsonObject::new())
                .with_input_schema::<Arguments>(),
            prepare: Box::new(prepare),
            repeat: RepeatSetting::ByHints,
            required: false,
            ttl: None,
            keep: None,
        }
    }

    /// Declares it safe to start over, at any time, when its node dies.
    ///
    /// With no such setting its annotations decide: a read-only tool runs again, an idempotent one
    /// does within a minute, and any other fails.
    pub fn repeatable(self) -> Self {
        Self { repeat: RepeatSetting::Repeatable, ..self }
    }

    /// Declares that it must never start over, whatever its annotations say.
    pub fn not_repeatable(self) -> Self {
        Self { repeat: RepeatSetting::NotRepeatable, ..self }
    }

    /// Declares that it has its effects only inside [steps](TaskContext::step), so that it may be
    /// replayed from the top on any node. It then holds no node while it sleeps or asks.
    pub fn resumable(self) -> Self {
        Self { repeat: RepeatSetting::Resumable, ..self }
    }

    /// Refuses clients without the tasks extension, with error -32021.
    pub fn required(self) -> Self {
        Self { required: true, ..self }
    }

    /// Sets the task's deadline. Without one the store's applies, and moves to allow for sleeps and
    /// for a resumable tool's questions.
    pub fn ttl(self, ttl: impl Into<Ttl>) -> Self {
        Self { ttl: Some(ttl.into()), ..self }
    }

    /// Sets how long the task is kept once it has finished.
    pub fn keep(self, keep: Duration) -> Self {
        Self { keep: Some(keep), ..self }
    }

    pub(super) fn safety(&self) -> Safety {
        let hints = self.definition.annotations.as_ref();
        let read_only = hints.is_some_and(|it| it.read_only_hint == Some(true));
        let idempotent = hints.is_some_and(|it| it.idempotent_hint == Some(true));
        Safety::of(read_only, idempotent, self.repeat)
    }
}
