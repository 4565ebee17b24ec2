//! Where a database is, and how to connect to it.

use std::str::FromStr;

use deadpool_postgres::{Manager, Pool, QueueMode};
use tokio_postgres::tls::NoTlsStream;
use tokio_postgres::{Client, Connection, NoTls, Socket};

use crate::{Error, ErrorKind};

/// A parsed database URL.
#[derive(Clone)]
pub struct Target {
    config: tokio_postgres::Config,
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self, Error> {
        let config =
            url.parse().map_err(|e| Error::new(ErrorKind::Invalid, super::describe(&e)))?;
        Ok(Self { config })
    }
}

impl Target {
    pub(crate) async fn connect(
        &self,
    ) -> Result<(Client, Connection<Socket, NoTlsStream>), tokio_postgres::Error> {
        self.config.connect(NoTls).await
    }

    /// The component bounds the statements in flight, so the pool need not.
    pub(crate) fn pool(&self) -> Pool {
        Pool::builder(Manager::new(self.config.clone(), NoTls))
            .max_size(1024)
            .queue_mode(QueueMode::Lifo)
            .build()
            .expect("a pool with no timeouts needs no runtime")
    }
}

impl From<tokio_postgres::Config> for Target {
    fn from(config: tokio_postgres::Config) -> Self {
        Self { config }
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "the database {}", self.config.get_dbname().unwrap_or_default())
    }
}
