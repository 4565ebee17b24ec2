//! The server of `--demo`: an ordinary MCP server that runs in the gateway's own process.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::{self, AbortHandle, BoxStream};

use crate::options::Upstream;
use crate::wire::protocol::{self, tool_error, tool_text};
use crate::wire::{Json, Message, Object, Outcome, RpcError, message};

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

type Messages = BoxStream<'static, String>;

/// A server with the tools `echo`, `countdown` and `greet`.
pub fn upstream() -> Upstream {
    Upstream::InProcess(Arc::new(serve))
}

fn serve(input: Messages) -> Messages {
    let mut countdowns = Countdowns::default();
    let replies = input.map(move |text| match Message::read(&Json::raw(text)) {
        Ok(Message::Request { id, method, params }) => {
            if method == "tools/call" && params.string("name").as_deref() == Some("countdown") {
                return countdowns.start(id, &params);
            }
            only(message::response(Some(&id), reply(&method, &params).as_ref()))
        }
        Ok(Message::Notification { method, params }) if method == "notifications/cancelled" => {
            params.get("requestId").inspect(|id| countdowns.cancel(id));
            stream::empty().boxed()
        }
        _ => stream::empty().boxed(),
    });
    replies.flatten_unordered(None).boxed()
}

fn only(message: String) -> Messages {
    stream::iter([message]).boxed()
}

fn reply(method: &str, params: &Object) -> Outcome {
    match method {
        "server/discover" => {
            let info = Object::new()
                .with("name", "mcp-durable-demo")
                .with("version", env!("CARGO_PKG_VERSION"));
            Ok(protocol::complete()
                .with("supportedVersions", Json::encode(&[protocol::CURRENT]))
                .with("capabilities", Json::literal(r#"{"tools":{}}"#))
                .with("_meta", Object::new().with(protocol::SERVER_INFO, info)))
        }
        "tools/list" => Ok(protocol::complete().with("tools", Json::literal(TOOLS))),
        "tools/call" => match params.string("name").unwrap_or_default().as_ref() {
            "echo" => Ok(argument(params, "text")
                .filter(Json::is_string)
                .map_or_else(|| tool_error("text must be a string"), tool_text)),
            "greet" => greet(params),
            name => Err(RpcError::invalid_params(format!("unknown tool: {name:.200}"))),
        },
        _ => Err(RpcError::method_not_found(method)),
    }
}

fn argument(params: &Object, name: &str) -> Option<Json> {
    params.object("arguments")?.remove(name)
}

fn greet(params: &Object) -> Outcome {
    let Some(answer) = params.object("inputResponses").and_then(|it| it.object("name")) else {
        let capabilities = params.object("_meta").and_then(|it| it.object(protocol::CAPABILITIES));
        if !capabilities.is_some_and(|it| it.has("elicitation")) {
            return Err(RpcError::missing_capability(Json::literal(r#"{"elicitation":{}}"#)));
        }
        return Ok(Object::new()
            .with("resultType", "input_required")
            .with("inputRequests", Object::new().with("name", Json::literal(QUESTION))));
    };
    let form = answer.object("content").unwrap_or_default();
    let name = form.string("name").unwrap_or("stranger".into());
    Ok(tool_text(format!("Hello, {name}!").as_str()))
}

/// The countdowns that a client may cancel, by their requests' ids.
#[derive(Default)]
struct Countdowns(HashMap<String, AbortHandle>);

impl Countdowns {
    fn start(&mut self, id: Json, params: &Object) -> Messages {
        let seconds = argument(params, "seconds").map_or(Some(5.0), |it| it.decode::<f64>());
        let Some(length) = seconds.and_then(|it| Duration::try_from_secs_f64(it).ok()) else {
            let result = tool_error("seconds must be a number, zero or more");
            return only(message::response(Some(&id), Ok(&result)));
        };
        // Those that have ended are cleared out whenever the map would otherwise grow.
        if self.0.len() == self.0.capacity() {
            self.0.retain(|_, countdown| !countdown.is_aborted());
        }
        let (handle, registration) = AbortHandle::new_pair();
        self.0.insert(id.text().into(), handle.clone());

        let token = params.object("_meta").and_then(|mut meta| meta.remove("progressToken"));
        let began = tokio::time::Instant::now();
        let total = length.as_secs_f64().ceil() as u64;
        let ticks = stream::iter(0..total).filter_map(move |second| {
            let progress = token.clone().map(|token| {
                let params = Object::new()
                    .with("progressToken", token)
                    .with("progress", second)
                    .with("total", total)
                    .with("message", format!("{} s left", total - second).as_str());
                message::notification("notifications/progress", &params)
            });
            async move {
                tokio::time::sleep_until(began + Duration::from_secs(second)).await;
                progress
            }
        });
        let end = stream::once(async move {
            tokio::time::sleep(length.saturating_sub(began.elapsed())).await;
            handle.abort();
            message::response(Some(&id), Ok(&tool_text("Lift-off!")))
        });
        stream::Abortable::new(ticks.chain(end), registration).boxed()
    }

    fn cancel(&mut self, id: &Json) {
        self.0.remove(id.text()).inspect(|countdown| countdown.abort());
    }
}
