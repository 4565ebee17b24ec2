//! An issuer's signing keys: found by discovery, and kept fresh.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, RwLock, Weak};
use std::time::Duration;

use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, DecodingKey, Header};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::Instant;
use url::{Host, Position, Url};

use super::access::Error;
use super::admission::Admission;

/// How long a key that the issuer has withdrawn goes on working.
const REFRESH_EVERY: Duration = Duration::from_secs(60);
/// Tokens with made-up key ids cannot make the gateway fetch more often than this.
const MIN_FETCH_GAP: Duration = Duration::from_secs(1);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;
const MAX_REMEMBERED_TOKENS: usize = 4096;

pub(super) struct Issuer {
    pub name: String,
    client: reqwest::Client,
    keys_url: Url,
    keys: RwLock<Arc<KeySet>>,
    /// When the last fetch began, and whether it worked.
    last_fetch: tokio::sync::Mutex<(Instant, bool)>,
}

#[derive(Deserialize)]
struct Metadata {
    issuer: String,
    jwks_uri: String,
}

impl Issuer {
    /// With a `keys_url` the issuer's own address is never contacted.
    pub async fn discover(name: String, keys_url: Option<Url>) -> Result<Arc<Self>, Error> {
        let url = secure_url(&name).map_err(|why| Error::Options(format!("the issuer {why}")))?;
        if url.query().is_some() || url.fragment().is_some() {
            return Err(Error::Options(format!("the issuer {name} has a query or fragment")));
        }
        Self::fetch(name, url, keys_url).await.map_err(Error::Issuer)
    }

    async fn fetch(name: String, url: Url, keys_url: Option<Url>) -> Result<Arc<Self>, String> {
        let keys_url = match keys_url {
            Some(given) => given,
            None => {
                let metadata = find_metadata(&client_for(&url)?, &url).await?;
                if metadata.issuer != name {
                    return Err(format!(
                        "the issuer at {name} calls itself {:?}: give exactly that as \
                         --auth-issuer, with --auth-jwks-url if this node cannot reach it there",
                        metadata.issuer
                    ));
                }
                let found = secure_url(&metadata.jwks_uri)
                    .map_err(|why| format!("the issuer's jwks_uri {why}"))?;
                if url.scheme() == "https" && found.scheme() != "https" {
                    return Err(format!("the issuer's jwks_uri {found} must be an https URL"));
                }
                found
            }
        };
        let client = client_for(&keys_url)?;
        let last_fetch = (Instant::now(), true).into();
        let keys = RwLock::new(Arc::new(KeySet::fetch(&client, &keys_url).await?));
        let issuer = Arc::new(Self { name, client, keys_url, keys, last_fetch });
        if issuer.keys().keys.is_empty() {
            return Err(format!("{} holds no signing key", issuer.keys_url));
        }
        tokio::spawn(keep_fresh(Arc::downgrade(&issuer)));
        Ok(issuer)
    }

    pub fn keys(&self) -> Arc<KeySet> {
        self.keys.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Keys fetched after this call began. Concurrent callers share one fetch.
    pub async fn refresh(&self) -> Option<Arc<KeySet>> {
        let asked = Instant::now();
        let mut last = self.last_fetch.lock().await;
        if last.0 < asked {
            tokio::time::sleep_until(last.0 + MIN_FETCH_GAP).await;
            *last = (Instant::now(), false);
            match KeySet::fetch(&self.client, &self.keys_url).await {
                Ok(keys) => {
                    *self.keys.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(keys);
                    last.1 = true;
                }
                Err(cause) => tracing::warn!("keeping the issuer's earlier keys: {cause}"),
            }
        }
        last.1.then(|| self.keys())
    }
}

fn client_for(url: &Url) -> Result<reqwest::Client, String> {
    crate::tls::install_tls_provider();
    let is_secure = url.scheme() == "https";
    let client = reqwest::Client::builder().timeout(FETCH_TIMEOUT).https_only(is_secure);
    // A proxy cannot reach this machine's loopback, and could replace keys sent in plain text.
    let client = if is_secure && !is_loopback(url) { client } else { client.no_proxy() };
    client.build().map_err(describe)
}

async fn keep_fresh(issuer: Weak<Issuer>) {
    loop {
        tokio::time::sleep(REFRESH_EVERY).await;
        let Some(issuer) = issuer.upgrade() else { return };
        issuer.refresh().await;
    }
}

/// Tries the well-known locations in the order that MCP gives.
async fn find_metadata(client: &reqwest::Client, issuer: &Url) -> Result<Metadata, String> {
    let (origin, path) = (&issuer[..Position::BeforePath], issuer.path().trim_end_matches('/'));
    let mut locations = vec![
        format!("{origin}/.well-known/oauth-authorization-server{path}"),
        format!("{origin}/.well-known/openid-configuration{path}"),
        format!("{origin}{path}/.well-known/openid-configuration"),
    ];
    locations.dedup();
    let mut causes = Vec::new();
    for location in locations {
        match get(client, &location).await {
            Ok(metadata) => return Ok(metadata),
            Err(cause) => causes.push(cause),
        }
    }
    Err(format!("no metadata was found for the issuer {issuer}: {}", causes.join("; ")))
}

async fn get<T: DeserializeOwned>(client: &reqwest::Client, url: &str) -> Result<T, String> {
    let response = client.get(url).send().await.and_then(reqwest::Response::error_for_status);
    let mut response = response.map_err(describe)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(describe)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_DOCUMENT_BYTES {
            return Err(format!("{url} is larger than {MAX_DOCUMENT_BYTES} bytes"));
        }
    }
    serde_json::from_slice(&body).map_err(|error| format!("{url}: {error}"))
}

fn describe(error: reqwest::Error) -> String {
    let error: &dyn std::error::Error = &error;
    match std::iter::successors(error.source(), |cause| cause.source()).last() {
        Some(cause) => format!("{error}: {cause}"),
        None => error.to_string(),
    }
}

fn secure_url(text: &str) -> Result<Url, String> {
    match Url::parse(text) {
        Ok(url) if url.scheme() == "https" || url.scheme() == "http" && is_loopback(&url) => {
            Ok(url)
        }
        _ => Err(format!("{text:?} must be an https URL, or http on loopback")),
    }
}

pub(super) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

struct Key {
    id: Option<String>,
    algorithm: Option<Algorithm>,
    key: DecodingKey,
}

/// The keys of one fetch, with the tokens they have verified: polling repeats a token many times,
/// and a signature costs more than the rest of the request.
pub(super) struct KeySet {
    keys: Vec<Key>,
    verified: Mutex<HashMap<Box<str>, Admission>>,
}

impl KeySet {
    async fn fetch(client: &reqwest::Client, url: &Url) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Document {
            keys: Vec<serde_json::Value>,
        }
        let document: Document = get(client, url.as_str()).await?;
        // A key of an unknown kind must not hide the others.
        let usable = document.keys.into_iter().filter_map(|value| {
            let jwk: Jwk = serde_json::from_value(value).ok()?;
            if jwk.common.public_key_use.as_ref().is_some_and(|u| *u != PublicKeyUse::Signature) {
                return None;
            }
            let algorithm = jwk.common.key_algorithm.map(|name| name.to_string().parse());
            let key = DecodingKey::from_jwk(&jwk).ok()?;
            Some(Key { id: jwk.common.key_id, algorithm: algorithm.transpose().ok()?, key })
        });
        Ok(Self { keys: usable.collect(), verified: Mutex::default() })
    }

    /// The keys that could have signed a token with this header.
    pub fn matching(&self, header: &Header) -> impl Iterator<Item = &DecodingKey> {
        self.keys
            .iter()
            .filter(|key| header.kid.is_none() || key.id == header.kid)
            .filter(|key| key.key.family() == header.alg.family())
            .filter(|key| key.algorithm.is_none_or(|algorithm| algorithm == header.alg))
            .map(|key| &key.key)
    }

    pub fn recall(&self, token: &str) -> Option<Admission> {
        let verified = self.verified.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Some(jsonwebtoken::get_current_timestamp());
        verified.get(token).filter(|admission| now < admission.until).cloned()
    }

    pub fn remember(&self, token: &str, admission: Admission) {
        let mut verified = self.verified.lock().unwrap_or_else(PoisonError::into_inner);
        if verified.len() >= MAX_REMEMBERED_TOKENS {
            verified.clear();
        }
        verified.insert(token.into(), admission);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_never_fetched_in_the_clear_from_another_machine() {
        for url in ["https://login.example", "http://localhost:8080", "http://[::1]/realm"] {
            assert!(secure_url(url).is_ok(), "{url}");
        }
        for url in ["http://login.example", "http://localhost.example", "login.example"] {
            assert!(secure_url(url).is_err(), "{url}");
        }
    }

    #[test]
    fn a_remembered_token_is_forgotten_when_it_expires() {
        let keys = KeySet { keys: Vec::new(), verified: Mutex::default() };
        let now = jsonwebtoken::get_current_timestamp();
        keys.remember("fresh", Admission { owner: "ada".into(), until: Some(now + 600) });
        keys.remember("stale", Admission { owner: "ada".into(), until: Some(now) });
        assert!(keys.recall("fresh").is_some_and(|admission| &*admission.owner == "ada"));
        assert!(keys.recall("stale").is_none());
    }
}
