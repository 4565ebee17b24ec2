//! The main connection, which is kept alive for as long as the gateway runs.
//!
//! It carries the gateway's own requests, and those of clients for as long as they can share it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::call::Cause;
use super::changes::Change;
use super::connection::{Connection, Dialect};
use super::handshake::Connector;
use super::identity::Identity;
use super::peer::Profile;
use super::pool::Pool;
use super::{health, upkeep};

/// How long a request waits for a restart.
const RESTART_WAIT: Duration = Duration::from_secs(10);
/// How long the process for a sole client waits for the first one to exit.
const EXIT_WAIT: Duration = Duration::from_secs(3);
/// An upstream that has run this long starts its back-off afresh.
const STABLE: Duration = Duration::from_secs(10);
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(10))
    .without_max_times();

#[derive(Clone)]
enum State {
    Up(Arc<Connection>),
    /// It ended for this cause, and the first try at a new one is not over.
    Restarting(Cause),
    /// The last try failed for this cause.
    Down(Cause),
}

impl State {
    fn connection(&self) -> Result<&Arc<Connection>, &Cause> {
        match self {
            Self::Up(it) => it.link.peer.ended.get().map_or(Ok(it), Err),
            Self::Restarting(cause) | Self::Down(cause) => Err(cause),
        }
    }
}

pub struct MainConnection {
    pub connector: Connector,
    state: watch::Sender<State>,
    /// That of the latest connection, even while the upstream is down.
    identity: watch::Sender<Arc<Identity>>,
    /// Whether the upstream spoke the current revision when the gateway started.
    pub began_current: bool,
}

impl MainConnection {
    /// Fails with the cause if the first start does.
    pub async fn start(connector: Connector, pool: Arc<Pool>) -> Result<Arc<Self>, Cause> {
        let connection = open(&connector, None).await?;
        let context = connector.context.clone();
        let identity = watch::Sender::new(connection.identity.clone());
        let state = watch::Sender::new(State::Up(connection.clone()));
        let main = Arc::new(Self {
            connector,
            state,
            identity,
            began_current: !connection.identity.is_older(),
        });
        let keeping = main.clone().keep_alive(connection, pool);
        context.tracker.spawn(context.stop.clone().run_until_cancelled_owned(keeping));
        Ok(main)
    }

    async fn keep_alive(self: Arc<Self>, mut connection: Arc<Connection>, pool: Arc<Pool>) {
        let context = &self.connector.context;
        let mut delays = BACKOFF.build();
        loop {
            let began = Instant::now();
            let mut cause = self.serve(&connection, &pool).await;
            let (peer, dialect) = (connection.link.peer.clone(), connection.dialect);
            drop(connection);
            if context.stop.is_cancelled() {
                return;
            }
            self.state.send_replace(State::Restarting(cause.clone()));
            if matches!(cause, Cause::ClientArrived) {
                // The old process may hold a port or a lock that the new one needs.
                _ = timeout(EXIT_WAIT, peer.gone.cancelled()).await;
                match open(&self.connector, Some(dialect)).await {
                    Ok(introduced) => {
                        connection = self.publish(introduced);
                        continue;
                    }
                    Err(next) => cause = next,
                }
            }
            if began.elapsed() > STABLE {
                delays = BACKOFF.build();
            }
            connection = loop {
                let delay = delays.next().expect("the back-off has no end");
                tracing::warn!("{cause}; trying again in {:.1} s", delay.as_secs_f32());
                sleep(delay).await;
                match open(&self.connector, None).await {
                    Ok(connection) => break self.publish(connection),
                    Err(next) => cause = next,
                }
                self.state.send_replace(State::Down(cause.clone()));
            };
            tracing::info!("the upstream is back");
            context.changes.tell_all(Change::Unknown);
        }
    }

    /// Looks after a connection until it ends, and gives the cause.
    async fn serve(&self, connection: &Connection, pool: &Pool) -> Cause {
        let (context, link, identity) =
            (&self.connector.context, &connection.link, &connection.identity);
        // All sessions of an HTTP upstream may be in one process, which any of their calls can block.
        let may_block = |id| {
            let blocks = |it: &Connection| it.link.peer.runs_request_before(id);
            blocks(connection)
                || context.is_http() && pool.connections(|_| true).iter().any(|it| blocks(it))
        };
        let mut sole_client = context.sole_client.subscribe();
        let introduced = async {
            _ = sole_client
                .wait_for(|client| client.as_ref().is_some_and(|it| !connection.suits(it)))
                .await;
        };
        tokio::select! {
            _ = link.peer.ended.wait() => {}
            () = introduced => link.peer.end(Cause::ClientArrived),
            () = health::watch(link, may_block) => {}
            never = upkeep::keep_catalog(link, identity) => never,
            never = upkeep::keep_subscribed(link, identity, context.changes.source(None)) => never,
        }
        link.peer.ended.wait().await.clone()
    }

    fn publish(&self, connection: Arc<Connection>) -> Arc<Connection> {
        self.identity.send_replace(connection.identity.clone());
        self.state.send_replace(State::Up(connection.clone()));
        connection
    }

    pub fn identity(&self) -> Arc<Identity> {
        self.identity.borrow().clone()
    }

    pub fn current(&self) -> Result<Arc<Connection>, Cause> {
        self.state.borrow().connection().cloned().map_err(Clone::clone)
    }

    /// The connection, after waiting a while for the first try at a restart.
    pub async fn wait(&self) -> Result<Arc<Connection>, Cause> {
        let is_settled =
            |state: &State| state.connection().is_ok() || matches!(state, State::Down(_));
        _ = timeout(RESTART_WAIT, self.state.subscribe().wait_for(is_settled)).await;
        self.current()
    }

    /// Waits until the connection is one that was opened for the sole client, or cannot be.
    pub async fn until_introduced(&self) {
        let is_settled = |state: &State| match state {
            State::Up(it) => self
                .connector
                .context
                .sole_client
                .borrow()
                .as_ref()
                .is_some_and(|client| it.suits(client)),
            State::Restarting(_) => false,
            State::Down(_) => true,
        };
        _ = self.state.subscribe().wait_for(is_settled).await;
    }

    /// Waits until the upstream is up, or until a try at starting it has failed.
    pub async fn until(&self, up: bool) {
        let reached =
            |state: &State| matches!((state, up), (State::Up(_), true) | (State::Down(_), false));
        _ = self.state.subscribe().wait_for(reached).await;
    }
}

async fn open(connector: &Connector, dialect: Option<Dialect>) -> Result<Arc<Connection>, Cause> {
    let profile = Profile::main(&connector.context);
    let mut older = None;
    // A server with both revisions can send a tool's own requests to the client only in the older.
    if profile.prefers_older() && dialect.is_none_or(|it| it == Dialect::Current) {
        older =
            connector.connect(&profile, Some(Dialect::Older)).await.ok().filter(|it| it.can_ask());
    }
    let connection = match older {
        Some(connection) => connection,
        None => connector.connect(&profile, dialect).await?,
    };
    _ = upkeep::load_catalog(&connection.link, &connection.identity).await;
    Ok(connection)
}
