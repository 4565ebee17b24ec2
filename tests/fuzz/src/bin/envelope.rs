//! Only JSON is taken for a message, and a message is relayed as one line that means the same.

#![no_main]
#![allow(dead_code)]

// Included by path, since the crate that holds them would bring wasmtime.
#[path = "../../../../host/gateway/src/wire/error.rs"]
mod error;
#[path = "../../../../host/gateway/src/wire/json.rs"]
mod json;
#[path = "../../../../host/gateway/src/wire/message.rs"]
mod message;

use message::{Malformed, Message};
use serde::de::IgnoredAny;
use serde_json::Value;

fn parse(bytes: Vec<u8>) -> Result<Message, Malformed> {
    let text =
        String::from_utf8(bytes).map_err(|_| error::RpcError::invalid_request("not text"))?;
    Message::read(&json::Json::raw(text))
}

fn relayed(message: &Message) -> Option<String> {
    Some(match message {
        Message::Request { id, method, params } => message::request(id, method, params),
        Message::Notification { method, params } => message::notification(method, params),
        Message::Response { id, outcome: Ok(result) } => {
            message::response(Some(id), Ok(&result.object()?))
        }
        Message::Response { id, outcome: Err(error) } => message::response(Some(id), Err(error)),
    })
}

fn depth(value: &Value) -> u32 {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let line = match parse(input.to_vec()) {
        Ok(message) => {
            serde_json::from_slice::<IgnoredAny>(input).unwrap();
            let Some(line) = relayed(&message) else { return };
            assert_eq!(relayed(&parse(line.clone().into()).unwrap()).unwrap(), line);
            line
        }
        Err(malformed) => message::response(malformed.id.as_ref(), Err(&malformed.error)),
    };
    assert!(!line.contains(['\n', '\r']));
    serde_json::from_str::<IgnoredAny>(&line).unwrap();
    if let Ok(value) = serde_json::from_str::<Value>(&line) {
        let (text, depth) = (value.to_string(), depth(&value));
        assert!(!json::nests_deeper(&text, depth) && json::nests_deeper(&text, depth - 1));
    }
});
