//! Options for opening a [`Store`].

use std::time::Duration;

use crate::bounds::Bounds;
use crate::handles::Handles;
use crate::instance::Instance;
use crate::observer::Observer;
use crate::postgres::{Database, Pool, Source, Target};
use crate::spares::{HandleOptions, STATELESS};
use crate::{Config, Error, ErrorKind, Result, Store, driver};

/// Where a node keeps its tasks, and how it behaves.
///
/// ```
/// # #[tokio::main] async fn main() -> mcp_durable::Result<()> {
/// # let url = std::env::var("TEST_DATABASE_URL").unwrap();
/// let store = mcp_durable::Builder::url(&url)?
///     .service("reports")
///     .configure(|config| config.ttl = Some(std::time::Duration::from_secs(3600).into()))
///     .open()
///     .await?;
/// # store.close().await }
/// ```
#[derive(Clone)]
pub struct Builder {
    source: Source,
    listen: Option<Target>,
    config: Config,
    bounds: Bounds,
    handles: HandleOptions,
    observer: Option<Observer>,
}

impl Builder {
    /// Uses the database at a URL, or at a `key=value` connection string.
    pub fn url(url: &str) -> Result<Self> {
        Ok(Self::target(url.parse()?))
    }

    /// Uses a database whose URL is already parsed.
    pub fn target(target: Target) -> Self {
        let config = Config { schema: target.schema().map(str::to_owned), ..Config::default() };
        Self { listen: Some(target.clone()), config, ..Self::new(Source::Target(target)) }
    }

    /// Uses a pool that the caller owns, which should allow [`Config::connections`] connections. A
    /// pool cannot `LISTEN`, so without [`listen`](Self::listen) the node polls every second.
    pub fn pool(pool: Pool) -> Self {
        Self::new(Source::Pool(pool))
    }

    fn new(source: Source) -> Self {
        Self {
            source,
            listen: None,
            config: Config::default(),
            bounds: Bounds::default(),
            handles: HandleOptions::default(),
            observer: None,
        }
    }

    /// Chooses where to `LISTEN`: past a transaction pooler, say, or nowhere.
    pub fn listen(mut self, target: Option<Target>) -> Self {
        self.listen = target;
        self
    }

    /// Names the service. Only nodes of a task's service run or resume it.
    pub fn service(self, service: impl Into<String>) -> Self {
        self.configure(|config| config.service = Some(service.into()))
    }

    /// Names the realm, by default the service. An owner reaches a task only through a node of the
    /// realm that it was made in.
    pub fn realm(self, realm: impl Into<String>) -> Self {
        self.configure(|config| config.realm = Some(realm.into()))
    }

    /// Changes any of the node's options.
    pub fn configure(mut self, change: impl FnOnce(&mut Config)) -> Self {
        change(&mut self.config);
        self
    }

    /// The options set so far.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Gives handles these keys in place of the database's. Each has at least 32 bytes. The first
    /// mints, and all read.
    pub fn keys(mut self, keys: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Self {
        self.handles.secrets = keys.into_iter().map(Into::into).collect();
        self
    }

    /// Caps the length of a handle, by default 64 KiB.
    pub fn max_handle_bytes(mut self, bytes: u32) -> Self {
        self.handles.max_bytes = Some(bytes);
        self
    }

    /// Reports the node's events, for metrics.
    pub fn observer(mut self, observer: Observer) -> Self {
        self.observer = Some(observer);
        self
    }

    /// Caps the component's memory, by default 4 GiB. An instance that needs more is replaced.
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.bounds.memory = bytes;
        self
    }

    /// Caps the processor time of one call into the component, by default 3 s, and as much again for
    /// each 128 MiB of memory that it has needed. An instance that spins longer is replaced.
    pub fn step_limit(mut self, limit: Duration) -> Self {
        self.bounds.step = limit;
        self
    }

    /// Starts the node on the current Tokio runtime. It returns once the database has answered and
    /// the schema is in place.
    pub async fn open(self) -> Result<Store> {
        let bounds = self.bounds;
        let instance = tokio::task::spawn_blocking(move || Instance::new(bounds))
            .await
            .map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))??;
        let passive = self.config.passive == Some(true);
        let link = driver::start(
            instance,
            bounds,
            self.config,
            Database::new(self.source),
            self.listen,
            self.observer,
        )?;
        let store = Store::new(link.clone(), Handles::new(self.handles, Some(link))?, passive);
        store.ready().await?;
        Ok(store)
    }
}

impl Config {
    /// The SQL that makes the schema or brings it up to date, for teams that run their own
    /// migrations. It may run in a transaction.
    pub fn schema_sql(&self) -> Result<String> {
        Ok(STATELESS.call(|c, s| c.mcp_durable_toolkit_tasks().call_schema_sql(s, self))??)
    }

    /// The statements that build the indexes which [`schema_sql`](Self::schema_sql) leaves out on a
    /// large table. Each must run by itself, outside any transaction.
    pub fn index_sql(&self) -> Result<String> {
        Ok(STATELESS.call(|c, s| c.mcp_durable_toolkit_tasks().call_index_sql(s, self))??)
    }
}
