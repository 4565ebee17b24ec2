//! Tasks as tools that a model can call.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::fetch;
use super::follow::{self, Follower};
use super::{task_list, tasks};
use crate::options::TaskMode;
use crate::request::{Outlet, Request};
use crate::runner::Runner;
use crate::tools::Tools;
use crate::upstream;
use crate::wire::protocol::{self, tool_error, tool_text};
use crate::wire::{Json, Object, Outcome, RpcError};
use mcp_durable::{Question, Status, Store, Task, mcp};

/// Under the minute after which most clients give a request up.
const DEFAULT_WAIT: f64 = 45.0;
const MAX_WAIT: f64 = 3600.0;

const WAIT: Json = Json::literal(
    r#"{"name":"task_wait",
"description":"Waits for a task that another tool started. Returns that tool's result, or says that it is still running.",
"inputSchema":{"type":"object","properties":{"taskId":{"type":"string"},
"seconds":{"type":"number","minimum":0,"default":45,"description":"The longest time to wait."}},"required":["taskId"]},
"annotations":{"readOnlyHint":true}}"#,
);
const ANSWER: Json = Json::literal(
    r#"{"name":"task_answer",
"description":"Answers a task's questions, then waits as task_wait does. Ask the user for anything that is theirs to decide.",
"inputSchema":{"type":"object","properties":{"taskId":{"type":"string"},
"answers":{"type":"object","description":"A response for each question's key: {\"action\":\"accept\",\"content\":{...}}, or {\"action\":\"decline\"}.",
"additionalProperties":{"type":"object"}},
"seconds":{"type":"number","minimum":0,"default":45,"description":"The longest time to wait."}},"required":["taskId","answers"]}}"#,
);
const CANCEL: Json = Json::literal(
    r#"{"name":"task_cancel",
"description":"Cancels a task and stops its tool.",
"inputSchema":{"type":"object","properties":{"taskId":{"type":"string"}},"required":["taskId"]},
"annotations":{"idempotentHint":true}}"#,
);

/// The capabilities of a client that can show forms and nothing else. A model stands in for no more.
const FORMS: &str = r#"{"elicitation":{"form":{}}}"#;
const A_FORM: &str = r#"{"method":"elicitation/create"}"#;

pub fn is_one(tool: &str) -> bool {
    matches!(tool, "task_list" | "task_wait" | "task_answer" | "task_cancel")
}

pub fn lacks_forms(capabilities: &Object) -> bool {
    mcp::check_question(A_FORM, &capabilities.text()).is_err()
}

fn is_form(question: &Question) -> bool {
    mcp::check_question(&question.request, FORMS).is_ok()
}

/// Tells the upstream that forms can be answered, and gives the capabilities as they were.
pub fn declare_forms(call: &mut upstream::Request) -> Object {
    let declared = call.capabilities();
    if lacks_forms(&declared) {
        let mut elicitation = declared.object("elicitation").unwrap_or_default();
        elicitation.set("form", protocol::EMPTY);
        let mut widened = declared.clone();
        widened.set("elicitation", elicitation);
        call.meta.set(protocol::CAPABILITIES, widened);
    }
    declared
}

/// The result of a call whose task has not ended. The model sees a question only if it may answer.
pub fn unfinished(task: &Task, model_answers: bool) -> Object {
    let Task { id, message, .. } = task;
    let forms = task.questions.iter().filter(|it| model_answers && is_form(it));
    let forms = tasks::questions(forms.cloned().collect());
    let text = if !forms.is_empty() {
        format!(
            "Task {id} has questions. Call task_answer with this taskId and an answer for each key: {}",
            forms.text()
        )
    } else if task.status == Status::InputRequired {
        format!(
            "Task {id} is waiting for an answer from the user. Calling task_wait with this taskId \
             asks them, in a client that can show the question."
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
    pub runner: Arc<Runner>,
    pub tools: Arc<Tools>,
    pub draining: CancellationToken,
}

/// What a request's page of `tools/list` gains and loses.
pub struct Amendment {
    added: Vec<Json>,
    /// Whether a call may return a task's id in place of its result.
    returns_ids: bool,
}

impl TaskTools {
    /// Whether the model fills in this client's forms. A person who can be asked always is.
    fn model_answers(&self, request: &Request) -> bool {
        self.tools.model_answers && !request.has_tasks && lacks_forms(&request.call.capabilities())
    }

    pub fn amendment(&self, request: &Request) -> Amendment {
        let mut added = Vec::new();
        if !request.call.params.has("cursor") {
            added.push(WAIT);
            added.extend(self.model_answers(request).then_some(ANSWER));
            added.extend([CANCEL, task_list::TOOL]);
        }
        Amendment { added, returns_ids: !request.has_tasks }
    }

    pub fn amend(&self, page: &mut Object, amendment: Amendment) {
        let amend = |tool: Json| {
            let mut tool = tool.object()?;
            let name = tool.string("name").filter(|name| !is_one(name))?;
            // A client would refuse a task's id for not fitting the schema.
            if amendment.returns_ids && self.tools.mode(&name) != TaskMode::Never {
                tool.remove("outputSchema");
            }
            Some(Json::from(tool))
        };
        let listed = page.get("tools").and_then(Json::items).unwrap_or_default();
        let mut tools: Vec<_> = listed.into_iter().filter_map(amend).collect();
        tools.extend(amendment.added);
        page.set("tools", Json::encode(&tools));
    }

    /// A failure is a tool's error, so that the model reads it.
    pub async fn call(&self, request: &Request, outlet: &Outlet) -> Outcome {
        Ok(self.run(request, outlet).await.unwrap_or_else(|error| tool_error(&error.to_string())))
    }

    async fn run(&self, request: &Request, outlet: &Outlet) -> Outcome {
        let arguments = request.call.params.object("arguments").unwrap_or_default();
        let tool = request.required("name")?;
        if tool == "task_list" {
            return task_list::call(&self.store, &request.owner, &arguments).await;
        }
        let Some(id) = arguments.string("taskId") else {
            return Ok(tool_error("taskId must be a string"));
        };
        let mut seconds = arguments.get("seconds").and_then(Json::decode).unwrap_or(DEFAULT_WAIT);
        if request.call.params.has("inputResponses") {
            // These come from the client, which has shown the questions of an earlier wait.
            tasks::store_responses(&self.store, request, &id).await?;
        } else if tool == "task_answer" {
            self.answer(request, &id, arguments.get("answers")).await?;
        } else if tool == "task_cancel" {
            self.runner.cancel(&request.owner, &id).await?;
            seconds = 0.0;
        }

        let wait = Duration::from_secs_f64(seconds.clamp(0.0, MAX_WAIT));
        let mut follower = Follower::new(&self.store, request, &id, outlet);
        // A node that is shutting down tells how the task stands, and the next wait goes elsewhere.
        let task = match self.draining.run_until_cancelled(follower.follow(Some(wait))).await {
            Some(task) => task?,
            None => fetch::get(&self.store, &request.owner, &id, outlet).await?,
        };
        match task.status {
            Status::Working | Status::InputRequired => Ok(follower
                .interim(&task)
                .unwrap_or_else(|| unfinished(&task, self.model_answers(request)))),
            Status::Cancelled => Ok(tool_text(format!("Task {id} was cancelled.").as_str())),
            Status::Completed | Status::Failed => follow::outcome(task),
        }
    }

    /// Stores the model's answers if all of them fit. The first answer to a question is final, so
    /// a malformed one must be refused while it can still be corrected.
    async fn answer(
        &self,
        request: &Request,
        id: &str,
        answers: Option<&Json>,
    ) -> Result<(), RpcError> {
        let refuse = |why: &str| RpcError::invalid_params(why);
        if !self.model_answers(request) {
            return Err(refuse("only the user can answer this task: call task_wait to ask them"));
        }
        let answers = tasks::answers(answers)
            .map_err(|_| refuse("answers must be an object, with a response for each key"))?;
        let task = self.store.get(&request.owner, id).await?;
        for answer in &answers {
            let key = &answer.key;
            let form = task.questions.iter().find(|it| it.key == *key && is_form(it));
            let form =
                form.ok_or_else(|| refuse(&format!("the task has no open form {key:.100?}")))?;
            mcp::check_answer(&form.request, &answer.response).map_err(|error| {
                refuse(&format!("{key}: {error}. Nothing was stored; call task_answer again"))
            })?;
        }
        Ok(self.store.answer(&request.owner, id, answers).await?)
    }
}
