//! The server behind the gateway, kept running and made to look like one of the current revision.

mod backlog;
mod call;
mod catalog;
pub mod changes;
mod channel;
mod events;
mod handshake;
mod http;
mod http_sse;
mod in_process;
mod isolate;
mod link;
mod older_task;
mod outstanding;
mod process;

use std::sync::Arc;
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use futures_util::{FutureExt, StreamExt, stream};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::call::{Call, Event, Question, Request};
use self::catalog::Catalog;
use self::changes::Changes;
pub use self::handshake::Identity;
use self::handshake::{Connection, connect};
use self::isolate::{Isolated, Pool};
use self::link::{Context, Transport};
use super::wire::protocol;
use super::{Options, telemetry};

/// How long a request that is not a task's waits for a restart.
const PATIENCE: Duration = Duration::from_secs(10);
/// An upstream that has run this long starts its back-off afresh.
const STABLE: Duration = Duration::from_secs(10);
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(10))
    .without_max_times();

/// Where the shared connection stands.
#[derive(Clone)]
enum State {
    Up(Arc<Connection>),
    /// It ended for this cause, and the first try at a new one is not over.
    Restarting(String),
    /// The last try failed for this cause.
    Down(String),
}

impl State {
    fn connection(&self) -> Result<&Arc<Connection>, &str> {
        match self {
            Self::Up(it) => it.link.shared.ended.get().map_or(Ok(it), |cause| Err(cause)),
            Self::Restarting(cause) | Self::Down(cause) => Err(cause),
        }
    }
}

/// Keeps one connection to the upstream alive, and sends requests over it.
pub struct Supervisor {
    context: Arc<Context>,
    state: watch::Sender<State>,
    identity: watch::Sender<Arc<Identity>>,
    pool: Pool,
}

impl Supervisor {
    /// Fails with the cause if the first start does.
    pub async fn start(options: Options) -> Result<Arc<Self>, String> {
        let pool = Pool::new(options.max_processes);
        let context = Arc::new(Context {
            options,
            catalog: Catalog::default(),
            changes: Changes::new(),
            stop: CancellationToken::new(),
            tracker: TaskTracker::new(),
        });
        let connection = match open(&context).await {
            Ok(connection) => connection,
            Err(cause) => {
                context.stop().await;
                return Err(cause);
            }
        };
        let identity = watch::Sender::new(connection.identity.clone());
        let state = watch::Sender::new(State::Up(connection.clone()));
        let supervisor = Arc::new(Self { context: context.clone(), state, identity, pool });
        let supervising = supervisor.clone().supervise(connection);
        context.tracker.spawn(context.stop.clone().run_until_cancelled_owned(supervising));
        Ok(supervisor)
    }

    async fn supervise(self: Arc<Self>, mut connection: Arc<Connection>) {
        let context = &self.context;
        let mut delays = BACKOFF.build();
        loop {
            let began = Instant::now();
            let mut cause = tokio::select! {
                cause = connection.link.shared.ended.wait() => cause.clone(),
                never = context.catalog.keep_up(&connection) => never,
                never = context.changes.keep_up(&connection) => never,
                never = self.pool.trim() => never,
            };
            drop(connection);
            self.state.send_replace(State::Restarting(cause.clone()));
            if began.elapsed() > STABLE {
                delays = BACKOFF.build();
            }
            connection = loop {
                let delay = delays.next().expect("the back-off has no end");
                tracing::warn!("{cause}; trying again in {:.1} s", delay.as_secs_f32());
                sleep(delay).await;
                match open(context).await {
                    Ok(connection) => break connection,
                    Err(next) => cause = next,
                }
                self.state.send_replace(State::Down(cause.clone()));
            };
            tracing::info!("the upstream is back");
            self.identity.send_replace(connection.identity.clone());
            self.state.send_replace(State::Up(connection.clone()));
            context.changes.missed();
        }
    }

    pub fn identity(&self) -> Arc<Identity> {
        self.identity.borrow().clone()
    }

    pub fn catalog(&self) -> &Catalog {
        &self.context.catalog
    }

    pub fn changes(&self) -> &Changes {
        &self.context.changes
    }

    pub fn is_up(&self) -> bool {
        self.state.borrow().connection().is_ok()
    }

    /// Waits until the upstream is up, or until a try at starting it has failed.
    pub async fn until(&self, up: bool) {
        let reached =
            |state: &State| matches!((state, up), (State::Up(_), true) | (State::Down(_), false));
        _ = self.state.subscribe().wait_for(reached).await;
    }

    /// Sends a request, once the call is first polled.
    pub fn call(self: &Arc<Self>, mut request: Request) -> Call {
        let supervisor = self.clone();
        let span = telemetry::upstream_span(&request.method, request.tool().as_deref());
        request.trace = telemetry::outgoing(&span, &request.trace);
        // Boxed, so that a call that waits for long does not keep the room this took.
        let sending = Box::pin(supervisor.clone().send(request));
        let events = sending.map(move |(first, rest, mut lease)| {
            stream::iter(first).chain(rest.0).inspect(move |event| {
                let Event::Reply(outcome) = event else { return };
                if let Err(error) = outcome {
                    telemetry::record_error(&span, &error.code().to_string());
                }
                if let Some(Lease::Isolated(isolated)) = lease.take() {
                    supervisor.pool.put(isolated);
                }
            })
        });
        Call(events.flatten_stream().boxed())
    }

    /// Sends a request until it has reached an upstream, and gives its first event if that has come.
    async fn send(self: Arc<Self>, request: Request) -> (Option<Event>, Call, Option<Lease>) {
        let mut tries = 0;
        let cause = loop {
            let lease = match self.lease(&request).await {
                Ok(lease) => lease,
                Err(cause) => break cause,
            };
            let mut call = lease.connection().send(&request);
            tries += 1;
            let first = match lease.connection().link.transport {
                Transport::Http(_) => Some(call.next().await),
                // The others say at once if it is unsent, so a long call need not keep its request.
                _ => call.next().now_or_never(),
            };
            match first {
                Some(Event::Unsent(cause)) if tries == 3 => break cause,
                Some(Event::Unsent(_)) => {}
                first => return (first, call, Some(lease)),
            }
        };
        (Some(Event::Unsent(cause)), Call(stream::empty().boxed()), None)
    }

    async fn lease(&self, request: &Request) -> Result<Lease, String> {
        let options = &self.context.options;
        if options.isolate && protocol::is_call(&request.method) {
            return Box::pin(self.pool.take(&self.context, request)).await.map(Lease::Isolated);
        }
        if self.state.borrow().connection().is_err() {
            let patience = if request.patient { options.start_timeout } else { PATIENCE };
            let settled = |state: &State| {
                state.connection().is_ok() || !request.patient && matches!(state, State::Down(_))
            };
            _ = Box::pin(timeout(patience, self.state.subscribe().wait_for(settled))).await;
        }
        Ok(Lease::Shared(self.state.borrow().connection()?.clone()))
    }

    /// Ends every process and session, and waits until they are gone.
    pub async fn stop(&self) {
        self.context.stop().await;
    }
}

/// Keeps a connection alive for a call, even after it has been replaced.
enum Lease {
    Shared(Arc<Connection>),
    Isolated(Isolated),
}

impl Lease {
    fn connection(&self) -> &Arc<Connection> {
        match self {
            Self::Shared(connection) | Self::Isolated(Isolated { connection, .. }) => connection,
        }
    }
}

async fn open(context: &Arc<Context>) -> Result<Arc<Connection>, String> {
    let connection = connect(context, false).await?;
    context.catalog.load(&connection).await;
    Ok(connection)
}
