//! A client's message, of any revision, on its way to a method and back.

mod cancel;
mod outlet;
mod presence;
mod request;
mod session;

use std::sync::Arc;

use http::HeaderMap;
use tracing::Instrument;

pub use self::cancel::{Cancellable, RequestKey, cancel_anywhere, cancelled_anywhere};
pub use self::outlet::Outlet;
pub use self::presence::Presences;
pub use self::request::Request;
pub use self::session::Session;
use super::gateway::Gateway;
use super::wire::message::{self, Malformed};
use super::wire::{Json, Message, Object, Outcome, RpcError, nests_deeper, protocol};
use super::{Options, methods, telemetry};

/// Reads a message, within the limit on nesting.
pub fn read(bytes: Vec<u8>, options: &Options) -> Result<Message, Malformed> {
    let text = message::text(bytes)?;
    let message = Message::read(&text)?;
    let limit = options.max_json_depth;
    if !nests_deeper(text.text(), limit) {
        return Ok(message);
    }
    let problem = format!("the message nests deeper than {limit} levels (max-json-depth)");
    let id = if let Message::Request { id, .. } = message { Some(id) } else { None };
    Err(Malformed { id, error: RpcError::invalid_request(problem) })
}

pub fn too_large(options: &Options) -> RpcError {
    let limit = options.max_request_bytes;
    RpcError::invalid_request(format!(
        "the message is over the limit of {limit} bytes (max-request-bytes)"
    ))
}

/// Whether a request is in the form of 2026-07-28 or later, and so needs no session.
pub fn is_sessionless(params: &Object) -> bool {
    params.object("_meta").is_some_and(|meta| meta.has(protocol::VERSION))
}

/// Checks a request's mirrored headers against its body.
pub fn check_headers(
    gateway: &Gateway,
    request: &Request,
    given: &HeaderMap,
) -> Result<(), RpcError> {
    use super::wire::headers::{METHOD, NAME, check};
    let call = &request.call;
    check(given, &METHOD, &call.method)?;
    if let Some(name) = protocol::name_parameter(&call.method).and_then(|it| call.params.string(it))
    {
        check(given, &NAME, &name)?;
    }
    let tool = call.tool().and_then(|name| gateway.upstream.catalog().find(&name));
    tool.iter().flat_map(|tool| &tool.mirrored).try_for_each(|it| it.check(given, &call.params))
}

/// The response to a request.
pub struct Response {
    pub id: Json,
    pub outcome: Outcome,
}

impl Response {
    pub fn message(self) -> String {
        message::response(Some(&self.id), self.outcome.as_ref())
    }
}

/// Answers a request. What comes before its response goes to the outlet.
pub async fn respond(gateway: &Arc<Gateway>, request: Request, outlet: &Outlet) -> Response {
    let call = &request.call;
    let name =
        matches!(&*call.method, "tools/call" | "prompts/get").then(|| call.params.string("name"));
    let span = telemetry::request_span(&call.method, name.flatten().as_deref(), &call.trace);
    let (id, older) = (request.id.clone(), request.is_older());
    let mut outcome = methods::dispatch(gateway, request, outlet).instrument(span.clone()).await;
    match &mut outcome {
        Ok(result) if older => _ = result.remove("resultType"),
        Ok(_) => {}
        Err(error) => {
            if !older && error.code() == RpcError::RESOURCE_NOT_FOUND {
                *error = error.clone().with("code", Json::encode(&RpcError::INVALID_PARAMS));
            }
            telemetry::record_error(&span, &error.code().to_string());
        }
    }
    Response { id, outcome }
}
