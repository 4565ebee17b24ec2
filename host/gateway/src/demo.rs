//! The tools of `--demo`. The ones that take time are written on the library's [`Worker`].

use std::time::Duration;

use super::wire::protocol::{self, tool_error, tool_text};
use super::wire::{Json, Object, Outcome, RpcError};
use mcp_durable::{Exchange, Question, Worker};

const TOOLS: &str = r#"[
{"name":"echo","description":"Returns its text at once.",
"inputSchema":{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]},
"annotations":{"readOnlyHint":true}},
{"name":"countdown","description":"Counts down for some seconds, with a status message for each.",
"inputSchema":{"type":"object","properties":{"seconds":{"type":"number","minimum":0,"default":5}}},
"annotations":{"readOnlyHint":true}},
{"name":"greet","description":"Asks for a name, waits as long as it takes, then says hello.",
"inputSchema":{"type":"object"},
"annotations":{"readOnlyHint":true}}
]"#;

const QUESTION: &str = r#"{"method":"elicitation/create","params":{"mode":"form","message":"What is your name?",
"requestedSchema":{"type":"object","properties":{"name":{"type":"string"}},"required":["name"]}}}"#;

/// Whether a tool can only run in a task.
pub fn needs_worker(tool: &str) -> bool {
    matches!(tool, "countdown" | "greet")
}

/// Answers whatever needs no task.
pub fn reply(method: &str, params: &Object) -> Outcome {
    match method {
        "server/discover" => {
            let info = Object::new()
                .with("name", "mcp-durable-demo")
                .with("version", env!("CARGO_PKG_VERSION"));
            Ok(protocol::complete()
                .with("supportedVersions", protocol::revisions())
                .with("capabilities", Json::literal(r#"{"tools":{}}"#))
                .with("_meta", Object::new().with(protocol::SERVER_INFO, info)))
        }
        "tools/list" => Ok(protocol::complete().with("tools", Json::literal(TOOLS))),
        "tools/call" => match params.string("name").unwrap_or_default().as_ref() {
            "echo" => Ok(argument(params, "text")
                .filter(Json::is_string)
                .map_or_else(|| tool_error("text must be a string"), tool_text)),
            name => Err(RpcError::invalid_params(format!("unknown tool: {name:.200}"))),
        },
        _ => Err(RpcError::method_not_found(method)),
    }
}

/// Runs a tool in a task. `None` means that the task is parked.
pub async fn work(
    worker: &Worker,
    params: &Object,
    exchanges: &[Exchange],
) -> Result<Option<Object>, RpcError> {
    match params.string("name").as_deref() {
        Some("countdown") => Ok(Some(Box::pin(countdown(worker, params)).await?)),
        Some("greet") => Ok(Box::pin(greet(worker, exchanges)).await?),
        _ => reply("tools/call", params).map(Some),
    }
}

fn argument(params: &Object, name: &str) -> Option<Json> {
    params.object("arguments")?.remove(name)
}

async fn countdown(worker: &Worker, params: &Object) -> mcp_durable::Result<Object> {
    let seconds = argument(params, "seconds").map_or(Some(5.0), |seconds| seconds.decode::<f64>());
    let Some(mut left) = seconds.and_then(|it| Duration::try_from_secs_f64(it).ok()) else {
        return Ok(tool_error("seconds must be a number, zero or more"));
    };
    while !left.is_zero() {
        worker.set_message(format!("{} s left", left.as_secs_f64().ceil())).await?;
        let step = left.min(Duration::from_secs(1));
        tokio::time::sleep(step).await;
        left -= step;
    }
    Ok(tool_text("Lift-off!"))
}

async fn greet(worker: &Worker, exchanges: &[Exchange]) -> mcp_durable::Result<Option<Object>> {
    let Some(answer) = exchanges.first().and_then(|exchange| exchange.response.clone()) else {
        worker.park(vec![Question::new("name", QUESTION)], "null", Duration::ZERO).await?;
        return Ok(None);
    };
    let form =
        Json::raw(answer).object().and_then(|answer| answer.object("content")).unwrap_or_default();
    let name = form.string("name").unwrap_or("stranger".into());
    Ok(Some(tool_text(format!("Hello, {name}!").as_str())))
}
