//! Translates between the protocol's JSON and what serde makes of the library's types.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub type Outcome = Result<Value, Refusal>;

#[derive(Serialize)]
pub struct Refusal {
    kind: String,
    message: String,
}

impl Refusal {
    pub fn new(kind: impl Into<String>, message: impl ToString) -> Self {
        Self { kind: kind.into(), message: message.to_string() }
    }
}

impl From<mcp_durable::Error> for Refusal {
    fn from(error: mcp_durable::Error) -> Self {
        Self::new(case_name(error.kind()), error)
    }
}

pub struct Request(Value);

impl Request {
    pub fn parse_line(line: &str) -> Vec<Self> {
        let requests: Vec<Value> = serde_json::from_str(line).expect("a line is a JSON array");
        requests.into_iter().map(|request| Self(inward(request))).collect()
    }

    pub fn id(&self) -> u64 {
        self.0["id"].as_u64().expect("a request has an id")
    }

    /// Removes an argument, named in snake case.
    pub fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<T, Refusal> {
        serde_json::from_value(self.0[name].take())
            .map_err(|error| Refusal::new("protocol", format!("{name}: {error}")))
    }
}

pub fn ok(value: impl Serialize) -> Outcome {
    Ok(outward(serde_json::to_value(value).expect("the library's types are plain data")))
}

pub fn reply(id: u64, outcome: Outcome) -> String {
    let (name, value) = match outcome {
        Ok(value) => ("ok", value),
        Err(refusal) => ("error", json!(refusal)),
    };
    format!("{{\"id\":{id},\"{name}\":{value}}}\n")
}

/// An enum case as WIT spells it.
pub fn case_name(case: impl Serialize) -> String {
    separated(json!(case).as_str().expect("the case has no payload"), '-')
}

fn inward(value: Value) -> Value {
    map_members(value, &|name, value| {
        let value = match (name, value) {
            ("ttl", Value::Number(milliseconds)) => json!({ "Limited": milliseconds }),
            // A filter's `cause` is an enum case, while that of `release` is a phrase.
            ("cause", Value::String(phrase)) if phrase.contains(' ') => phrase.into(),
            ("ttl" | "status" | "cause" | "start", Value::String(case)) => {
                joined(&format!("_{}", case.replace('-', "_"))).into()
            }
            ("toolConcurrency", Value::Object(limits)) => json!(Vec::from_iter(limits)),
            (_, value) => inward(value),
        };
        (separated(name, '_'), value)
    })
}

fn outward(value: Value) -> Value {
    map_members(value, &|name, value| match (name, value) {
        ("status", Value::String(case)) => (name.into(), separated(&case, '_').into()),
        ("cause", Value::String(case)) => (name.into(), separated(&case, '-').into()),
        (_, value) => (joined(name), outward(value)),
    })
}

fn map_members(value: Value, map: &dyn Fn(&str, Value) -> (String, Value)) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(|item| map_members(item, map)).collect(),
        Value::Object(members) => members.into_iter().map(|(name, it)| map(&name, it)).collect(),
        scalar => scalar,
    }
}

/// `pollIntervalMs` to `poll_interval_ms`.
fn separated(name: &str, separator: char) -> String {
    let mut words = String::new();
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && !words.is_empty() {
            words.push(separator);
        }
        words.push(letter.to_ascii_lowercase());
    }
    words
}

/// `poll_interval_ms` to `pollIntervalMs`.
fn joined(name: &str) -> String {
    let mut words = name.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |name, word| name + &word[..1].to_ascii_uppercase() + &word[1..])
}
