//! Who a request comes from, and whether it may be served.

mod admission;
mod bearer;
mod claims;
mod issuer;
mod proxy;
mod site;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, HeaderName};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use ipnet::IpNet;
use url::Url;

pub use crate::tls::install_tls_provider;
pub use admission::Admission;
use bearer::Bearer;
use proxy::Proxy;
use site::Site;

/// The owner of every task when there is no authentication. No header or token can name it.
pub const LOCAL_OWNER: &str = "(local)";

/// How a gateway learns the owner of a request.
#[derive(Clone, Debug, Default)]
pub enum Authentication {
    /// Every request is [`LOCAL_OWNER`]'s. Only for a loopback address.
    #[default]
    None,
    /// A proxy has authenticated the client and names it in a header.
    Header {
        /// The header.
        name: HeaderName,
        /// Where the proxy connects from. Empty means this machine, for a loopback address.
        proxies: Vec<IpNet>,
    },
    /// Clients send bearer JWTs. The owner is the issuer, `#`, and the token's subject.
    Jwt {
        /// The issuer, exactly as its metadata and tokens spell it.
        issuer: String,
        /// What a token's `aud` must hold.
        audience: String,
        /// Scopes that a token must have.
        scopes: Vec<String>,
        /// The endpoint as clients reach it. By default, the audience if that is an HTTP URL.
        public_url: Option<Url>,
    },
}

/// What some identity providers need, besides [`Authentication::Jwt`].
#[derive(Clone, Debug, Default)]
pub struct Tokens {
    /// Other values of `iss` that the same issuer uses. They share its keys and its owners.
    pub issuer_aliases: Vec<String>,
    /// Other spellings of the audience.
    pub audience_aliases: Vec<String>,
    /// Where to fetch the keys, instead of where the issuer's metadata says.
    pub jwks_url: Option<Url>,
    /// Accepts tokens that show themselves to be ID tokens.
    pub accept_id_tokens: bool,
}

/// Who may reach a gateway over HTTP.
#[derive(Clone, Debug, Default)]
pub struct Access {
    /// How owners are known.
    pub authentication: Authentication,
    /// Further rules for bearer tokens.
    pub tokens: Tokens,
    /// Names accepted in `Host`, besides `localhost`, IP addresses and that of the public URL.
    /// `*` accepts all.
    pub hosts: Vec<String>,
    /// Origins whose pages may call the gateway. `*` accepts all.
    pub origins: Vec<String>,
    /// Where `/metrics` may be read from. Empty means this machine if there is no
    /// authentication, and otherwise nowhere.
    pub scrapers: Vec<IpNet>,
}

/// Why a [`Guard`] could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The options are malformed, or unsafe for the address.
    #[error("{0}")]
    Options(String),
    /// The issuer's metadata or keys could not be had.
    #[error("{0}")]
    Issuer(String),
}

enum Method {
    None(Arc<str>),
    Header(Proxy),
    Jwt(Box<Bearer>),
}

/// Applies an [`Access`] to requests.
pub struct Guard {
    site: Site,
    method: Method,
    scrapers: Vec<IpNet>,
}

impl Guard {
    /// Checks that `access` is safe for a gateway on `address`, and fetches the issuer's keys.
    pub async fn new(access: Access, address: SocketAddr) -> Result<Self, Error> {
        let exposed = !address.ip().to_canonical().is_loopback();
        let mut site = Site::new(&access.hosts, &access.origins)?;
        let method = match access.authentication {
            Authentication::None if exposed => {
                return Err(Error::Options(format!(
                    "{address} is beyond loopback, so it needs authentication: give --auth-issuer \
                     and --auth-audience, or --auth-header and --trusted-proxy"
                )));
            }
            Authentication::Header { proxies, .. } if exposed && proxies.is_empty() => {
                return Err(Error::Options(format!(
                    "{address} is beyond loopback, where anyone could send the owner's header: \
                     name the proxy's addresses with --trusted-proxy CIDR"
                )));
            }
            Authentication::None => Method::None(LOCAL_OWNER.into()),
            Authentication::Header { name, proxies } => Method::Header(Proxy { name, proxies }),
            Authentication::Jwt { issuer, audience, scopes, public_url } => {
                let bearer =
                    Bearer::new(issuer, audience, scopes, public_url, access.tokens).await?;
                site.allow_host(bearer.public_host());
                Method::Jwt(Box::new(bearer))
            }
        };
        Ok(Self { site, method, scrapers: access.scrapers })
    }

    /// Lets a request in to the MCP endpoint, or gives the response that refuses it.
    pub async fn admit(&self, request: &Parts, peer: SocketAddr) -> Result<Admission, Refusal> {
        let host = self.site.check(request)?;
        match &self.method {
            Method::None(owner) => Ok(Admission::lasting(owner.clone())),
            Method::Header(proxy) => {
                proxy.owner(&request.headers, peer.ip()).map(Admission::lasting)
            }
            Method::Jwt(bearer) => bearer.admit(&request.headers, host).await,
        }
    }

    /// Checks a request for the metrics, which name the tools and count every owner's tasks.
    pub fn admit_scraper(&self, request: &Parts, peer: SocketAddr) -> Result<(), Refusal> {
        self.site.check(request)?;
        // A proxy on this machine makes the whole world look local, and need not say that it is a
        // proxy. Without authentication the same callers can already call every tool.
        let is_open = !self.scrapers.is_empty() || matches!(self.method, Method::None(_));
        let relayed = ["forwarded", "x-forwarded-for", "x-real-ip"];
        let is_relayed = relayed.iter().any(|name| request.headers.contains_key(*name));
        if !is_open || is_relayed || !is_within(peer.ip(), &self.scrapers) {
            let message =
                "the metrics are only for the addresses in --allow-metrics, with no proxy between";
            return Err(refuse(StatusCode::FORBIDDEN, message));
        }
        Ok(())
    }

    /// Answers a CORS preflight or a request for the protected-resource metadata.
    pub fn route(&self, request: &Parts) -> Option<Response<Bytes>> {
        if request.method == http::Method::OPTIONS {
            return Some(self.site.preflight(request));
        }
        let Method::Jwt(bearer) = &self.method else { return None };
        if request.method != http::Method::GET || !request.uri.path().starts_with(bearer::METADATA)
        {
            return None;
        }
        Some(match self.site.check(request) {
            Ok(host) => json_response(StatusCode::OK, &bearer.metadata(host)),
            Err(refusal) => *refusal,
        })
    }

    /// The CORS headers that every response to this request must carry. Usually none.
    pub fn cors(&self, request: &Parts) -> Option<HeaderMap> {
        self.site.cors(&request.headers)
    }
}

/// The response to a request that is not served.
pub type Refusal = Box<Response<Bytes>>;

fn refuse(status: StatusCode, message: &str) -> Refusal {
    let error = serde_json::json!({ "code": -32600, "message": message });
    Box::new(json_response(status, &serde_json::json!({ "jsonrpc": "2.0", "error": error })))
}

fn json_response(status: StatusCode, body: &serde_json::Value) -> Response<Bytes> {
    let mut response = Response::new(Bytes::from(body.to_string()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// No networks stands for loopback.
fn is_within(peer: IpAddr, networks: &[IpNet]) -> bool {
    // A listener on `[::]` sees IPv4 peers as mapped addresses.
    let peer = peer.to_canonical();
    match networks {
        [] => peer.is_loopback(),
        networks => networks.iter().any(|network| network.contains(&peer)),
    }
}

/// A header's value. A repeated header is refused, since a proxy may have checked the other one.
fn single<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Result<Option<&'a str>, Refusal> {
    let mut values = headers.get_all(name).into_iter();
    let Some(value) = values.next() else { return Ok(None) };
    match (str::from_utf8(value.as_bytes()), values.next()) {
        (Ok(text), None) => Ok(Some(text)),
        _ => Err(refuse(StatusCode::BAD_REQUEST, &format!("send one {name} header, in UTF-8"))),
    }
}
