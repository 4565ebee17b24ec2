//! Reading what an upstream sends, with at least the tolerance of the official SDKs.
//!
//! Between them they accept a byte order mark, bytes that are not UTF-8, batches, an id that comes
//! back as a string, and members that are null.

use crate::wire::lines::members_at_edges;
use crate::wire::{Json, Object, RpcError};

/// How much of a stray line is logged.
const EXCERPT_CHARS: usize = 200;

#[derive(Debug)]
pub enum Incoming {
    Request {
        id: Json,
        method: String,
        params: Object,
    },
    Notification {
        method: String,
        params: Object,
    },
    /// Without an id if that could be none of the gateway's.
    Response {
        id: Option<u64>,
        outcome: Result<Json, RpcError>,
    },
    /// A request or notification that cannot be used. Its id is the upstream's own.
    BadRequest {
        id: Option<Json>,
        problem: String,
    },
    BadResponse {
        id: Option<u64>,
        problem: String,
    },
    /// The start of something that is no message at all.
    Text(String),
}

/// One of the gateway's ids, or a progress token, however the upstream has written it back.
pub fn our_id(id: &Json) -> Option<u64> {
    let text = id.string().unwrap_or(id.text().into());
    let whole = |number: f64| (number >= 0.0 && number.fract() == 0.0).then_some(number as u64);
    text.parse().ok().or_else(|| text.parse().ok().and_then(whole))
}

/// Bytes that are not UTF-8 become replacement characters.
pub fn decode(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into())
}

/// Gives `each` all that is in a line, an event or a response body.
pub fn read(mut text: String, mut each: impl FnMut(Incoming)) {
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    let text = Json::raw(text);
    if let Some(envelope) = text.object() {
        return each(classify(envelope, &text));
    }
    match text.items().filter(|items| !items.is_empty()) {
        Some(batch) => batch.iter().for_each(|item| {
            each(item.object().map_or_else(|| excerpt(item.text()), |it| classify(it, item)));
        }),
        None => salvage(text.text(), each),
    }
}

/// A message that cannot be read whole, judged by the members at its two ends.
pub fn unreadable(mut edges: Object, problem: String) -> Incoming {
    let id = edges.remove("id");
    if is_request(&edges) {
        Incoming::BadRequest { id, problem }
    } else {
        Incoming::BadResponse { id: id.as_ref().and_then(our_id), problem }
    }
}

fn is_request(envelope: &Object) -> bool {
    let is_response = envelope.has("result") || envelope.has("error");
    !is_response && envelope.count("method") + envelope.count("params") > 0
}

fn classify(mut envelope: Object, text: &Json) -> Incoming {
    let is_json_rpc = envelope.has("jsonrpc");
    let id = envelope.remove("id");
    if is_request(&envelope) {
        // Structured log lines have members called "method" too.
        if !is_json_rpc {
            return excerpt(text.text());
        }
        let params = envelope.get("params").map_or(Some(Object::new()), Json::object);
        return match (envelope.string("method").map(String::from), params, id) {
            (Some(method), Some(params), Some(id)) => Incoming::Request { id, method, params },
            (Some(method), Some(params), None) => Incoming::Notification { method, params },
            (.., id) => {
                let problem = "its method must be a string, and its params an object".into();
                Incoming::BadRequest { id, problem }
            }
        };
    }
    let id = id.as_ref().and_then(our_id);
    let has_result = envelope.count("result") > 0;
    match (envelope.remove("error"), envelope.remove("result")) {
        _ if !is_json_rpc && id.is_none() => excerpt(text.text()),
        (Some(error), _) => Incoming::Response { id, outcome: Err(RpcError::relayed(&error)) },
        (None, result) if has_result => {
            Incoming::Response { id, outcome: Ok(result.unwrap_or(Json::literal("{}"))) }
        }
        _ if is_json_rpc => {
            Incoming::BadResponse { id, problem: "it has no result or error".into() }
        }
        _ => excerpt(text.text()),
    }
}

/// Looks in text that is not JSON for a reply, so that its call is not left waiting.
fn salvage(text: &str, mut each: impl FnMut(Incoming)) {
    // A tool that prints without a line break puts its text in front of the next message.
    let starts = [r#"{"jsonrpc""#, r#"{"result""#, r#"{"id""#];
    let start = starts.iter().filter_map(|start| text.find(start)).min().filter(|at| *at > 0);
    if let Some((before, rest)) = start.map(|at| text.split_at(at)) {
        let rest = Json::raw(rest.into());
        let envelope = rest.object().filter(|it| it.has("jsonrpc") && !is_request(it));
        if let Some(envelope) = envelope {
            each(excerpt(before));
            return each(classify(envelope, &rest));
        }
    }
    let edges = members_at_edges(text.as_bytes(), text.as_bytes());
    if text.trim_start().starts_with('{') && edges.has("jsonrpc") {
        each(unreadable(edges, "it is not valid JSON".into()));
    } else {
        each(excerpt(text));
    }
}

fn excerpt(text: &str) -> Incoming {
    Incoming::Text(text.trim().chars().take(EXCERPT_CHARS).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kinds(text: &str) -> String {
        let mut found = Vec::new();
        read(text.into(), |incoming| {
            found.push(match incoming {
                Incoming::Request { .. } => "request".into(),
                Incoming::Notification { .. } => "notification".into(),
                Incoming::Response { id, outcome: Ok(_) } => format!("result {id:?}"),
                Incoming::Response { id, .. } => format!("error {id:?}"),
                Incoming::BadRequest { .. } => "bad request".into(),
                Incoming::BadResponse { id, .. } => format!("bad response {id:?}"),
                Incoming::Text(_) => "text".into(),
            });
        });
        found.join(", ")
    }

    #[test]
    fn only_what_is_meant_as_a_response_can_end_a_call() {
        for (text, expected) in [
            (r#"{"jsonrpc":"2.0","id":"7","result":{},"error":null}"#, "result Some(7)"),
            ("\u{feff}{\"id\":7.0,\"result\":null}", "result Some(7)"),
            (r#"{"jsonrpc":"2.0","id":null,"error":{}}"#, "error None"),
            (
                r#"[{"jsonrpc":"2.0","method":"m"},3,{"id":7,"result":{}}]"#,
                "notification, text, result Some(7)",
            ),
            (r#"50%...{"jsonrpc":"2.0","id":7,"result":{}}"#, "text, result Some(7)"),
            (r#"{"jsonrpc":"2.0","id":7,"result":{"x":NaN}}"#, "bad response Some(7)"),
            (r#"{"jsonrpc":"2.0","id":7}"#, "bad response Some(7)"),
            (r#"{"jsonrpc":"2.0","id":7,"method":"m","params":null}"#, "request"),
            (r#"{"jsonrpc":"2.0","id":7,"method":5}"#, "bad request"),
            (r#"{"jsonrpc":"2.0","id":7,"method":"m","params":[]}"#, "bad request"),
            (r#"{"jsonrpc":"2.0","id":7,"method":"m","params":{"x":NaN}}"#, "bad request"),
            (r#"got {"jsonrpc":"2.0","id":7,"method":"tools/call"}"#, "text"),
            (r#"{"id":7,"name":"a row"}"#, "text"),
            (r#"{"level":30,"id":7,"method":"GET"}"#, "text"),
            ("[]", "text"),
        ] {
            assert_eq!(kinds(text), expected, "{text}");
        }
    }
}
