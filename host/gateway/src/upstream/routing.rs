//! Choosing the process or session for a request.
//!
//! | Upstream | A client's request goes to |
//! |---|---|
//! | Any, for a call that must run alone or under `--isolate` | One that runs nothing else |
//! | Any, with a sole client | The main connection |
//! | Both revisions, for an older client that can be asked | The caller's own, in the older revision |
//! | Current, or older over HTTP with no session | The main connection |
//! | Older, with sessions | The client's own session |
//! | An older command | The main process until the first question, then the owner's own |

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use tokio::time::timeout;

use super::call::{Caller, Cause, Request, takes_questions};
use super::connection::{Connection, Dialect};
use super::context::Context;
use super::crashes::Crashes;
use super::handshake::Connector;
use super::peer::Profile;
use super::pool::{Key, Loan, Pool};
use super::restart::MainConnection;
use super::{health, upkeep};
use crate::wire::protocol;

/// Keeps a connection alive for a request, even after it has been replaced.
pub struct Lease {
    pub connection: Arc<Connection>,
    pub loan: Option<Box<Loan>>,
    /// Whether it was given a process of its own because it may crash that.
    pub is_apart: bool,
}

pub struct Router {
    pub context: Arc<Context>,
    pub main: Arc<MainConnection>,
    pub pool: Arc<Pool>,
    pub crashes: Crashes,
}

impl Router {
    pub async fn start(context: Arc<Context>) -> Result<Self, Cause> {
        let options = &context.options;
        let pool =
            Pool::new((options.isolate || !context.is_http()).then_some(options.max_processes));
        let main = MainConnection::start(Connector::new(context.clone())?, pool.clone()).await?;
        let trimmed = pool.clone();
        let trimming = async move { trimmed.trim().await };
        context.tracker.spawn(context.stop.clone().run_until_cancelled_owned(trimming));
        Ok(Self { context, main, pool, crashes: Crashes::default() })
    }

    pub async fn lease(&self, request: &Request) -> Result<Lease, Cause> {
        let main = match self.main.current() {
            Ok(main) if !self.awaits_client(&main) => main,
            _ => Box::pin(self.wait_for_main()).await?,
        };
        let dialect = self.dialect_for(request, &main);
        if dialect != main.dialect {
            match Box::pin(self.lease_in(dialect, request, &main)).await {
                Ok(lease) if dialect == Dialect::Current || lease.connection.can_ask() => {
                    return Ok(lease);
                }
                Err(Cause::NoProcessFree(_) | Cause::Unreachable(_) | Cause::SessionLost) => {}
                Err(Cause::Http { status, .. }) if status.is_server_error() || status == 429 => {}
                _ => main.is_current_only.store(true, Ordering::Relaxed),
            }
        }
        self.lease_in(main.dialect, request, &main).await
    }

    /// A server that has both revisions may behave differently in each. A tool that sends the client
    /// a request works only in the older, and a `requestState` means something only in the current.
    fn dialect_for(&self, request: &Request, main: &Connection) -> Dialect {
        let has_state = || request.params.has("requestState");
        if main.identity.is_older() {
            let has_both = self.main.began_current && main.link.peer.profile.prefers_older();
            return if has_both && has_state() { Dialect::Current } else { main.dialect };
        }
        let prefers_older = request.session.is_some()
            && !self.context.options.stdio
            && !main.is_current_only.load(Ordering::Relaxed)
            && takes_questions(&request.capabilities())
            && !has_state()
            && !request.params.has("inputResponses");
        if prefers_older { Dialect::Older } else { Dialect::Current }
    }

    async fn lease_in(
        &self,
        dialect: Dialect,
        request: &Request,
        main: &Arc<Connection>,
    ) -> Result<Lease, Cause> {
        let (context, peer) = (&self.context, &main.link.peer);
        let shared = || Ok(Lease { connection: main.clone(), loan: None, is_apart: false });
        let Some(owner) = &request.owner else { return shared() };
        let (is_call, is_older) = (protocol::is_call(&request.method), dialect != Dialect::Current);
        let (is_sole, suits_main) = (peer.profile.sole_client.is_some(), dialect == main.dialect);

        let is_suspect =
            || request.tool().is_some_and(|it| self.crashes.is_kept_apart(&it, Instant::now()));
        let is_apart = is_call && !context.is_http() && (request.alone || is_suspect());
        // An older upstream's lists can depend on the capabilities that it was told.
        let is_isolated = context.options.isolate && (is_call || is_older && !is_sole);
        let has_session =
            is_older && !is_sole && (main.has_session() || !suits_main && context.is_http());
        let asks = is_older && !is_sole && context.asks_unnamed.load(Ordering::Relaxed);
        if suits_main && !(is_apart || is_isolated || has_session || asks) {
            peer.requests().admit(owner, true);
            return shared();
        }

        let session = request.session.filter(|_| has_session);
        let capabilities = request
            .meta
            .get(protocol::CAPABILITIES)
            .filter(|_| is_older && !is_sole && session.is_none());
        let key = Key {
            caller: Caller { owner: owner.clone(), session },
            dialect,
            capabilities: capabilities.map(|it| it.text().into()),
            one_call_at_a_time: is_apart || is_isolated,
        };
        // The owner who has had the main process to themselves keeps it, and their state in it.
        let may_keep_main = suits_main && asks && !key.one_call_at_a_time && !self.pool.has(&key);
        if may_keep_main && peer.requests().admit(owner, false) {
            return shared();
        }
        match Box::pin(self.borrow(key, request)).await {
            Ok((connection, loan)) => {
                Ok(Lease { connection, loan: Some(Box::new(loan)), is_apart })
            }
            // A list need not fail for want of a process, unless it would cost an owner the main one.
            Err(Cause::NoProcessFree(_))
                if suits_main && !is_call && (is_isolated || peer.has_served_several()) =>
            {
                peer.requests().admit(owner, true);
                shared()
            }
            Err(cause) => Err(cause),
        }
    }

    /// Whether the connection was opened before the sole client said what it can do and reach.
    fn awaits_client(&self, main: &Connection) -> bool {
        self.context.options.stdio
            && main.identity.is_older()
            && main.link.peer.profile.sole_client.is_none()
    }

    async fn wait_for_main(&self) -> Result<Arc<Connection>, Cause> {
        let main = self.main.wait().await?;
        if !self.awaits_client(&main) {
            return Ok(main);
        }
        drop(main);
        let limit = self.context.options.start_timeout;
        timeout(limit, self.main.until_introduced()).await.map_err(|_| Cause::NoClientYet)?;
        self.main.current()
    }

    async fn borrow(&self, key: Key, request: &Request) -> Result<(Arc<Connection>, Loan), Cause> {
        let is_call = protocol::is_call(&request.method);
        let loan = self.pool.borrow(key.clone(), is_call)?;
        let connection = loan.slot.get_or_try_init(|| self.open(&key, request)).await?.clone();
        Ok((connection, loan))
    }

    async fn open(&self, key: &Key, request: &Request) -> Result<Arc<Connection>, Cause> {
        let context = &self.context;
        let profile = Profile::private(context, key.caller.clone(), request);
        let connection = self.main.connector.connect(&profile, Some(key.dialect)).await?;
        let (link, identity) = (connection.link.clone(), connection.identity.clone());
        let unwanted = &connection.link.peer.unwanted;
        if identity.is_older() && !key.one_call_at_a_time {
            let (link, source) = (link.clone(), context.changes.source(Some(&key.caller)));
            source.set_in_other_revision(!self.main.identity().is_older());
            let subscribing = async move {
                tokio::select! {
                    never = upkeep::keep_subscribed(&link, &identity, source) => never,
                    _ = link.peer.ended.wait() => {}
                }
            };
            context.tracker.spawn(unwanted.clone().run_until_cancelled_owned(subscribing));
            context.changes.settle(&key.caller).await;
        }
        // The main connection's probe speaks for all sessions of an HTTP upstream.
        if !context.is_http() {
            let watching =
                async move { health::watch(&link, |id| link.peer.runs_request_before(id)).await };
            context.tracker.spawn(unwanted.clone().run_until_cancelled_owned(watching));
        }
        Ok(connection)
    }
}
