//! One connection outside the store, for checking a deployment.

use std::time::Duration;

use futures_util::StreamExt;
use tokio_postgres::Client;

use super::Target;
use super::connect::{Connected, Failure};
use crate::postgres::{Heard, describe, listen};
use crate::{Error, ErrorKind, Result};

/// A connection, and how it is protected.
#[non_exhaustive]
pub struct Session {
    /// The driver's client.
    pub client: Client,
    /// Whether the connection uses TLS.
    pub encrypted: bool,
    /// Whether the server's certificate was checked against a root.
    pub verified: bool,
    /// Whether every host is a Unix socket or a loopback address.
    pub local: bool,
}

impl Target {
    /// Connects once, as a store would.
    pub async fn session(&self) -> Result<Session> {
        match self.0.search().await {
            Ok(Connected { client, connection, encrypted }) => {
                tokio::spawn(connection);
                let verified = encrypted && self.0.tls.roots.is_some();
                let local = self.0.hosts.iter().all(super::hosts::is_local);
                Ok(Session { client, encrypted, verified, local })
            }
            Err(Failure::Refused(error)) => Err(Error::new(ErrorKind::Database, describe(&error))),
            Err(Failure::Unreachable(cause)) => Err(Error::new(ErrorKind::Unavailable, cause)),
        }
    }

    /// Listens here, and fails unless a notification from `sender` arrives in time.
    pub async fn hears(&self, sender: &Client, within: Duration) -> Result<()> {
        const CHANNEL: &str = "mcp_durable_check";
        let failed = |cause| Error::new(ErrorKind::Unavailable, cause);
        let mut events = listen(self.clone(), CHANNEL.into());
        if let Some(Heard::Lost(cause)) = events.next().await {
            return Err(failed(cause));
        }
        let sent = sender.batch_execute(&format!("NOTIFY {CHANNEL}")).await;
        sent.map_err(|error| failed(describe(&error)))?;
        match tokio::time::timeout(within, events.next()).await {
            Ok(Some(Heard::Notification(_))) => Ok(()),
            Ok(Some(Heard::Lost(cause))) => Err(failed(cause)),
            _ => Err(failed("a test notification did not arrive".into())),
        }
    }
}
