//! The page's responses, all of which carry the same protective headers.

use bytes::Bytes;
use http::{Response, StatusCode};
use http_body_util::Full;
use mcp_durable::ErrorKind;
use serde_json::json;

use crate::web::Reply;

/// Only the page's own files may load, no text may be turned into markup, and no site may frame it.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

pub fn reply(content_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let response = Response::builder()
        .header("content-type", content_type)
        .header("content-security-policy", POLICY)
        .header("cache-control", "no-store")
        .header("cross-origin-resource-policy", "same-origin")
        .header("x-content-type-options", "nosniff");
    response.body(Full::new(body.into())).expect("the headers are constants")
}

pub fn json(value: &impl serde::Serialize) -> Result<Reply, Problem> {
    Ok(reply("application/json", serde_json::to_vec(value)?))
}

/// Why a request is not served. The page shows the message.
pub struct Problem(pub StatusCode, pub String);

impl Problem {
    pub fn not_found() -> Self {
        Self(StatusCode::NOT_FOUND, "there is no such page".into())
    }

    pub fn reply(self) -> Reply {
        let mut reply = reply("application/json", json!({ "error": self.1 }).to_string());
        *reply.status_mut() = self.0;
        reply
    }
}

impl From<mcp_durable::Error> for Problem {
    fn from(error: mcp_durable::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Invalid | ErrorKind::Limit | ErrorKind::Conflict => StatusCode::BAD_REQUEST,
            _ if error.is_retryable() => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, error.to_string())
    }
}

impl From<serde_json::Error> for Problem {
    fn from(error: serde_json::Error) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
    }
}
