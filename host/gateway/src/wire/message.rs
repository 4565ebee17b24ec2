//! The JSON-RPC envelope.

use super::error::RpcError;
use super::json::{Json, Object};

/// One JSON-RPC message. An id is kept as it was written.
#[derive(Debug)]
pub enum Message {
    Request { id: Json, method: String, params: Object },
    Notification { method: String, params: Object },
    Response { id: Json, outcome: Result<Json, RpcError> },
}

/// Why some bytes are not a message, with their id if that much could be read.
#[derive(Debug)]
pub struct Malformed {
    pub id: Option<Json>,
    pub error: RpcError,
}

impl From<RpcError> for Malformed {
    fn from(error: RpcError) -> Self {
        Self { id: None, error }
    }
}

impl Message {
    pub fn read(text: &Json) -> Result<Self, Malformed> {
        let mut envelope = text.parse().map_err(|error| not_an_object(text, &error))?;
        let (has_id, has_null_id) = (envelope.has("id"), envelope.count("id") > 0);
        let id = envelope.remove("id").filter(|id| id.is_string() || is_number(id));
        // An id is kept until the response, which may be long after a large message was needed.
        let id = id.as_ref().map(Json::detached);
        let refuse = |why| Malformed { id: id.clone(), error: RpcError::invalid_request(why) };
        if envelope.string("jsonrpc").as_deref() != Some("2.0") {
            return Err(refuse(r#""jsonrpc" must be "2.0""#));
        }

        let Some(method) = envelope.get("method") else {
            let has_result = envelope.count("result") > 0;
            let outcome = match (envelope.remove("error"), envelope.remove("result")) {
                (Some(error), _) => Err(RpcError::relayed(&error)),
                (None, Some(result)) => Ok(result),
                (None, None) if has_result => Err(RpcError::internal("the result is null")),
                (None, None) => return Err(refuse("a message needs a method, result or error")),
            };
            return Ok(Self::Response { id: id.unwrap_or(Json::literal("null")), outcome });
        };
        let method: String =
            method.string().ok_or_else(|| refuse(r#""method" must be a string"#))?.into();
        let params = envelope.get("params").map_or(Some(Object::new()), Json::object);
        let params = params.ok_or_else(|| refuse(r#""params" must be an object"#))?;
        match id {
            Some(id) => Ok(Self::Request { id, method, params }),
            // Some clients write a null id in notifications. In a request it would hide the reply.
            None if has_id || has_null_id && !method.starts_with("notifications/") => {
                Err(refuse(r#""id" must be a string or a number"#))
            }
            None => Ok(Self::Notification { method, params }),
        }
    }
}

fn is_number(value: &Json) -> bool {
    value.text().starts_with(|first: char| first == '-' || first.is_ascii_digit())
}

fn not_an_object(text: &Json, error: &serde_json::Error) -> RpcError {
    if text.decode::<serde::de::IgnoredAny>().is_some() {
        RpcError::invalid_request("a message must be a JSON object")
    } else if error.is_data() {
        // Such an error quotes the text, which may be long or private.
        RpcError::new(RpcError::PARSE, "the message is not JSON")
    } else {
        RpcError::new(RpcError::PARSE, format!("the message is not JSON: {error}"))
    }
}

pub fn request(id: &Json, method: &str, params: &Object) -> String {
    envelope(
        &[r#""id":"#, id.text(), r#","method":"#, Json::from(method).text(), r#","params":"#],
        params,
    )
}

pub fn notification(method: &str, params: &Object) -> String {
    envelope(&[r#""method":"#, Json::from(method).text(), r#","params":"#], params)
}

/// Without an id, it answers a message whose own could not be read.
pub fn response(id: Option<&Json>, outcome: Result<&Object, &RpcError>) -> String {
    let id = id.map_or("null", Json::text);
    match outcome {
        Ok(result) => envelope(&[r#""id":"#, id, r#","result":"#], result),
        Err(error) => envelope(&[r#""id":"#, id, r#","error":"#], error.object()),
    }
}

/// Several messages as one.
pub fn batch(messages: &[String]) -> String {
    format!("[{}]", messages.join(","))
}

/// Whether a message that was written here, and is not a response, expects one.
pub fn is_request(message: &str) -> bool {
    message.starts_with(r#"{"jsonrpc":"2.0","id":"#)
}

/// A message on one line, as both stdio and event streams need it.
fn envelope(head: &[&str], body: &Object) -> String {
    let mut out = String::with_capacity(body.size() + 128);
    out.push_str(r#"{"jsonrpc":"2.0","#);
    out.extend(head.iter().copied());
    body.write(&mut out);
    out.push('}');
    // In JSON a line break can only be white space.
    if out.as_bytes().contains(&b'\n') || out.as_bytes().contains(&b'\r') {
        out.retain(|character| !matches!(character, '\n' | '\r'));
    }
    out
}
