//! Where a database is, and how to connect to it.

mod connect;
mod conninfo;
mod dialects;
mod hosts;
mod passfile;
mod session;
mod tls;
mod verifier;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use tokio_postgres::Config;

use crate::{Error, ErrorKind};
use conninfo::Parameters;
use tls::Tls;

/// A database, named as libpq names one: by a URL or a `key=value` string, with `PG*` variables
/// and `~/.pgpass` filling the gaps. A parameter that cannot be honoured is refused by name.
///
/// ```
/// let target: mcp_durable::postgres::Target =
///     "postgres://app:secret@one,two:6432/tasks?sslmode=verify-full".parse()?;
/// assert_eq!(target.to_string(), "the database tasks on one:5432, two:6432");
/// # Ok::<(), mcp_durable::Error>(())
/// ```
#[derive(Clone)]
pub struct Target(Arc<Servers>);

struct Servers {
    /// One for each host, in the order given.
    hosts: Vec<Config>,
    tls: Tls,
    /// For each host, TLS and login included.
    timeout: Duration,
    shuffle: bool,
    /// The host that last took a connection, which is tried first.
    preferred: AtomicUsize,
    /// The text that named the database.
    source: Option<String>,
    schema: Option<String>,
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::with_variables(text, |name| std::env::var(name).ok())
    }
}

impl Target {
    /// Parses `text`, and looks up `PG*` and `HOME` with `variable` instead of in the environment.
    pub fn with_variables(
        text: &str,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, Error> {
        Self::parse(text, variable).map_err(|cause| Error::new(ErrorKind::Invalid, cause))
    }

    /// The schema that the URL names, as Prisma's `schema` or JDBC's `currentSchema` does.
    pub fn schema(&self) -> Option<&str> {
        self.0.schema.as_deref()
    }

    fn parse(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let parameters = Parameters::parse(text, variable)?;
        let hosts = hosts::configure(&parameters)?;
        let seconds = parameters.number::<i32>("connect_timeout")?.filter(|seconds| *seconds > 0);
        // With several hosts, a silent one must leave time to try the next.
        let seconds = seconds.unwrap_or(if hosts.len() > 1 { 2 } else { 10 });
        let order = [("disable", false), ("random", true)];
        Ok(Self(Arc::new(Servers {
            hosts,
            tls: Tls::new(&parameters)?,
            timeout: Duration::from_secs(seconds.unsigned_abs().into()),
            shuffle: parameters.choice("load_balance_hosts", &order)?.unwrap_or(false),
            preferred: AtomicUsize::new(0),
            source: Some(text.trim().to_owned()),
            schema: parameters.get("schema").map(str::to_owned),
        })))
    }

    /// A server on a Unix socket in `folder`, on the default port. No variable or file is read.
    #[cfg(unix)]
    pub fn local(folder: &std::path::Path, user: &str, database: &str) -> Self {
        let mut host = Config::new();
        host.host_path(folder).port(hosts::DEFAULT_PORT).user(user).dbname(database);
        Self(Arc::new(Servers {
            hosts: vec![host],
            tls: Tls::default(),
            timeout: Duration::from_secs(10),
            shuffle: false,
            preferred: AtomicUsize::new(0),
            source: None,
            schema: None,
        }))
    }

    /// Whether `text`, such as a variable's value, holds this URL or its password.
    pub fn is_revealed_by(&self, text: &str) -> bool {
        let mut passwords = self.0.hosts.iter().filter_map(Config::get_password);
        self.0.source.as_ref().is_some_and(|source| text.contains(source))
            || passwords.any(|password| {
                let password = String::from_utf8_lossy(password);
                // A short password can be part of anything, so it counts only in its usual places.
                text == password
                    || password.len() >= 12 && text.contains(&*password)
                    || text.contains(&format!(":{password}@"))
                    || text.contains(&format!("password={password}"))
            })
    }
}

/// Never shows the password.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let hosts: Vec<_> = self.0.hosts.iter().map(hosts::label).collect();
        let database = self.0.hosts[0].get_dbname().unwrap_or_default();
        write!(f, "the database {database} on {}", hosts.join(", "))
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests;
