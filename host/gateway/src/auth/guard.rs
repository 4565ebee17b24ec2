//! Applies the operator's choices to each request.

use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, Response, StatusCode};
use ipnet::IpNet;

use super::access::{Access, Authentication, Error, LOCAL_OWNER};
use super::admission::Admission;
use super::bearer::{self, Bearer};
use super::proxy::{Proxy, is_within};
use super::refusal::{Refusal, json_response, refuse};
use super::site::Site;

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
            let message = "the metrics are only for the addresses in --allow-metrics, with no proxy between, \
                 and on the port of --metrics-listen if that is set";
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
