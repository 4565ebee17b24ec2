//! Chooses the database that a command works on.

use anyhow::{Context, Result, bail};
use mcp_durable::postgres::Target;
use mcp_durable::{Builder, Config, Store};

use super::layers::Layers;
use super::options::GlobalOptions;
use super::private::{self, PrivatePostgres};

pub struct Database {
    pub target: Target,
    /// Empty when the database holds the keys.
    pub keys: Vec<String>,
    config: Config,
    /// Runs for as long as this is kept.
    pub private: Option<PrivatePostgres>,
}

impl Database {
    /// The database that was named, or else the private one, which is made if need be.
    pub async fn open(options: &GlobalOptions, layers: &Layers) -> Result<Self> {
        let (config, keys) = (options.config(), super::keys::configured(options, layers)?);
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
    pub async fn passive_store(&self, migrate: bool) -> mcp_durable::Result<Store> {
        let builder = self.builder().configure(|config| {
            config.passive = Some(true);
            config.migrate = Some(migrate);
        });
        builder.open().await
    }

    /// Runs an operator's command, which never makes a schema.
    pub async fn operate<T>(&self, command: impl AsyncFnOnce(&Store) -> Result<T>) -> Result<T> {
        let store = self.passive_store(false).await?;
        let outcome = command(&store).await?;
        store.close().await?;
        Ok(outcome)
    }
}

/// The database given by URL, if any. `DATABASE_URL` comes last, since other programs read it too.
pub fn named(options: &GlobalOptions, layers: &Layers) -> Result<Option<Target>> {
    match layers.choose(&["database_url", "data_dir"])? {
        Some("database_url") => Ok(options.database_url.clone()),
        Some(_) => Ok(None),
        None => {
            let url = std::env::var("DATABASE_URL").ok().filter(|url| !url.is_empty());
            url.map(|url| url.parse().context("DATABASE_URL")).transpose()
        }
    }
}

impl std::fmt::Display for Database {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.private {
            Some(private) => write!(f, "a private Postgres in {}", private.path().display()),
            None => write!(f, "{}", self.target),
        }
    }
}
