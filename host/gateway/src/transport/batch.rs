//! The response to an HTTP request whose body is a JSON-RPC batch.

use bytes::Bytes;
use futures_util::stream::{self, FuturesUnordered};
use futures_util::{StreamExt, future};
use http::StatusCode;

use super::body::{self, Answering, Response, Step};
use crate::client;
use crate::wire::headers::JSON;

/// `requests` are those of the batch, and they run side by side. On a stream each response is sent
/// as soon as it is ready, so a slow call holds back no other.
pub async fn respond(requests: Vec<Answering>, can_stream: bool) -> Response {
    if requests.is_empty() {
        return body::empty(StatusCode::ACCEPTED);
    } else if can_stream {
        let events = requests.into_iter().map(|request| Box::pin(request.events(Step::Quiet)));
        return body::event_stream(stream::select_all(events));
    }
    // The array is written as its members come too. One that held its part of the memory budget
    // until the end could keep another from ever getting room.
    let responses = requests.into_iter().map(|it| it.response_alone(Step::Quiet));
    let mut responses = responses.collect::<FuturesUnordered<_>>().filter_map(future::ready);
    let Some(first) = responses.next().await else { return body::empty(StatusCode::ACCEPTED) };
    let member = |before: &'static str, response: client::Response| {
        stream::iter([before.into(), Bytes::from_owner(response.charged_message())])
    };
    let members = member("[", first).chain(responses.flat_map(move |it| member(",", it)));
    let array = body::streamed(members.chain(stream::iter(["]".into()])));
    body::response(StatusCode::OK, JSON, String::new()).map(|_| array)
}
