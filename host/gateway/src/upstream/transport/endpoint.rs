//! The headers that tie HTTP requests to one session of the upstream.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, COOKIE, LOCATION};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use http_body_util::Full;
use reqwest::{Body, RequestBuilder, Response};
use url::Url;

use super::cookies::Cookies;
use super::events::{Events, Position};
use super::http_client::{HttpClient, PROMPTLY, retry_after};
use crate::budget::{Charged, SMALL};
use crate::upstream::call::{Affinity, Failure};
use crate::upstream::peer::Peer;
use crate::wire::headers::{self, EVENT_STREAM, JSON};

const OWNER: HeaderName = HeaderName::from_static("mcp-durable-owner");

pub struct Endpoint {
    pub peer: Arc<Peer>,
    pub http: HttpClient,
    pub session: OnceLock<HeaderValue>,
    /// What an older upstream answered to `initialize`.
    pub revision: OnceLock<HeaderValue>,
    /// Whether the session's own event stream is open.
    pub is_listening: AtomicBool,
    cookies: Cookies,
    /// Where redirects last led a request.
    destination: Mutex<Option<Url>>,
}

/// Why an event stream did not open.
pub enum NoStream {
    /// Another try may succeed, after this long if the upstream says so.
    ForNow(Option<Duration>),
    Refused(StatusCode),
}

impl Endpoint {
    pub fn new(peer: Arc<Peer>, http: HttpClient) -> Arc<Self> {
        Arc::new(Self {
            peer,
            http,
            session: OnceLock::new(),
            revision: OnceLock::new(),
            is_listening: AtomicBool::new(false),
            cookies: Cookies::default(),
            destination: Mutex::default(),
        })
    }

    pub fn affinity(&self) -> Affinity {
        let text = |value: &OnceLock<HeaderValue>| Some(value.get()?.to_str().ok()?.to_owned());
        let cookies = self.cookies.pairs(&self.http.url);
        Affinity { revision: text(&self.revision), session: text(&self.session), cookies }
    }

    /// Makes this the session that another endpoint began.
    pub fn rejoin(&self, affinity: &Affinity) {
        for (header, value) in
            [(&self.revision, &affinity.revision), (&self.session, &affinity.session)]
        {
            value.as_ref().and_then(|it| it.parse().ok()).map(|value| header.set(value));
        }
        self.cookies.restore(&self.http.url, affinity.cookies.iter().map(String::as_str));
    }

    /// A request on behalf of `owner`, or else of the owner whose session this is.
    pub fn request(&self, method: Method, url: &Url, owner: Option<&str>) -> RequestBuilder {
        let owner = owner.or(self.peer.profile.caller.as_ref().map(|caller| &*caller.owner));
        let known = [
            (headers::SESSION, self.session.get().cloned()),
            (headers::VERSION, self.revision.get().cloned()),
            (COOKIE, self.cookies.header(url, self.http.headers.get(COOKIE))),
            (OWNER, owner.filter(|_| self.peer.context.options.pass_owner).map(headers::encode)),
        ];
        let known: HeaderMap =
            known.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        self.http.client.request(method, url.clone()).headers(known)
    }

    pub fn post(&self, url: &Url, message: impl Into<Body>, owner: Option<&str>) -> RequestBuilder {
        self.request(Method::POST, url, owner)
            .header(CONTENT_TYPE, HeaderValue::from_static(JSON))
            .header(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"))
            .body(message)
    }

    /// Posts a request to the endpoint's URL.
    ///
    /// To follow a redirect, reqwest would keep the body until the response begins, which may be when
    /// the tool ends. So a large body is one that it cannot keep, and goes straight to where
    /// redirects last led.
    pub fn post_request(&self, message: Charged<String>, owner: Option<&str>) -> RequestBuilder {
        if message.value.len() <= SMALL {
            return self.post(&self.http.url, message.value, owner);
        }
        let url = self.destination().clone().unwrap_or_else(|| self.http.url.clone());
        self.post(&url, Body::wrap(Full::new(Bytes::from_owner(message))), owner)
    }

    /// Notes where a posted request ended up. True means that it was sent on to another place of the
    /// same origin, and must be posted again.
    pub fn is_redirected(&self, response: &Response) -> bool {
        let keeps_body = matches!(response.status().as_u16(), 307 | 308);
        let location = response.headers().get(LOCATION).filter(|_| keeps_body);
        let next = location.and_then(|it| response.url().join(it.to_str().ok()?).ok());
        let next = next.filter(|url| url.origin() == self.http.url.origin());
        let url = next.as_ref().unwrap_or(response.url());
        *self.destination() = (*url != self.http.url).then(|| url.clone());
        next.is_some()
    }

    fn destination(&self) -> MutexGuard<'_, Option<Url>> {
        self.destination.lock().expect("nothing panics while it holds the destination")
    }

    /// `for_client` says that this is a client's request, not the gateway's own.
    pub async fn send(
        &self,
        request: RequestBuilder,
        for_client: bool,
    ) -> Result<Response, Failure> {
        let response = request.send().await.map_err(|error| self.http.failure(error))?;
        // A cookie that was set for one owner could be a login, so others must not send it.
        let profile = &self.peer.profile;
        if !for_client || profile.caller.is_some() || profile.sole_client.is_some() {
            self.cookies.accept(response.url(), response.headers());
        }
        Ok(response)
    }

    /// Posts a notification or an answer.
    pub async fn deliver(&self, url: &Url, message: String) {
        let cause = match self.send(self.post(url, message, None).timeout(PROMPTLY), true).await {
            Ok(response) if response.status().is_success() => return,
            Ok(response) => self.http.refusal(response.status()),
            Err(failure) => failure.into_cause(),
        };
        tracing::warn!("a notification or an answer was not delivered: {cause}");
    }

    /// Opens an event stream with GET, from a position in an earlier one.
    pub async fn open_stream(
        &self,
        position: &Position,
        owner: Option<&str>,
    ) -> Result<Events, NoStream> {
        let mut get = self.request(Method::GET, &self.http.url, owner).header(ACCEPT, EVENT_STREAM);
        if let Some(id) = &position.last_id {
            get = get.header("last-event-id", id);
        }
        let response = self.send(get, owner.is_some()).await.map_err(|_| NoStream::ForNow(None))?;
        let status = response.status();
        // 409 means that the upstream has not noticed yet that the last stream broke.
        if matches!(status.as_u16(), 408 | 409 | 429 | 500 | 502..) {
            return Err(NoStream::ForNow(retry_after(response.headers())));
        } else if !status.is_success() || !headers::has_type(response.headers(), EVENT_STREAM) {
            return Err(NoStream::Refused(status));
        }
        let mut events = Events::new(response, self.peer.context.max_message_bytes());
        events.position = position.clone();
        Ok(events)
    }
}
