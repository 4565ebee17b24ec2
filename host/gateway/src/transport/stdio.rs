//! One client on standard input and output.

use std::io;
use std::sync::Arc;

use futures_util::{FutureExt, stream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::auth::LOCAL_OWNER;
use crate::client::{self, Edge, Received, RequestKey, Session};
use crate::request::Outlet;
use crate::shutdown::Shutdown;
use crate::wire::lines::{self, Line, Lines};
use crate::wire::message::{self, Malformed};
use crate::wire::{Json, Message, Object, RpcError};

struct Peer<'a> {
    edge: &'a Arc<Edge>,
    tracker: &'a TaskTracker,
    /// The requests whose replies are still due.
    requests: &'a TaskTracker,
    /// Ends the requests that only watch, since their client has left.
    input_ended: CancellationToken,
    owner: Arc<str>,
    outlet: Outlet,
    session: Option<Arc<Session>>,
}

pub async fn serve(edge: &Arc<Edge>, shutdown: &Shutdown) -> io::Result<()> {
    let (outlet, mut messages) = Outlet::new(lines::BURST);
    // Dropping `still_replying` closes the queue of messages, and the writer ends once it is empty.
    let (still_replying, replied) = tokio::sync::oneshot::channel::<()>();
    let mut replied = replied.fuse();
    let messages = stream::poll_fn(move |context| {
        if replied.poll_unpin(context).is_ready() {
            messages.close();
        }
        messages.poll_recv(context)
    });
    let writing = shutdown.tracker.spawn(lines::write(tokio::io::stdout(), messages));
    let (requests, input_ended) = (TaskTracker::new(), CancellationToken::new());
    let end_streams = input_ended.clone().drop_guard();
    let mut peer = Peer {
        edge,
        tracker: &shutdown.tracker,
        requests: &requests,
        input_ended,
        owner: LOCAL_OWNER.into(),
        outlet,
        session: None,
    };
    let mut lines = Lines::new(tokio::io::stdin(), edge.limits.request_bytes);
    while let Some(line) =
        shutdown.draining.run_until_cancelled(lines.next()).await.transpose()?.flatten()
    {
        let message = match line {
            Line::Text(bytes) => edge.limits.read(bytes),
            Line::TooLong(id) => Err(Malformed { id, error: edge.limits.too_large() }),
        };
        if let Err(Malformed { id, error }) = async { peer.receive(message?).await }.await {
            peer.outlet.send(message::response(id.as_ref(), Err(&error))).await;
        }
    }
    drop(end_streams);
    requests.close();
    requests.wait().await;
    drop(still_replying);
    _ = writing.await;
    Ok(())
}

impl Peer<'_> {
    async fn receive(&mut self, message: Message) -> Result<(), Malformed> {
        match message {
            Message::Request { id, method, params } => {
                let refuse = |error| Malformed { id: Some(id.clone()), error };
                self.request(id.clone(), method, params).await.map_err(refuse)?;
            }
            Message::Notification { method, params } if method == "notifications/cancelled" => {
                if let Some(id) = params.get("requestId") {
                    self.edge.cancellations.cancel(&RequestKey::new(None, id));
                }
            }
            Message::Notification { .. } => {}
            Message::Response { id, outcome } => {
                let (edge, owner) = (self.edge.clone(), self.owner.clone());
                self.tracker.spawn(async move {
                    if let Err(error) = edge.older.answer(&owner, &id, outcome).await {
                        tracing::warn!("an answer was not stored: {error}");
                    }
                });
            }
        }
        Ok(())
    }

    async fn request(&mut self, id: Json, method: String, params: Object) -> Result<(), RpcError> {
        let (edge, outlet, owner) = (self.edge.clone(), self.outlet.clone(), self.owner.clone());
        let only_watches = method == "subscriptions/listen"
            || method == "tools/call" && params.string("name").as_deref() == Some("task_wait");
        let unwanted = if only_watches { self.input_ended.clone() } else { Default::default() };
        let is_older = !client::is_sessionless(&params);
        let received = match self.session.clone() {
            _ if is_older && method == "initialize" => return self.initialize(&id, &params).await,
            // An older client may ping before it initializes.
            None if is_older && method == "ping" => {
                outlet.send(message::response(Some(&id), Ok(&Object::new()))).await;
                return Ok(());
            }
            Some(session) if is_older => {
                edge.older.receive(owner, (id, method, params), session)?
            }
            _ => Received::current(owner, (id, method, params), None)?,
        };

        let registered = edge.cancellations.register(RequestKey::new(None, &received.request.id));
        self.tracker.spawn(self.requests.track_future(async move {
            let responding = unwanted.run_until_cancelled(edge.respond(received, &outlet));
            let response = registered.token.run_until_cancelled(responding).await.flatten();
            // Once it has the response, the client may use the id again.
            drop(registered);
            if let Some(response) = response {
                outlet.send(response.message()).await;
            }
        }));
        Ok(())
    }

    async fn initialize(&mut self, id: &Json, params: &Object) -> Result<(), RpcError> {
        if self.session.is_some() {
            return Err(RpcError::invalid_request("the session is already initialized"));
        }
        let session = self.session.insert(Arc::new(Session::new(params)?)).clone();
        let (edge, outlet) = (self.edge.clone(), self.outlet.clone());
        outlet.send(message::response(Some(id), Ok(&edge.older.greeting(&session)))).await;
        let stream = async move { edge.older.stream(&session, &outlet).await };
        self.tracker.spawn(self.input_ended.clone().run_until_cancelled_owned(stream));
        Ok(())
    }
}
