//! One client on standard input and output.

use std::io;
use std::sync::Arc;

use futures_util::{FutureExt, stream};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use crate::auth::LOCAL_OWNER;
use crate::client::{self, Edge, Payload, Received, RequestKey, Session, Sole};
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
    /// An older client's, once it has initialized.
    session: Arc<Session>,
    /// Ends that session's notifications.
    notifying: Option<DropGuard>,
    /// Whether the upstream has been told of this client.
    is_introduced: bool,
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
        session: Arc::new(Session::unannounced()),
        notifying: None,
        is_introduced: false,
    };
    let mut lines = Lines::new(tokio::io::stdin(), edge.limits.request_bytes);
    while let Some(line) =
        shutdown.draining.run_until_cancelled(lines.next()).await.transpose()?.flatten()
    {
        let payload = match line {
            Line::Text(bytes) => edge.limits.read(bytes),
            Line::TooLong(mut edges) => {
                Err(Malformed { id: edges.remove("id"), error: edge.limits.too_large() })
            }
        };
        let outlet = peer.outlet.clone();
        match payload {
            Ok(Payload::One(message)) => peer.serve(Ok(message), &outlet).await,
            Ok(Payload::Batch(members)) => peer.serve_batch(members).await,
            Err(malformed) => peer.serve(Err(malformed), &outlet).await,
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
    /// The response goes to `replies`, and whatever comes before it straight to the client.
    async fn serve(&mut self, message: Result<Message, Malformed>, replies: &Outlet) {
        if let Err(Malformed { id, error }) = async { self.receive(message?, replies).await }.await
        {
            replies.send(message::response(id.as_ref(), Err(&error))).await;
        }
    }

    /// Runs a batch's requests side by side, and sends their responses together.
    async fn serve_batch(&mut self, members: Vec<Result<Message, Malformed>>) {
        let (replies, mut due) = Outlet::new(members.len());
        for member in members {
            self.serve(member, &replies).await;
        }
        let outlet = self.outlet.clone();
        self.tracker.spawn(self.requests.track_future(async move {
            let mut responses = Vec::new();
            while let Some(response) = due.recv().await {
                responses.push(response.value);
            }
            if !responses.is_empty() {
                outlet.send(message::batch(&responses)).await;
            }
        }));
    }

    async fn receive(&mut self, message: Message, replies: &Outlet) -> Result<(), Malformed> {
        match message {
            Message::Request { id, method, params } => {
                let refuse = |error| Malformed { id: Some(id.clone()), error };
                self.request((id.clone(), method, params), replies.clone())
                    .await
                    .map_err(refuse)?;
            }
            Message::Notification { method, params } if method == "notifications/cancelled" => {
                if let Some(id) = params.get("requestId") {
                    self.edge.cancellations.cancel(&RequestKey::new(None, id));
                }
            }
            Message::Notification { method, params } => {
                self.edge.older.notify(&self.owner, &self.session, &method, &params).await;
            }
            Message::Response { id, outcome } if Sole::asked(&id) => {
                self.edge.sole.answer(&id, outcome)
            }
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

    async fn request(
        &mut self,
        (id, method, params): (Json, String, Object),
        replies: Outlet,
    ) -> Result<(), RpcError> {
        let (edge, outlet, owner) = (self.edge.clone(), self.outlet.clone(), self.owner.clone());
        let only_watches = method == "subscriptions/listen"
            || method == "tools/call" && params.string("name").as_deref() == Some("task_wait");
        let unwanted = if only_watches { self.input_ended.clone() } else { Default::default() };
        let mut received = if client::is_sessionless(&params) {
            Received::current(owner, (id, method, params), None)?
        } else if method == "initialize" {
            return self.initialize(&id, &params, &replies).await;
        } else {
            edge.older.receive(owner, (id, method, params), self.session.clone())?
        };
        // A client may ask these two before it has chosen a revision.
        if !self.is_introduced
            && !matches!(&*received.request.call.method, "server/discover" | "ping")
        {
            self.is_introduced = true;
            edge.sole.introduce_request(&received).await;
        }

        let registered = edge.cancellations.register(RequestKey::new(None, &received.request.id));
        self.tracker.spawn(self.requests.track_future(async move {
            let responding = unwanted.run_until_cancelled(async {
                match edge.sole.ask_for_roots(&mut received).await {
                    Some(asking) => client::Response {
                        id: received.request.id,
                        outcome: Ok(asking),
                        charge: None,
                    },
                    None => edge.respond(received, &outlet).await,
                }
            });
            let response = registered.token.run_until_cancelled(responding).await.flatten();
            // Once it has the response, the client may use the id again.
            drop(registered);
            if let Some(response) = response {
                replies.send(response.message()).await;
            }
        }));
        Ok(())
    }

    /// A second `initialize` replaces the session, as it does on the official SDKs.
    async fn initialize(
        &mut self,
        id: &Json,
        params: &Object,
        replies: &Outlet,
    ) -> Result<(), RpcError> {
        self.session = Arc::new(Session::new(params)?);
        let (edge, outlet, session) =
            (self.edge.clone(), self.outlet.clone(), self.session.clone());
        let questions = edge.sole.introduce_session(&session).await;
        self.is_introduced = true;
        replies.send(message::response(Some(id), Ok(&edge.older.greeting(&session)))).await;
        let ended = self.input_ended.child_token();
        self.notifying = Some(ended.clone().drop_guard());
        let owner = self.owner.clone();
        let stream = async move {
            let asking = edge.sole.ask(questions, &outlet).then(|()| std::future::pending::<()>());
            tokio::select! {
                () = edge.older.stream(&owner, &session, &outlet) => {}
                () = asking => {}
            }
        };
        self.tracker.spawn(ended.run_until_cancelled_owned(stream));
        Ok(())
    }
}
