//! The responses that turn a request away.

use bytes::Bytes;
use http::header::{CONTENT_TYPE, HeaderName};
use http::{HeaderMap, HeaderValue, Response, StatusCode};

/// The response to a request that is not served.
pub type Refusal = Box<Response<Bytes>>;

pub(super) fn refuse(status: StatusCode, message: &str) -> Refusal {
    let error = serde_json::json!({ "code": -32600, "message": message });
    Box::new(json_response(status, &serde_json::json!({ "jsonrpc": "2.0", "error": error })))
}

pub(super) fn json_response(status: StatusCode, body: &serde_json::Value) -> Response<Bytes> {
    let mut response = Response::new(Bytes::from(body.to_string()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// A header's value. A repeated header is refused, since a proxy may have checked the other one.
pub(super) fn single<'a>(
    headers: &'a HeaderMap,
    name: &HeaderName,
) -> Result<Option<&'a str>, Refusal> {
    let mut values = headers.get_all(name).into_iter();
    let Some(value) = values.next() else { return Ok(None) };
    match (str::from_utf8(value.as_bytes()), values.next()) {
        (Ok(text), None) => Ok(Some(text)),
        _ => Err(refuse(StatusCode::BAD_REQUEST, &format!("send one {name} header, in UTF-8"))),
    }
}
