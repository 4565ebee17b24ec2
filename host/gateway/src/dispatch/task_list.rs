//! `task_list`: an owner's tasks, with enough of each for a model to pick one in a new chat.

use serde::de::IgnoredAny;

use super::tasks::timestamp;
use crate::wire::protocol::{tool_error, tool_text};
use crate::wire::{Json, Object, Outcome};
use mcp_durable::{Store, Summary};

const DEFAULT_LIMIT: u32 = 20;
const MAX_LIMIT: u32 = 100;
/// How many characters of a call's arguments are shown.
const EXCERPT: usize = 300;

pub const TOOL: Json = Json::literal(
    r#"{"name":"task_list",
"description":"Lists the user's tasks on this server, newest first, also those started in other chats. Pass a taskId to task_wait for its result.",
"inputSchema":{"type":"object","properties":{"limit":{"type":"integer","minimum":1,"maximum":100,"default":20},
"cursor":{"type":"string","description":"The nextCursor of an earlier page, for older tasks."}}},
"annotations":{"readOnlyHint":true}}"#,
);

pub async fn call(store: &Store, owner: &str, arguments: &Object) -> Outcome {
    let limit = arguments.get("limit").map_or(Some(DEFAULT_LIMIT), Json::decode);
    let Some(limit) = limit.filter(|limit| (1..=MAX_LIMIT).contains(limit)) else {
        return Ok(tool_error(&format!("limit must be a whole number from 1 to {MAX_LIMIT}")));
    };
    // Models often fill in an optional string with an empty one.
    let cursor = arguments.string("cursor").filter(|it| !it.is_empty()).map(String::from);
    let page = store.list(owner, cursor, limit).await?;
    let tasks: Vec<_> = page.tasks.iter().map(line).collect();
    let mut listing = Object::new().with("tasks", Json::encode(&tasks));
    if let Some(next) = page.next {
        listing.set("nextCursor", next.as_str());
    }
    Ok(tool_text(listing.text().as_str()).with("structuredContent", listing))
}

fn line(task: &Summary) -> Json {
    let mut line = Object::new().with("taskId", task.id.as_str()).with("tool", task.tool.as_str());
    if let Some(arguments) = excerpt(&task.call_start) {
        line.set("arguments", arguments.as_str());
    }
    line.set("status", task.status.as_str());
    if let Some(message) = &task.message {
        line.set("statusMessage", message.as_str());
    }
    if let Some(cause) = task.cause {
        line.set("cause", cause.as_str());
    }
    let line = line.with("createdAt", timestamp(task.created_at));
    line.with("lastUpdatedAt", timestamp(task.updated_at)).into()
}

/// The arguments at the start of a stored call, which may itself be cut off anywhere.
fn excerpt(call_start: &str) -> Option<String> {
    let (before, rest) = call_start.split_once(r#""arguments":"#)?;
    // Release 0.1.0 stored them inside `params`. What follows `_meta` is not the tool's.
    if before.contains(r#""_meta""#) {
        return None;
    }
    let mut values = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
    let is_whole = values.next()?.is_ok();
    let arguments = if is_whole { &rest[..values.byte_offset()] } else { rest };
    let shown: String = arguments.chars().take(EXCERPT).collect();
    Some(if is_whole && shown.len() == arguments.len() { shown } else { shown + "…" })
}

#[cfg(test)]
mod tests {
    use super::excerpt;

    #[test]
    fn an_excerpt_has_the_arguments_alone_wherever_the_call_is_cut() {
        let arguments = r#"{"a":"}\",","b":[1]}"#;
        let call = format!(r#"{{"arguments":{arguments},"otherParams":{{"_meta":{{}}}}}}"#);
        for end in 0..=call.len() {
            let shown = excerpt(&call[..end]).unwrap_or_default();
            assert!(arguments.starts_with(shown.trim_end_matches('…')), "{shown}");
        }
        assert_eq!(excerpt(&call).unwrap(), arguments);
        assert_eq!(excerpt(r#"{"otherParams":{"_meta":{"arguments":1}}}"#), None);
    }
}
