//! Starting or reaching the upstream, and finding out which revision it speaks.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::{sleep, timeout};
use tokio_util::sync::DropGuard;

use super::call::{Affinity, Cause, Failure};
use super::connection::{Connection, Dialect};
use super::context::Context;
use super::identity::Identity;
use super::link::Link;
use super::peer::{Peer, Profile};
use super::transport::endpoint::Endpoint;
use super::transport::http_client::HttpClient;
use super::transport::{http_sse, in_process, process, session};
use crate::options::Upstream;
use crate::wire::protocol::{CURRENT, OLDER};
use crate::wire::{Json, Object};

/// How long silence after `server/discover` may last before `initialize` is tried too.
const SILENCE: Duration = Duration::from_secs(5);
/// The pauses before `server/discover` is sent again to an upstream that is failing or busy.
const RETRIES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(800)];

/// A link, and the guard that ends its process or session when it is dropped.
pub type Opened = (Link, DropGuard);

/// Makes new processes or sessions.
pub struct Connector {
    pub context: Arc<Context>,
    http: Option<HttpClient>,
}

impl Connector {
    pub fn new(context: Arc<Context>) -> Result<Self, Cause> {
        let http = match &context.options.upstream {
            Upstream::Http { url, headers } => Some(HttpClient::new(url, headers)?),
            _ => None,
        };
        Ok(Self { context, http })
    }

    /// Without a dialect, it finds out which one the upstream speaks.
    pub async fn connect(
        &self,
        profile: &Profile,
        dialect: Option<Dialect>,
    ) -> Result<Arc<Connection>, Cause> {
        let connecting = async {
            match dialect {
                Some(dialect) => self.speak(profile, dialect).await,
                None if self.http.is_some() => self.detect_over_http(profile).await,
                None => self.detect_on_a_stream(profile).await,
            }
        };
        let limit = self.context.options.start_timeout;
        timeout(limit, connecting).await.map_err(|_| Cause::StartTimeout(limit))?
    }

    /// Joins a session on Streamable HTTP that this node or another began, and never ends it.
    pub fn rejoin(&self, profile: &Profile, affinity: &Affinity) -> Option<Opened> {
        self.http.as_ref()?;
        let (link, wanted) = self.open(profile).ok()?;
        link.endpoint.as_ref()?.rejoin(affinity);
        link.peer.older.store(affinity.revision.is_some(), Ordering::Relaxed);
        link.peer.tasks.fetch_add(1, Ordering::Relaxed);
        Some((link, wanted))
    }

    /// A link on any transport but HTTP+SSE.
    fn open(&self, profile: &Profile) -> Result<Opened, Cause> {
        let (peer, queue) = Peer::new(&self.context, profile);
        let wanted = peer.unwanted.clone().drop_guard();
        let endpoint = self.http.clone().map(|http| Endpoint::new(peer.clone(), http));
        match (&self.context.options.upstream, &endpoint) {
            (Upstream::Command { program, args }, _) => {
                process::spawn(peer.clone(), queue, program, args)?
            }
            (Upstream::InProcess(server), _) => in_process::start(peer.clone(), queue, server),
            (Upstream::Http { .. }, endpoint) => {
                session::start(endpoint.clone().expect("an HTTP upstream has a client"), queue);
            }
        }
        Ok((Link { peer, endpoint }, wanted))
    }

    async fn open_sse(&self, profile: &Profile) -> Result<Option<Opened>, Cause> {
        let Some(http) = self.http.clone() else { return Ok(None) };
        let (peer, queue) = Peer::new(&self.context, profile);
        let wanted = peer.unwanted.clone().drop_guard();
        let opening = timeout(SILENCE, http_sse::open(Endpoint::new(peer.clone(), http), queue));
        let is_open = opening.await.unwrap_or(Ok(false))?;
        Ok(is_open.then(|| (Link { peer, endpoint: None }, wanted)))
    }

    async fn speak(&self, profile: &Profile, dialect: Dialect) -> Result<Arc<Connection>, Cause> {
        let (link, wanted) = match dialect {
            Dialect::OlderOverSse => {
                self.open_sse(profile).await?.ok_or(Cause::Closed("event stream"))?
            }
            _ => self.open(profile)?,
        };
        let identity = match dialect {
            Dialect::Current => discover(&link).await.map_err(Failure::into_cause)?,
            _ => initialize(&link).await?,
        };
        Ok(Connection::new(link, wanted, identity))
    }

    async fn detect_on_a_stream(&self, profile: &Profile) -> Result<Arc<Connection>, Cause> {
        let (link, wanted) = self.open(profile)?;
        let silence = SILENCE.min(self.context.options.start_timeout / 3);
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
        let dialect = match outcome {
            Ok(Some(identity)) => return Ok(Connection::new(link, wanted, identity)),
            // A current server that has seen `initialize` may hold on to the older revision.
            Ok(None) => Dialect::Current,
            // Some older servers exit when their first request is not `initialize`.
            Err(_) if link.peer.ended.initialized() => Dialect::Older,
            Err(cause) => return Err(cause),
        };
        drop(wanted);
        self.speak(profile, dialect).await
    }

    async fn detect_over_http(&self, profile: &Profile) -> Result<Arc<Connection>, Cause> {
        let (link, wanted) = self.open(profile)?;
        let mut pauses = RETRIES.into_iter();
        // A failing or busy server has said nothing about its revision.
        let is_unsure = loop {
            let asked = match discover(&link).await {
                Ok(identity) => return Ok(Connection::new(link, wanted, identity)),
                Err(Failure::Unsent(cause)) => return Err(cause),
                Err(Failure::Rejected(_) | Failure::Lost(Cause::Refused(_))) => break false,
                Err(Failure::Busy { retry_after, .. }) => retry_after.unwrap_or_default(),
                Err(Failure::Lost(_)) => Duration::ZERO,
            };
            let Some(pause) = pauses.next() else { break true };
            sleep(pause.max(asked.min(SILENCE))).await;
        };
        let older = initialize(&link).await;
        // Some older servers do fail on an unknown method. Others have just come back.
        if is_unsure && let Ok(current) = self.speak(profile, Dialect::Current).await {
            return Ok(current);
        }
        let cause = match older {
            Ok(identity) => return Ok(Connection::new(link, wanted, identity)),
            Err(cause) => cause,
        };
        let (link, wanted) = self.open_sse(profile).await?.ok_or(cause)?;
        let identity = initialize(&link).await?;
        Ok(Connection::new(link, wanted, identity))
    }
}

/// Whether a result of `server/discover` offers the current revision.
pub fn lists_current(result: &Object) -> bool {
    let revisions: Option<Vec<String>> = result.get("supportedVersions").and_then(Json::decode);
    revisions.is_some_and(|revisions| revisions.iter().any(|it| it == CURRENT))
}

/// An upstream that answers, but not as a current one, gives [`Cause::Refused`].
async fn discover(link: &Link) -> Result<Identity, Failure> {
    let outcome = link.send_own("server/discover", Object::new()).await?;
    let result = Failure::flatten(Ok(outcome)).map_err(Failure::Lost)?;
    if !lists_current(&result) {
        return Err(Failure::Lost(Cause::Refused(format!(
            "the upstream does not list revision {CURRENT}"
        ))));
    }
    Ok(Identity::new(CURRENT, result))
}

async fn initialize(link: &Link) -> Result<Identity, Cause> {
    link.peer.older.store(true, Ordering::Relaxed);
    let profile = &link.peer.profile;
    let params = Object::new()
        .with("protocolVersion", OLDER[0])
        .with("capabilities", profile.capabilities.clone())
        .with("clientInfo", profile.info.clone());
    let result = link.request("initialize", params).await?;
    let named = result.string("protocolVersion").unwrap_or_default();
    // The TypeScript SDK still accepts this draft, which its servers spoke before the first release.
    let known = OLDER.into_iter().chain(["2024-10-07"]).find(|known| *known == named);
    let revision = known.ok_or_else(|| Cause::UnknownRevision(format!("{named:.100}")))?;
    link.endpoint.iter().for_each(|endpoint| session::set_revision(endpoint, revision));
    link.notify("notifications/initialized", &Object::new()).await;
    if let Some(endpoint) = &link.endpoint {
        session::listen(endpoint).await;
    }
    let identity = Identity::new(revision, result);
    if identity.capabilities.has("logging") {
        // Each request has its own level, so the gateway hears all and filters.
        let level = Object::new().with("level", "debug");
        _ = timeout(SILENCE, link.request("logging/setLevel", level)).await;
    }
    Ok(identity)
}
