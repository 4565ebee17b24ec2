//! The response to an HTTP request whose body is a JSON-RPC batch.

use futures_util::future::join_all;
use futures_util::stream;
use http::StatusCode;

use super::body::{self, Answering, Response, Step};
use crate::wire::headers::JSON;
use crate::wire::message;

/// `requests` are those of the batch, and they run side by side. On a stream each response is sent
/// as soon as it is ready, so a slow call holds back no other.
pub async fn respond(requests: Vec<Answering>, can_stream: bool) -> Response {
    if requests.is_empty() {
        return body::empty(StatusCode::ACCEPTED);
    } else if can_stream {
        let events = requests.into_iter().map(|request| Box::pin(request.events(Step::Quiet)));
        return body::event_stream(stream::select_all(events));
    }
    let responses = join_all(requests.into_iter().map(|it| it.response_alone(Step::Quiet))).await;
    let responses: Vec<_> = responses.into_iter().flatten().map(|it| it.message()).collect();
    if responses.is_empty() {
        return body::empty(StatusCode::ACCEPTED);
    }
    body::response(StatusCode::OK, JSON, message::batch(&responses))
}
