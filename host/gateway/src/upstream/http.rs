//! An upstream on Streamable HTTP, of any revision.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use reqwest::{Client, RequestBuilder, Response, redirect};
use url::Url;

use super::call::{Call, Event, Question, Request, too_large};
use super::events::{End, Events};
use super::link::{Shared, cancellation};
use crate::wire::headers::{self, EVENT_STREAM, JSON};
use crate::wire::{Json, Message, RpcError, message, protocol};

/// How long a connection or a one-way message may take.
const PROMPTLY: Duration = Duration::from_secs(10);

/// A pool of connections that sends the operator's headers, to the URL's origin alone.
pub fn client(url: &Url, headers: &HeaderMap) -> Result<Client, String> {
    crate::tls::install_tls_provider();
    let origin = url.origin();
    let redirects = redirect::Policy::custom(move |attempt| {
        let stays = attempt.url().origin() == origin && attempt.previous().len() < 5;
        if stays { attempt.follow() } else { attempt.stop() }
    });
    let mut builder = Client::builder()
        .user_agent(concat!("mcp-durable/", env!("CARGO_PKG_VERSION")))
        .default_headers(headers.clone())
        .redirect(redirects)
        .connect_timeout(PROMPTLY)
        // Node and uvicorn close an idle connection after 5 s, which would race with a new request.
        .pool_idle_timeout(Duration::from_secs(4));
    if url.scheme() == "http" {
        // Nothing will be verified, so the system's certificates need not be read, or exist.
        builder = builder.tls_certs_only([]);
    }
    builder.build().map_err(describe)
}

/// The root cause, without the URL, which may hold a secret.
pub fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    let cause = causes.last().unwrap_or(&error);
    format!("the connection to the upstream failed: {cause}")
}

pub fn refusal(status: StatusCode) -> String {
    let denied = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
    let cure = if denied { "; give its credentials with --upstream-header" } else { "" };
    format!("the upstream answered HTTP {status}{cure}")
}

pub struct Endpoint {
    shared: Arc<Shared>,
    client: Client,
    url: Url,
    session: OnceLock<HeaderValue>,
    /// What an older upstream answered to `initialize`.
    revision: OnceLock<HeaderValue>,
}

impl Endpoint {
    pub fn new(shared: Arc<Shared>, client: Client, url: Url) -> Arc<Self> {
        Arc::new(Self { shared, client, url, session: OnceLock::new(), revision: OnceLock::new() })
    }

    fn request(&self, method: Method) -> RequestBuilder {
        let known = [(headers::SESSION, &self.session), (headers::VERSION, &self.revision)];
        let known =
            known.into_iter().filter_map(|(name, value)| Some((name, value.get()?.clone())));
        self.client.request(method, self.url.clone()).headers(known.collect())
    }

    fn post(&self, message: String) -> RequestBuilder {
        self.request(Method::POST)
            .header(CONTENT_TYPE, HeaderValue::from_static(JSON))
            .header(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"))
            .body(message)
    }

    /// Sends a notification or an answer.
    pub async fn deliver(&self, message: String) {
        if let Err(error) = self.post(message).timeout(PROMPTLY).send().await {
            tracing::warn!("{}", describe(error));
        }
    }

    fn deliver_later(self: &Arc<Self>, message: String) {
        let endpoint = self.clone();
        self.shared.context.tracker.spawn(async move { endpoint.deliver(message).await });
    }

    pub fn send(self: &Arc<Self>, id: u64, request: &Request) -> Call {
        let mut post = self.post(request.message(id, self.shared.is_older()));
        if !self.shared.is_older() {
            let name =
                protocol::name_parameter(&request.method).and_then(|it| request.params.string(it));
            let tool = request.tool().and_then(|name| self.shared.context.catalog.find(&name));
            let mirrored = tool.iter().flat_map(|tool| &tool.mirrored);
            let mirrored = mirrored.filter_map(|argument| argument.header(&request.params));
            post = post
                .header(headers::VERSION, HeaderValue::from_static(protocol::CURRENT))
                .header(headers::METHOD, headers::encode(&request.method))
                .headers(
                    mirrored.chain(name.map(|it| (headers::NAME, headers::encode(&it)))).collect(),
                );
        }
        let flight =
            Flight { endpoint: self.clone(), id, post: Some(post), events: None, over: false };
        let events = stream::unfold(Box::new(flight), |mut flight| async move {
            let event = flight.next().await;
            flight.over = event.is_last();
            Some((event, flight))
        });
        Call(events.boxed())
    }

    /// What a message on an event stream means for the request that the stream belongs to.
    fn event(self: &Arc<Self>, message: &Json) -> Option<Event> {
        match Message::read(message) {
            Ok(Message::Response { outcome, .. }) => {
                Some(Event::reply(outcome, self.shared.max_result_bytes()))
            }
            Ok(Message::Notification { method, params }) => self.shared.notice(&method, params),
            Ok(Message::Request { id, method, params }) => {
                let endpoint = self.clone();
                let send = move |answer| endpoint.deliver_later(answer);
                Question::new(id, &method, params, send).map(Event::Question)
            }
            Err(malformed) => Some(Event::Lost(format!(
                "the upstream sent a malformed message: {}",
                malformed.error
            ))),
        }
    }

    async fn open_stream(&self, after: Option<&str>) -> Result<Events, Option<StatusCode>> {
        let mut get = self.request(Method::GET).header(ACCEPT, EVENT_STREAM);
        if let Some(id) = after {
            get = get.header("last-event-id", id);
        }
        let response = get.send().await.map_err(|_| None)?;
        if !response.status().is_success() || !headers::has_type(response.headers(), EVENT_STREAM) {
            return Err(Some(response.status()));
        }
        Ok(Events::new(response, self.shared.max_message_bytes()))
    }

    /// Begins an older upstream's session: hears its changes, and ends it with the link.
    pub fn begin_session(self: &Arc<Self>, revision: &'static str) {
        _ = self.revision.set(HeaderValue::from_static(revision));
        let endpoint = self.clone();
        self.shared.context.tracker.spawn(async move {
            let dropped = &endpoint.shared.dropped;
            dropped.run_until_cancelled(endpoint.hear()).await;
            dropped.cancelled().await;
            if endpoint.session.get().is_some() {
                _ = endpoint.request(Method::DELETE).timeout(Duration::from_secs(1)).send().await;
            }
        });
    }

    async fn hear(self: &Arc<Self>) {
        self.shared.introduced.wait().await;
        let mut heard = false;
        loop {
            match self.open_stream(None).await {
                Ok(mut events) => {
                    heard = true;
                    // What comes here belongs to no call, so a question is dropped, and so refused.
                    while let Ok(message) = events.next_message().await {
                        self.event(&message);
                    }
                }
                Err(Some(StatusCode::NOT_FOUND | StatusCode::BAD_REQUEST)) if heard => {
                    return self.shared.end(SESSION_LOST);
                }
                Err(Some(_)) if !heard => return,
                Err(_) => {}
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

const SESSION_LOST: &str = "the upstream no longer knows the gateway's session";

/// One request, and the response that carries its events.
struct Flight {
    endpoint: Arc<Endpoint>,
    id: u64,
    post: Option<RequestBuilder>,
    events: Option<Events>,
    over: bool,
}

impl Flight {
    async fn next(&mut self) -> Event {
        let (endpoint, shared) = (&self.endpoint, &self.endpoint.shared);
        if let Some(post) = self.post.take() {
            let response = match post.send().await {
                Ok(response) => response,
                Err(error) if error.is_connect() => return unsent(shared, describe(error)),
                Err(error) => return Event::Lost(describe(error)),
            };
            if let Some(session) =
                response.headers().get(headers::SESSION).filter(|_| shared.is_older())
            {
                endpoint.session.get_or_init(|| session.clone());
            }
            if !headers::has_type(response.headers(), EVENT_STREAM) {
                return whole(endpoint, response).await;
            }
            self.events = Some(Events::new(response, shared.max_message_bytes()));
        }
        while let Some(events) = &mut self.events {
            match events.next_message().await.map(|message| endpoint.event(&message)) {
                Ok(None) => {}
                Ok(Some(event)) => {
                    self.events.take_if(|_| event.is_last()).into_iter().for_each(Events::finish);
                    return event;
                }
                Err(End::TooLarge) => {
                    return Event::Reply(Err(too_large(shared.max_result_bytes())));
                }
                Err(End::Closed) => self.events = Box::pin(resume(endpoint, events)).await,
            }
        }
        Event::Lost("the upstream's response ended before its reply".into())
    }
}

/// A response that is not a stream.
async fn whole(endpoint: &Endpoint, mut response: Response) -> Event {
    let (status, shared) = (response.status(), &endpoint.shared);
    let expected = response.content_length().unwrap_or(0) as usize;
    let mut body = Vec::with_capacity(expected.min(shared.max_message_bytes()));
    loop {
        match response.chunk().await {
            Ok(Some(chunk)) if body.len() + chunk.len() > shared.max_message_bytes() => {
                return Event::Reply(Err(too_large(shared.max_result_bytes())));
            }
            Ok(Some(chunk)) => body.extend_from_slice(&chunk),
            Ok(None) => break,
            Err(error) => return Event::Lost(describe(error)),
        }
    }
    // The specification says 404, but many servers answer an unknown session with 400.
    let about_session = || String::from_utf8_lossy(&body).to_lowercase().contains("session");
    if endpoint.session.get().is_some()
        && (status == StatusCode::NOT_FOUND || status == StatusCode::BAD_REQUEST && about_session())
    {
        return unsent(shared, SESSION_LOST.into());
    }
    match message::text(body).map(|text| Message::read(&text)) {
        Ok(Ok(Message::Response { outcome, .. })) if !matches!(status.as_u16(), 401 | 403) => {
            Event::reply(outcome, shared.max_result_bytes())
        }
        _ if status.is_success() => Event::Lost("the upstream's response is not JSON-RPC".into()),
        _ if status.is_server_error() => Event::Lost(refusal(status)),
        _ => Event::Reply(Err(RpcError::internal(refusal(status)))),
    }
}

fn unsent(shared: &Shared, cause: String) -> Event {
    shared.end(&cause);
    Event::Unsent(cause)
}

/// An older upstream may close a stream early, and expect to be asked for the rest.
async fn resume(endpoint: &Endpoint, closed: &mut Events) -> Option<Events> {
    let after = closed.last_id.take().filter(|_| endpoint.shared.is_older())?;
    tokio::time::sleep(closed.retry).await;
    let mut events = endpoint.open_stream(Some(&after)).await.ok()?;
    (events.last_id, events.retry) = (Some(after), closed.retry);
    Some(events)
}

impl Drop for Flight {
    /// To a current upstream, closing the response is the cancellation.
    fn drop(&mut self) {
        if !self.over && self.post.is_none() && self.endpoint.revision.get().is_some() {
            self.endpoint.deliver_later(cancellation(self.id));
        }
    }
}
