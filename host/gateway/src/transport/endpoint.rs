//! `/mcp`: Streamable HTTP, for clients of every revision that has it.

use std::sync::Arc;

use http::header::{ACCEPT, ALLOW, RETRY_AFTER};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use hyper::body::Incoming;

use super::batch;
use super::body::{self, Answering, Response, Step};
use super::upload::{self, Unread};
use crate::auth::Admission;
use crate::budget::{Account, Charge};
use crate::client::{self, Edge, Payload, Received, RequestKey, Session};
use crate::request::Outlet;
use crate::store_errors::bad_handle;
use crate::wire::headers::{self, EVENT_STREAM, JSON};
use crate::wire::message::Malformed;
use crate::wire::{Json, Message, Object, RpcError, message, protocol};
use mcp_durable::handles::HandleError;

/// A request that is turned away before it is served.
struct Refusal {
    status: StatusCode,
    id: Option<Json>,
    error: RpcError,
}

impl Refusal {
    fn new(status: StatusCode, error: RpcError) -> Self {
        Self { status, id: None, error }
    }

    fn of(self, id: &Json) -> Self {
        Self { id: Some(id.clone()), ..self }
    }

    fn response(self) -> Response {
        let text = message::response(self.id.as_ref(), Err(&self.error));
        let mut response = body::response(self.status, JSON, text);
        if self.status == StatusCode::TOO_MANY_REQUESTS {
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}

impl From<RpcError> for Refusal {
    fn from(error: RpcError) -> Self {
        let ours = error.code() == RpcError::INTERNAL;
        Self::new(
            if ours { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::BAD_REQUEST },
            error,
        )
    }
}

pub async fn serve(
    edge: &Arc<Edge>,
    admission: Admission,
    request: &Parts,
    body: Incoming,
) -> Response {
    let served = match request.method {
        Method::POST => post(edge, admission, &request.headers, body).await,
        Method::GET if request.headers.contains_key(headers::SESSION) => {
            Box::pin(get(edge, admission, &request.headers)).await
        }
        _ => {
            // A session's id stays good, since it is a handle. What the upstream holds for it can go.
            if request.method == Method::DELETE
                && let Ok(session) =
                    Box::pin(session(edge, &admission.owner, &request.headers)).await
            {
                edge.older.end(&admission.owner, &session);
            }
            let mut response = body::empty(StatusCode::METHOD_NOT_ALLOWED);
            response.headers_mut().insert(ALLOW, HeaderValue::from_static("POST"));
            Ok(response)
        }
    };
    served.unwrap_or_else(Refusal::response)
}

/// Refuses a request whose owner keeps too many connections busy.
pub async fn refuse_as_crowded(body: Incoming) -> Response {
    upload::discard(body).await;
    let problem = "this owner has as many requests open as the node's limit on open files allows";
    Refusal::new(StatusCode::TOO_MANY_REQUESTS, RpcError::retryable(problem)).response()
}

async fn post(
    edge: &Arc<Edge>,
    admission: Admission,
    given: &HeaderMap,
    body: Incoming,
) -> Result<Response, Refusal> {
    let owner = admission.owner.clone();
    if !headers::has_type(given, JSON) {
        let error = RpcError::invalid_request("the Content-Type must be application/json");
        return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, error));
    }
    let account = edge.budget.account(&owner);
    let (bytes, charge) = read(edge, &account, body).await?;
    let charge = charge.map(Arc::new);
    let payload = edge
        .limits
        .read(bytes)
        .map_err(|malformed| Refusal { id: malformed.id, ..malformed.error.into() })?;
    let message = match payload {
        Payload::One(message) => message,
        Payload::Batch(members) => {
            return Box::pin(batch(edge, admission, given, members, charge)).await;
        }
    };
    let Message::Request { id, method, params } = message else {
        Box::pin(one_way(edge, &owner, given, message)).await?;
        return Ok(body::empty(StatusCode::ACCEPTED));
    };

    let may_be_older = method == "initialize" || given.contains_key(headers::SESSION);
    let is_older = may_be_older && !client::is_sessionless(&params);
    let refuse = |refusal: Refusal| refusal.of(&id);
    let received = if !is_older {
        if lacks_session(given, &params) {
            return Err(refuse(no_session()));
        }
        Received::current(owner, (id.clone(), method, params), Some(given))
            .and_then(|it| edge.check_headers(&it, given).map(|()| it))
    } else if method == "initialize" {
        return Box::pin(initialize(edge, &owner, &id, &params)).await.map_err(refuse);
    } else {
        let session = Box::pin(session(edge, &owner, given)).await.map_err(refuse)?;
        edge.older.receive(owner, (id.clone(), method, params), session)
    };
    let mut received = received.map_err(|error| refuse(error.into()))?;
    received.take_idempotency_key(given).map_err(|error| refuse(error.into()))?;
    received.request.call.charge = charge;

    let must_stream = received.request.call.method == "subscriptions/listen" && !is_older;
    let can_stream = must_stream || accepts_stream(given);
    let edge = edge.clone();
    let mut answering =
        if is_older {
            answer_older(&edge, admission, received, can_stream)
        } else if must_stream {
            Answering::new(id, account, |outlet| async move {
                admission.limit(edge.respond(received, &outlet)).await
            })
        } else {
            Answering::new(id, account, |outlet| async move {
                Some(edge.respond(received, &outlet).await)
            })
        };
    let response = match answering.next().await {
        Step::End(Some(response)) => Some(response),
        step if can_stream => return Ok(body::event_stream(answering.events(step))),
        step => answering.response_alone(step).await,
    };
    // A call that was cancelled has no response.
    let Some(response) = response else { return Ok(body::empty(StatusCode::ACCEPTED)) };
    let error = response.outcome.as_ref().err().filter(|_| !is_older);
    Ok(body::json(error.map_or(StatusCode::OK, |it| status(it.code())), response))
}

/// The status that 2026-07-28 gives an error.
fn status(code: i64) -> StatusCode {
    match code {
        RpcError::METHOD_NOT_FOUND => StatusCode::NOT_FOUND,
        RpcError::UNSUPPORTED_VERSION..=RpcError::HEADER_MISMATCH => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    }
}

fn accepts_stream(given: &HeaderMap) -> bool {
    let mut accepted = given.get_all(ACCEPT).iter().filter_map(|value| value.to_str().ok());
    !given.contains_key(ACCEPT)
        || accepted.any(|it| it.contains(EVENT_STREAM) || it.contains("*/*"))
}

/// The body, with its part of the memory budget if it is large.
async fn read(
    edge: &Edge,
    account: &Account,
    body: Incoming,
) -> Result<(Vec<u8>, Option<Charge>), Refusal> {
    let reading = upload::read(body, edge.limits.request_bytes, edge.budget.patience, account);
    reading.await.map_err(|unread| match unread {
        Unread::TooLarge => Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, edge.limits.too_large()),
        Unread::NoRoom(no_room) => Refusal::new(StatusCode::TOO_MANY_REQUESTS, no_room.into()),
        Unread::BrokeOff => RpcError::invalid_request("the request's body broke off").into(),
    })
}

async fn initialize(
    edge: &Edge,
    owner: &str,
    id: &Json,
    params: &Object,
) -> Result<Response, Refusal> {
    let session = Session::new(params)?;
    let handle = edge
        .older
        .session_id(&session, owner)
        .await
        .map_err(|error| bad_handle("session", error))?;
    let result = edge.older.greeting(&session);
    let mut response =
        body::response(StatusCode::OK, JSON, message::response(Some(id), Ok(&result)));
    response.headers_mut().insert(headers::SESSION, headers::encode(&handle));
    Ok(response)
}

/// A 404 tells the client to start a new session.
async fn session(edge: &Edge, owner: &str, given: &HeaderMap) -> Result<Arc<Session>, Refusal> {
    // Some clients send their newest revision whatever was agreed, so any known one will do.
    let is_known =
        |named| named == protocol::CURRENT || protocol::OLDER.iter().any(|it| named == *it);
    if !given.get(headers::VERSION).is_none_or(is_known) {
        let problem = "the mcp-protocol-version header names an unknown revision";
        return Err(RpcError::invalid_request(problem).into());
    }
    let id = given.get(headers::SESSION).ok_or_else(no_session)?.to_str().unwrap_or_default();
    match edge.older.session(id, owner).await {
        Ok(session) => Ok(Arc::new(session)),
        Err(HandleError::Store(error)) => Err(RpcError::from(error).into()),
        Err(error) => Err(Refusal::new(StatusCode::NOT_FOUND, bad_handle("session", error))),
    }
}

/// Whether a request is an older client's, and so should have named its session.
fn lacks_session(given: &HeaderMap, params: &Object) -> bool {
    given.get(headers::VERSION).is_none_or(|named| named != protocol::CURRENT)
        && !client::is_sessionless(params)
}

fn no_session() -> Refusal {
    let problem = format!(
        "the Mcp-Session-Id header is missing: send the one from the response to initialize, \
         or use revision {}, whose requests name their protocolVersion in params._meta",
        protocol::CURRENT
    );
    RpcError::invalid_params(problem).into()
}

/// Only clients with sessions send batches.
async fn batch(
    edge: &Arc<Edge>,
    admission: Admission,
    given: &HeaderMap,
    members: Vec<Result<Message, Malformed>>,
    charge: Option<Arc<Charge>>,
) -> Result<Response, Refusal> {
    let (owner, can_stream) = (&admission.owner, accepts_stream(given));
    if let [Ok(Message::Request { id, method, params })] = &members[..]
        && method == "initialize"
    {
        return initialize(edge, owner, id, params).await.map_err(|refusal| refusal.of(id));
    }
    let session = session(edge, owner, given).await?;
    let mut requests = Vec::new();
    for member in members {
        match member {
            Ok(Message::Request { id, method, params }) => {
                let request = (id.clone(), method, params);
                requests.push(match edge.older.receive(owner.clone(), request, session.clone()) {
                    Ok(mut received) => {
                        received.request.call.charge = charge.clone();
                        answer_older(edge, admission.clone(), received, can_stream)
                    }
                    Err(error) => Answering::refused(id, error),
                });
            }
            Ok(message) => one_way(edge, owner, given, message).await?,
            Err(Malformed { id, error }) => {
                requests.push(Answering::refused(id.unwrap_or(Json::literal("null")), error));
            }
        }
    }
    Ok(batch::respond(requests, can_stream).await)
}

fn answer_older(
    edge: &Arc<Edge>,
    admission: Admission,
    received: Received,
    can_stream: bool,
) -> Answering {
    let (id, is_call) = (received.request.id.clone(), received.request.call.tool().is_some());
    let account = edge.budget.account(&admission.owner);
    let work = |outlet| respond_older(edge.clone(), admission, received, can_stream, outlet);
    let answering = Answering::new(id, account, work);
    if is_call { answering.outlasts_client(&edge.tracker) } else { answering }
}

async fn respond_older(
    edge: Arc<Edge>,
    admission: Admission,
    received: Received,
    can_stream: bool,
    outlet: Outlet,
) -> Option<client::Response> {
    let (session, owner) = (received.session.clone()?, &admission.owner);
    let request = &received.request;
    let key = RequestKey::new(Some(&session), &request.id);
    let is_call = protocol::is_call(&request.call.method);
    let subscribes = can_stream && request.call.method == "resources/subscribe";
    let response = tokio::select! {
        response = edge.respond(received, &outlet) => response,
        () = edge.cancellations.cancelled_anywhere(owner, key), if is_call => return None,
    };
    if !subscribes || response.outcome.is_err() || edge.older.has_carrier(&session) {
        return Some(response);
    }
    // The session's own stream may be on another node, so this one stays open for the updates.
    tokio::join!(
        admission.limit(edge.older.carry_updates(owner, &session, &outlet)),
        outlet.send(response.message())
    );
    None
}

/// A notification, or an older client's answer to a question.
async fn one_way(
    edge: &Edge,
    owner: &str,
    given: &HeaderMap,
    message: Message,
) -> Result<(), Refusal> {
    match message {
        Message::Response { id, outcome } => Ok(edge.older.answer(owner, &id, outcome).await?),
        Message::Notification { method, params }
            if method == "notifications/cancelled" && given.contains_key(headers::SESSION) =>
        {
            let session = session(edge, owner, given).await?;
            let Some(id) = params.get("requestId") else { return Ok(()) };
            let key = RequestKey::new(Some(&session), id);
            Ok(edge.cancellations.cancel_anywhere(owner, &key).await.map_err(RpcError::from)?)
        }
        Message::Notification { method, params } if given.contains_key(headers::SESSION) => {
            let session = session(edge, owner, given).await?;
            edge.older.notify(&owner.into(), &session, &method, &params).await;
            Ok(())
        }
        Message::Notification { method, .. } => {
            client::ignore_notification(&method);
            Ok(())
        }
        Message::Request { .. } => Ok(()),
    }
}

async fn get(
    edge: &Arc<Edge>,
    admission: Admission,
    given: &HeaderMap,
) -> Result<Response, Refusal> {
    let (session, edge) = (session(edge, &admission.owner, given).await?, edge.clone());
    let account = edge.budget.account(&admission.owner);
    let answering = Answering::new(Json::literal("null"), account, |outlet| async move {
        admission.limit(edge.older.stream(&admission.owner, &session, &outlet)).await;
        None
    });
    Ok(body::event_stream(answering.events(Step::Quiet)))
}
