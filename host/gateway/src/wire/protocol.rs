//! MCP's revisions, reserved names and the few rules that both sides of the gateway share.

use super::{Json, Object};

/// The revision that the gateway works in.
pub const CURRENT: &str = "2026-07-28";
/// The revisions that open with `initialize`, newest first.
pub const OLDER: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
pub const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
pub const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";
pub const TASKS: &str = "io.modelcontextprotocol/tasks";

/// What only the gateway may tell an upstream. A client's copies are removed.
pub const OWNER: &str = "mcp-durable/owner";
pub const TASK_ID: &str = "mcp-durable/taskId";
pub const ATTEMPT: &str = "mcp-durable/attempt";
/// From a client. The same key from the same owner gives the same task again.
pub const IDEMPOTENCY_KEY: &str = "mcp-durable/idempotencyKey";

pub const COMPLETE: Json = Json::literal(r#""complete""#);
pub const EMPTY: Json = Json::literal("{}");

/// How the gateway introduces itself.
pub const GATEWAY_INFO: Json = Json::literal(concat!(
    r#"{"name":"mcp-durable","version":""#,
    env!("CARGO_PKG_VERSION"),
    r#""}"#
));

/// Every revision that clients may use, newest first.
pub fn revisions() -> Json {
    Json::encode(&[&[CURRENT][..], &OLDER].concat())
}

/// The start of an ordinary result.
pub fn complete() -> Object {
    Object::new().with("resultType", COMPLETE)
}

/// The result of a tool that has one thing to say, in a JSON string.
pub fn tool_text(text: impl Into<Json>) -> Object {
    let content = [r#"[{"type":"text","text":"#, text.into().text(), "}]"].concat();
    complete().with("content", Json::raw(content))
}

/// The result of a tool that could not do its job.
pub fn tool_error(text: &str) -> Object {
    tool_text(text).with("isError", Json::literal("true"))
}

/// Whether a result is an `input_required` one.
pub fn is_interim(result: &Object) -> bool {
    result.string("resultType").as_deref() == Some("input_required")
}

/// Whether a server may ask questions before it answers this method.
pub fn is_call(method: &str) -> bool {
    matches!(method, "tools/call" | "prompts/get" | "resources/read")
}

/// Whether an output schema allows only objects, as revisions before 2026-07-28 demand.
pub fn describes_object(schema: &Json) -> bool {
    schema.object().is_some_and(|it| it.string("type").as_deref() == Some("object"))
}

/// The parameter that names what a method acts on.
pub fn name_parameter(method: &str) -> Option<&'static str> {
    match method {
        "tools/call" | "prompts/get" => Some("name"),
        "resources/read" => Some("uri"),
        "tasks/get" | "tasks/update" | "tasks/cancel" => Some("taskId"),
        _ => None,
    }
}

/// The log levels, least severe first.
pub const LEVELS: [&str; 8] =
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

/// A log level's place in [`LEVELS`].
pub fn severity(level: &Json) -> Option<usize> {
    let level = level.string()?;
    LEVELS.iter().position(|known| *known == level)
}
