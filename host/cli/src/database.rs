//! Chooses the database that a command works on.

use anyhow::{Context, Result, bail};
use mcp_durable::postgres::Target;
use mcp_durable::{Builder, Config, Store};
use mcp_durable_gateway::telemetry;

use super::layers::Layers;
use super::options::GlobalOptions;
use super::private::{self, PrivatePostgres};

pub struct Database {
    pub target: Target,
    /// Empty when the database holds the keys.
    pub keys: Vec<String>,
    pub config: Config,
    /// Runs for as long as this is kept.
    pub private: Option<PrivatePostgres>,
}

impl Database {
    /// The database that was named, or else the private one, which is made if need be.
    pub async fn open(options: &GlobalOptions, layers: &Layers) -> Result<Self> {
        let (config, keys) = (config(options, layers)?, super::keys::configured(options, layers)?);
        if let Some(target) = named(options, layers)? {
            return Ok(Self { target, keys, config, private: None });
        }
        let folder = private::data_dir(options.data_dir.as_deref())?;
        let private =
            PrivatePostgres::start(&folder, options.postgres_bin.as_deref()).await.with_context(
                || format!("cannot start the private Postgres in {}", folder.display()),
            )?;
        Ok(Self { target: private.target()?, keys, config, private: Some(private) })
    }

    /// Like `open`, for commands that would only mislead on a new, empty database.
    pub async fn existing(options: &GlobalOptions, layers: &Layers) -> Result<Self> {
        if named(options, layers)?.is_none() {
            let folder = private::data_dir(options.data_dir.as_deref())?;
            if !private::exists(&folder) {
                let folder = folder.display();
                bail!("there is no database in {folder}: give --database-url or --data-dir");
            }
        }
        Self::open(options, layers).await
    }

    /// Starts the private Postgres again whenever it dies.
    pub async fn supervise(&self) -> std::convert::Infallible {
        match &self.private {
            Some(private) => private.supervise().await,
            None => std::future::pending().await,
        }
    }

    pub fn builder(&self) -> Builder {
        let builder = Builder::target(self.target.clone()).keys(self.keys.clone());
        builder.configure(|config| *config = self.config.clone())
    }

    /// A store that takes no part in running tasks.
    pub fn passive_builder(&self, migrate: bool) -> Builder {
        // An operator's cancel ends a task too, so it belongs in the audit trail.
        self.builder().observer(telemetry::observer()).configure(|config| {
            config.passive = Some(true);
            config.migrate = Some(migrate);
            config.report_endings = Some(true);
        })
    }

    /// Runs an operator's command, which never makes a schema.
    pub async fn operate<T>(&self, command: impl AsyncFnOnce(&Store) -> Result<T>) -> Result<T> {
        let store = self.passive_builder(false).open().await?;
        let outcome = command(&store).await?;
        store.close().await?;
        Ok(outcome)
    }
}

/// The part of a store's configuration that every command shares.
pub fn config(options: &GlobalOptions, layers: &Layers) -> Result<Config> {
    let in_url = named(options, layers)?.and_then(|target| target.schema().map(str::to_owned));
    Ok(Config {
        schema: options.schema.clone().or(in_url),
        table: options.table.clone(),
        channel: options.channel.clone(),
        statement_timeout_ms: options.statement_timeout,
        patience_ms: options.patience,
        ..Config::default()
    })
}

/// The database given by URL, if any. `DATABASE_URL` comes last, since other programs read it too.
pub fn named(options: &GlobalOptions, layers: &Layers) -> Result<Option<Target>> {
    let (source, url) = match layers.choose(&["database_url", "data_dir"])? {
        Some("database_url") => ("--database-url", options.database_url.clone()),
        None if !layers.is_stdio() => ("DATABASE_URL", std::env::var("DATABASE_URL").ok()),
        _ => return Ok(None),
    };
    url.filter(|url| !url.is_empty()).map(|url| parse(&url, layers).context(source)).transpose()
}

/// With `--stdio` the environment was written for the upstream, in a client's configuration. Its
/// `PG*` variables are then about another database, and must not fill this URL's gaps.
pub fn parse(url: &str, layers: &Layers) -> mcp_durable::Result<Target> {
    let is_ours = |name: &str| !layers.is_stdio() || !name.starts_with("PG");
    Target::with_variables(url, |name| std::env::var(name).ok().filter(|_| is_ours(name)))
}

impl std::fmt::Display for Database {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.private {
            Some(private) => write!(f, "a private Postgres in {}", private.path().display()),
            None => write!(f, "{}", self.target),
        }
    }
}
