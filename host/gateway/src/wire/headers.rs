//! The HTTP headers that mirror parts of a request's body.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName, HeaderValue};

use super::{Json, Object, RpcError};

pub const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub const METHOD: HeaderName = HeaderName::from_static("mcp-method");
pub const NAME: HeaderName = HeaderName::from_static("mcp-name");
pub const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");

pub const JSON: &str = "application/json";
pub const EVENT_STREAM: &str = "text/event-stream";

/// Whether a body has a media type, with any parameters. A client that sets the header twice sends a
/// list, in which any entry counts.
pub fn has_type(headers: &HeaderMap, expected: &str) -> bool {
    let value = headers.get(http::header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    value
        .and_then(|it| it.split(';').next())
        .is_some_and(|list| list.split(',').any(|it| it.trim().eq_ignore_ascii_case(expected)))
}

fn wrapped(text: &str) -> Option<&str> {
    text.strip_prefix("=?base64?")?.strip_suffix("?=")
}

/// Any text as a header value.
pub fn encode(text: &str) -> HeaderValue {
    let plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && wrapped(text).is_none();
    let text =
        if plain { text.into() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) };
    text.try_into().expect("visible ASCII is a header value")
}

fn decode(value: &HeaderValue) -> Option<Cow<'_, str>> {
    let text = value.to_str().ok()?;
    let Some(encoded) = wrapped(text) else { return Some(text.into()) };
    String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok().map(Cow::Owned)
}

/// Refuses a request unless it has the header once, saying what the body says.
pub fn check(headers: &HeaderMap, name: &HeaderName, body: &str) -> Result<(), RpcError> {
    check_with(headers, name, |header| header == body)
}

fn check_with(
    headers: &HeaderMap,
    name: &HeaderName,
    agrees: impl Fn(&str) -> bool,
) -> Result<(), RpcError> {
    let mut values = headers.get_all(name).iter();
    let problem = match (values.next().map(decode), values.next()) {
        (Some(Some(value)), None) if agrees(&value) => return Ok(()),
        (Some(Some(_)), None) => "does not match the request's body",
        (Some(None), None) => "is malformed",
        (None, _) => "is missing",
        (_, Some(_)) => "is given twice",
    };
    Err(RpcError::new(RpcError::HEADER_MISMATCH, format!("the {name} header {problem}")))
}

/// An argument that a tool's schema marks with `x-mcp-header`.
#[derive(Debug)]
pub struct Mirrored {
    header: HeaderName,
    path: Vec<String>,
}

impl Mirrored {
    /// Finds them all in an input schema.
    pub fn find(schema: &Json) -> Vec<Self> {
        let mut found = Vec::new();
        let mut unvisited = vec![(Vec::new(), schema.clone())];
        while let Some((path, schema)) = unvisited.pop() {
            let marked = schema.text().contains("x-mcp-header");
            let Some(schema) = marked.then(|| schema.object()).flatten() else { continue };
            for (name, property) in schema.object("properties").unwrap_or_default().members() {
                let name = name.string().unwrap_or_default().into_owned();
                unvisited.push(([&path[..], &[name]].concat(), property.clone()));
            }
            let header = schema.string("x-mcp-header").map(|name| format!("mcp-param-{name}"));
            found.extend(
                header.and_then(|it| it.try_into().ok()).map(|header| Self { header, path }),
            );
        }
        found
    }

    fn argument(&self, params: &Object) -> Option<Json> {
        let arguments = params.get("arguments")?.clone();
        self.path.iter().try_fold(arguments, |parent, name| parent.object()?.remove(name))
    }

    /// The header for a call, if it has the argument.
    pub fn header(&self, params: &Object) -> Option<(HeaderName, HeaderValue)> {
        let argument = self.argument(params)?;
        let text = argument.string().unwrap_or(argument.text().into());
        Some((self.header.clone(), encode(&text)))
    }

    pub fn check(&self, headers: &HeaderMap, params: &Object) -> Result<(), RpcError> {
        let argument = self.argument(params);
        if argument.is_none() && !headers.contains_key(&self.header) {
            return Ok(());
        }
        check_with(headers, &self.header, |header| {
            argument.as_ref().is_some_and(|it| match (it.string(), it.decode::<f64>()) {
                (Some(string), _) => header == string,
                (None, Some(number)) => header.parse() == Ok(number),
                (None, None) => header == it.text(),
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_survives_a_header() {
        let pieces = ["", " ", "a", "\n", "\t", "\0", "世", "=?base64?", "?="];
        for text in pieces
            .iter()
            .flat_map(|a| pieces.iter().flat_map(move |b| pieces.map(|c| [a, b, c].concat())))
        {
            let value = encode(&text);
            assert_eq!(value.as_bytes().trim_ascii(), value.as_bytes());
            assert_eq!(decode(&value).unwrap(), text);
        }
    }
}
