//! Finds the host that takes writes, and connects to it.

use std::io;
use std::sync::atomic::Ordering;

use deadpool_postgres::{Connect, Manager, ManagerConfig, Pool, QueueMode};
use futures_util::future::BoxFuture;
use tokio::task::JoinHandle;
use tokio_postgres::config::{SslMode, TargetSessionAttrs};
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Error, NoTls, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::io::StreamReader;

use super::tls::Tls;
use super::{Servers, Target, hosts};
use crate::postgres::describe;

type Connection =
    tokio_postgres::Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;

pub(super) struct Connected {
    pub client: Client,
    pub connection: Connection,
    pub encrypted: bool,
}

pub(super) enum Failure {
    /// The user, password or database is wrong, which another host would not mend.
    Refused(Error),
    Unreachable(String),
}

impl Target {
    pub(crate) async fn connect(&self) -> Result<(Client, Connection), Error> {
        // Spawned, so that the search gets past a silent host even when each caller gives up first.
        let servers = self.0.clone();
        let found = tokio::spawn(async move { servers.search().await }).await;
        match found.unwrap_or_else(|error| Err(Failure::Unreachable(error.to_string()))) {
            Ok(Connected { client, connection, .. }) => Ok((client, connection)),
            Err(Failure::Refused(error)) => Err(error),
            Err(Failure::Unreachable(cause)) => Err(driver_error(cause).await),
        }
    }

    /// The component bounds the statements in flight, so the pool need not.
    pub(crate) fn pool(&self) -> Pool {
        let connector = Connector(self.clone());
        Pool::builder(Manager::from_connect(Config::new(), connector, ManagerConfig::default()))
            .max_size(1024)
            .queue_mode(QueueMode::Lifo)
            .build()
            .expect("a pool with no timeouts needs no runtime")
    }
}

impl Servers {
    pub(super) async fn search(&self) -> Result<Connected, Failure> {
        let mut order: Vec<_> = (0..self.hosts.len()).collect();
        match self.shuffle {
            true => fastrand::shuffle(&mut order),
            false => order.rotate_left(self.preferred.load(Ordering::Relaxed)),
        }
        let mut causes = Vec::new();
        for index in order {
            let host = &self.hosts[index];
            // The driver's own timeout covers neither TLS nor login.
            let cause = match tokio::time::timeout(self.timeout, self.try_primary(host)).await {
                Ok(Ok(connected)) => {
                    self.preferred.store(index, Ordering::Relaxed);
                    return Ok(connected);
                }
                Ok(Err(Failure::Unreachable(cause))) => cause,
                Ok(Err(refused)) => return Err(refused),
                Err(_) => format!("no answer in {:?} (connect_timeout)", self.timeout),
            };
            causes.push(format!("{}: {cause}", hosts::label(host)));
        }
        Err(Failure::Unreachable(causes.join("; ")))
    }

    /// A primary that is set to read-only, as some providers do when its disk fills, still has every
    /// acknowledged write, so it can serve reads. With several hosts, another may have replaced it.
    async fn try_primary(&self, host: &Config) -> Result<Connected, Failure> {
        let refusal = match self.try_host(host).await {
            Err(Failure::Refused(error)) if is_read_only(&error) => {
                Failure::Unreachable(describe(&error))
            }
            other => return other,
        };
        if self.hosts.len() > 1 {
            return Err(refusal);
        }
        let mut found =
            self.try_host(host.clone().target_session_attrs(TargetSessionAttrs::Any)).await?;
        let is_primary = tokio::select! {
            row = found.client.query_typed_one("SELECT NOT pg_is_in_recovery()", &[]) => {
                row.and_then(|row| row.try_get(0)).unwrap_or(false)
            }
            _ = &mut found.connection => false,
        };
        if is_primary { Ok(found) } else { Err(refusal) }
    }

    async fn try_host(&self, host: &Config) -> Result<Connected, Failure> {
        let attempts = if hosts::is_tcp(host) { self.tls.attempts() } else { &[SslMode::Disable] };
        let mut errors = Vec::new();
        for &mode in attempts {
            let mut config = host.clone();
            config.ssl_mode(mode).ssl_negotiation(self.tls.negotiation);
            let tls = match mode {
                SslMode::Disable => Tls::default().client(),
                _ => self.tls.client(),
            };
            let (tls, verifier) = tls.map_err(Failure::Unreachable)?;
            let error = match config.connect(MakeRustlsConnect::new(tls)).await {
                Ok((client, connection)) => {
                    return Ok(Connected { client, connection, encrypted: verifier.was_used() });
                }
                Err(error) => error,
            };
            // The other way is worth a try only if this way may be what the server objects to.
            let objects = error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
                || error.to_string().contains("TLS");
            errors.push(error);
            if !objects {
                break;
            }
        }
        // Of two ways, the one that the server answered has more to say.
        let answered = errors.iter().position(|error| error.code().is_some());
        let error = errors.swap_remove(answered.unwrap_or(0));
        Err(match error.code().and_then(|code| code.code().get(..2)) {
            Some("28" | "3D" | "42") => Failure::Refused(error),
            _ if is_read_only(&error) => Failure::Refused(error),
            _ => Failure::Unreachable(describe(&error)),
        })
    }
}

/// This is how the driver reports a server that does not meet `target_session_attrs`.
fn is_read_only(error: &Error) -> bool {
    let cause = std::error::Error::source(error).and_then(|it| it.downcast_ref::<io::Error>());
    cause.is_some_and(|it| {
        it.kind() == io::ErrorKind::PermissionDenied && it.raw_os_error().is_none()
    })
}

/// The pool wants the driver's error, which has no constructor; a stream that fails makes one.
async fn driver_error(cause: String) -> Error {
    let failing = futures_util::stream::iter([Err::<&[u8], _>(io::Error::other(cause))]);
    let stream = tokio::io::join(StreamReader::new(failing), tokio::io::sink());
    let outcome = Config::new().user("none").connect_raw(stream, NoTls).await;
    outcome.err().expect("the stream fails at its first read")
}

struct Connector(Target);

impl Connect for Connector {
    fn connect(&self, _: &Config) -> BoxFuture<'_, Result<(Client, JoinHandle<()>), Error>> {
        Box::pin(async {
            let (client, connection) = self.0.connect().await?;
            // Whichever statement a failure interrupts reports it.
            Ok((client, tokio::spawn(async { _ = connection.await })))
        })
    }
}
