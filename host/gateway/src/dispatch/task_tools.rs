//! Tasks for clients with no task support, as three tools that a model can call.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::follow::{self, Follower};
use super::tasks;
use crate::options::TaskMode;
use crate::request::{Outlet, Request};
use crate::tools::Tools;
use crate::upstream;
use crate::wire::protocol::{self, tool_error, tool_text};
use crate::wire::{Json, Object, Outcome};
use mcp_durable::{Status, Store, Task};

/// Under the minute after which most clients give a request up.
const DEFAULT_WAIT: f64 = 45.0;
const MAX_WAIT: f64 = 3600.0;

const TOOLS: &str = r#"[
{"name":"task_wait",
"description":"Waits for a task that another tool started. Returns that tool's result, or the task's questions, or says that it is still running.",
"inputSchema":{"type":"object","properties":{"taskId":{"type":"string"},
"seconds":{"type":"number","minimum":0,"default":45,"description":"The longest time to wait."}},"required":["taskId"]},
"annotations":{"readOnlyHint":true}},
{"name":"task_answer",
"description":"Answers a task's questions, then waits as task_wait does. Ask the user for anything that is theirs to decide.",
"inputSchema":{"type":"object","properties":{"taskId":{"type":"string"},
"answers":{"type":"object","description":"A response for each question's key. For a form: {\"action\":\"accept\",\"content\":{...}}, or {\"action\":\"decline\"}.",
"additionalProperties":{"type":"object"}},
"seconds":{"type":"number","minimum":0,"default":45,"description":"The longest time to wait."}},"required":["taskId","answers"]}},
{"name":"task_cancel",
"description":"Cancels a task and stops its tool.",
"inputSchema":{"type":"object","properties":{"taskId":{"type":"string"}},"required":["taskId"]},
"annotations":{"idempotentHint":true}}
]"#;

pub fn is_one(tool: &str) -> bool {
    matches!(tool, "task_wait" | "task_answer" | "task_cancel")
}

/// Tells the upstream that forms can be answered, and gives the capabilities as they were.
pub fn declare_questions(call: &mut upstream::Request) -> Object {
    let declared = call.capabilities();
    if !declared.has("elicitation") {
        call.meta
            .set(protocol::CAPABILITIES, declared.clone().with("elicitation", protocol::EMPTY));
    }
    declared
}

/// The result of a call whose task is still running, or has questions.
pub fn unfinished(task: &Task) -> Object {
    let Task { id, message, .. } = task;
    let text = if task.status == Status::InputRequired {
        let questions = tasks::questions(task.questions.clone()).text();
        format!(
            "Task {id} has questions. Call task_answer with this taskId and an answer for each key: {questions}"
        )
    } else {
        let status = message.as_ref().map(|message| format!(" ({message})")).unwrap_or_default();
        format!(
            "Task {id} is still running{status}. Call task_wait with this taskId for its result."
        )
    };
    let about = Object::new().with("taskId", id.as_str()).with("status", task.status.as_str());
    tool_text(text.as_str()).with("structuredContent", about)
}

pub struct TaskTools {
    pub store: Store,
    pub tools: Arc<Tools>,
    pub draining: CancellationToken,
}

impl TaskTools {
    pub fn amend_list(&self, page: &mut Object, has_tasks: bool, is_first: bool) {
        if has_tasks {
            return;
        }
        let listed = |tools: &Json| tools.items().unwrap_or_default();
        let amend = |tool: Json| {
            let mut tool = tool.object()?;
            let name = tool.string("name").filter(|name| !is_one(name))?;
            // A client would refuse a task's id for not fitting the schema.
            if self.tools.mode(&name) != TaskMode::Never {
                tool.remove("outputSchema");
            }
            Some(Json::from(tool))
        };
        let mut tools: Vec<_> =
            page.get("tools").map(listed).into_iter().flatten().filter_map(amend).collect();
        if is_first {
            tools.extend(listed(&Json::literal(TOOLS)));
        }
        page.set("tools", Json::encode(&tools));
    }

    /// A failure is a tool's error, so that the model reads it.
    pub async fn call(&self, request: &Request, outlet: &Outlet) -> Outcome {
        Ok(self.run(request, outlet).await.unwrap_or_else(|error| tool_error(&error.to_string())))
    }

    async fn run(&self, request: &Request, outlet: &Outlet) -> Outcome {
        let arguments = request.call.params.object("arguments").unwrap_or_default();
        let Some(id) = arguments.string("taskId") else {
            return Ok(tool_error("taskId must be a string"));
        };
        let mut seconds = arguments.get("seconds").and_then(Json::decode).unwrap_or(DEFAULT_WAIT);
        match &*request.required("name")? {
            "task_answer" => {
                let Ok(answers) = tasks::answers(arguments.get("answers")) else {
                    return Ok(tool_error(
                        "answers must be an object, with a response for each key",
                    ));
                };
                self.store.answer(&request.owner, &id, answers).await?;
            }
            "task_cancel" => {
                self.store.cancel(&request.owner, &id).await?;
                seconds = 0.0;
            }
            _ => {}
        }
        let deadline = Instant::now() + Duration::from_secs_f64(seconds.clamp(0.0, MAX_WAIT));
        let mut follower = Follower::new(&self.store, request, &id, outlet, 0.0);
        // A node that is shutting down tells how the task stands, and the next wait goes elsewhere.
        let task =
            match self.draining.run_until_cancelled(follower.until_needed(Some(deadline))).await {
                Some(task) => task?,
                None => self.store.get(&request.owner, &id).await?,
            };
        match task.status {
            Status::Working | Status::InputRequired => Ok(unfinished(&task)),
            Status::Cancelled => Ok(tool_text(format!("Task {id} was cancelled.").as_str())),
            Status::Completed | Status::Failed => follow::outcome(task),
        }
    }
}
