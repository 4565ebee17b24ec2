//! Starting or reaching the upstream, and finding out which revision it speaks.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::call::{Call, Request};
use super::http::{self, Endpoint};
use super::link::{Context, Link, Shared, Transport};
use super::{http_sse, in_process, older_task, process};
use crate::Upstream;
use crate::wire::protocol::{self, CURRENT, OLDER};
use crate::wire::{Json, Object};

/// What the gateway declares for itself. An older upstream hears no client's capabilities, so each
/// of its questions is checked against those of the client that would get it.
pub const CAPABILITIES: Json =
    Json::literal(r#"{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{}}"#);

/// How long silence after `server/discover` may last before `initialize` is tried too.
const SILENCE: Duration = Duration::from_secs(5);

/// What an upstream says about itself.
pub struct Identity {
    pub revision: &'static str,
    pub info: Object,
    pub capabilities: Object,
    /// The rest of its introduction: instructions, cache hints and whatever else.
    pub rest: Object,
}

impl Identity {
    fn new(revision: &'static str, mut rest: Object) -> Self {
        let in_meta = rest.object("_meta").and_then(|meta| meta.object(protocol::SERVER_INFO));
        let info = rest.remove("serverInfo").and_then(|info| info.object()).or(in_meta);
        let info = info.or_else(|| protocol::GATEWAY_INFO.object()).unwrap_or_default();
        let mut capabilities =
            rest.remove("capabilities").and_then(|it| it.object()).unwrap_or_default();
        // The tasks of 2025-11-25 live in one process, and are not offered to clients.
        capabilities.remove("tasks");
        rest.remove("protocolVersion");
        rest.remove("supportedVersions");
        Self { revision, info, capabilities, rest }
    }

    pub fn is_older(&self) -> bool {
        self.revision != CURRENT
    }

    /// Whether a capability has a flag set, as in `("tools", "listChanged")`.
    pub fn offers(&self, capability: &str, flag: &str) -> bool {
        self.capabilities.object(capability).is_some_and(|it| it.is_true(flag))
    }
}

/// A link to an upstream that has introduced itself.
pub struct Connection {
    pub link: Link,
    pub identity: Arc<Identity>,
}

impl Connection {
    /// Sends a client's request.
    pub fn send(self: &Arc<Self>, request: &Request) -> Call {
        let name = self.identity.is_older().then(|| request.tool()).flatten();
        match name.and_then(|name| self.link.shared.context.catalog.find(&name)) {
            Some(tool) if tool.needs_older_task => older_task::send(self, request),
            _ => self.link.send(request),
        }
    }
}

/// Makes a new process or session.
pub async fn connect(context: &Arc<Context>, isolated: bool) -> Result<Arc<Connection>, String> {
    let shared = || Shared::new(context, isolated);
    let connecting = async {
        match &context.options.upstream {
            Upstream::Command { program, args } => {
                start(|| process::spawn(shared(), program, args)).await
            }
            Upstream::Http { url, headers } => {
                reach(shared, http::client(url, headers)?, url).await
            }
            Upstream::InProcess(server) => start(|| Ok(in_process::start(shared(), server))).await,
        }
    };
    let limit = context.options.start_timeout;
    let late =
        |_| format!("the upstream did not answer within {limit:?} of starting (start-timeout)");
    let (link, identity) = timeout(limit, connecting).await.map_err(late)??;
    Ok(Arc::new(Connection { link, identity: Arc::new(identity) }))
}

async fn start(spawn: impl Fn() -> Result<Link, String>) -> Result<(Link, Identity), String> {
    let link = spawn()?;
    let silence = SILENCE.min(link.shared.context.options.start_timeout / 3);
    let outcome = {
        let mut discovery = std::pin::pin!(discover(&link));
        match timeout(silence, &mut discovery).await {
            Ok(Ok(identity)) => Ok(Some(identity)),
            Ok(Err(_)) => initialize(&link).await.map(Some),
            // It may be an older server that ignores the method, or any server that starts slowly.
            Err(_) => tokio::select! {
                biased;
                Ok(_) = discovery => Ok(None),
                identity = initialize(&link) => identity.map(Some),
            },
        }
    };
    match outcome {
        Ok(Some(identity)) => Ok((link, identity)),
        // A current server that has seen `initialize` may hold on to the older revision.
        Ok(None) => {
            drop(link);
            let link = spawn()?;
            discover(&link).await.map(|identity| (link, identity))
        }
        // Some older servers exit when their first request is not `initialize`.
        Err(_) if link.shared.ended.initialized() => {
            let link = spawn()?;
            initialize(&link).await.map(|identity| (link, identity))
        }
        Err(cause) => Err(cause),
    }
}

async fn reach(
    shared: impl Fn() -> Arc<Shared>,
    client: reqwest::Client,
    url: &url::Url,
) -> Result<(Link, Identity), String> {
    let state = shared();
    let link = Link::new(
        state.clone(),
        Transport::Http(Endpoint::new(state, client.clone(), url.clone())),
    );
    let cause = match discover(&link).await {
        Ok(identity) => return Ok((link, identity)),
        Err(cause) if link.shared.ended.initialized() => return Err(cause),
        Err(_) => match initialize(&link).await {
            Ok(identity) => return Ok((link, identity)),
            Err(cause) => cause,
        },
    };
    let link = timeout(SILENCE, http_sse::open(shared(), client, url))
        .await
        .ok()
        .flatten()
        .ok_or(cause)??;
    initialize(&link).await.map(|identity| (link, identity))
}

async fn discover(link: &Link) -> Result<Identity, String> {
    let result = link.request("server/discover", Object::new()).await?;
    let revisions: Option<Vec<String>> = result.get("supportedVersions").and_then(Json::decode);
    if !revisions.is_some_and(|revisions| revisions.iter().any(|it| it == CURRENT)) {
        return Err(format!("the upstream does not list revision {CURRENT}"));
    }
    _ = link.shared.introduced.set(());
    Ok(Identity::new(CURRENT, result))
}

async fn initialize(link: &Link) -> Result<Identity, String> {
    _ = link.shared.older.set(());
    let params = Object::new()
        .with("protocolVersion", OLDER[0])
        .with("capabilities", CAPABILITIES)
        .with("clientInfo", protocol::GATEWAY_INFO);
    let result = link.request("initialize", params).await?;
    let named = result.string("protocolVersion").unwrap_or_default();
    let unknown = || format!("the upstream speaks revision {named:?}, which mcp-durable does not");
    let revision = OLDER.into_iter().find(|known| *known == named).ok_or_else(unknown)?;
    if let Transport::Http(endpoint) = &link.transport {
        endpoint.begin_session(revision);
    }
    link.notify("notifications/initialized").await;
    let identity = Identity::new(revision, result);
    if identity.capabilities.has("logging") {
        // Each request has its own level, so the gateway hears all and filters.
        _ = timeout(
            SILENCE,
            link.request("logging/setLevel", Object::new().with("level", "debug")),
        )
        .await;
    }
    _ = link.shared.introduced.set(());
    Ok(identity)
}
