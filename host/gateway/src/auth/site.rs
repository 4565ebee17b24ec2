//! `Host` and `Origin`, which keep web pages from using a gateway that a browser can reach.

use std::net::Ipv4Addr;

use bytes::Bytes;
use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_HEADERS, HOST,
    ORIGIN, VARY,
};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use url::{Position, Url};

use super::access::Error;
use super::refusal::{Refusal, refuse, single};

pub(super) struct Site {
    hosts: Vec<String>,
    origins: Vec<String>,
}

impl Site {
    pub fn new(hosts: &[String], origins: &[String]) -> Result<Self, Error> {
        let hosts = hosts.iter().map(|host| host_name(host)).collect::<Result<_, _>>()?;
        let origins = origins.iter().map(|text| origin(text)).collect::<Result<_, _>>()?;
        Ok(Self { hosts, origins })
    }

    pub fn allow_host(&mut self, host: Option<&str>) {
        self.hosts.extend(host.map(str::to_owned));
    }

    /// The request's `Host`, if that and its `Origin` are acceptable.
    pub fn check<'a>(&self, request: &'a Parts) -> Result<&'a str, Refusal> {
        let host = single(&request.headers, &HOST)?.unwrap_or_default();
        if !self.accepts_host(host) {
            let message = format!("the host {host:?} is not allowed: see --allow-host");
            return Err(refuse(StatusCode::FORBIDDEN, &message));
        }
        if let Some(origin) = single(&request.headers, &ORIGIN)? {
            let same = origin.split_once("://").is_some_and(|(_, rest)| rest == host);
            if !same && !self.lists_origin(origin.as_bytes()) {
                let message = format!("the origin {origin:?} is not allowed: see --allow-origin");
                return Err(refuse(StatusCode::FORBIDDEN, &message));
            }
        }
        Ok(host)
    }

    /// DNS rebinding needs a name, so any IP address is safe.
    fn accepts_host(&self, host: &str) -> bool {
        let name = match host.rsplit_once(':') {
            Some((name, port)) if port.parse::<u16>().is_ok() => name,
            _ => host,
        };
        name.parse::<Ipv4Addr>().is_ok()
            || name.eq_ignore_ascii_case("localhost")
            || self.hosts.iter().any(|allowed| allowed == "*" || allowed.eq_ignore_ascii_case(name))
            || matches!(url::Host::parse(name), Ok(url::Host::Ipv6(_)))
    }

    fn lists_origin(&self, origin: &[u8]) -> bool {
        self.origins.iter().any(|allowed| allowed == "*" || allowed.as_bytes() == origin)
    }

    pub fn cors(&self, request: &HeaderMap) -> Option<HeaderMap> {
        let origin = request.get(ORIGIN).filter(|origin| self.lists_origin(origin.as_bytes()))?;
        let exposed = HeaderValue::from_static("mcp-session-id, www-authenticate");
        Some(HeaderMap::from_iter([
            (ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone()),
            (ACCESS_CONTROL_EXPOSE_HEADERS, exposed),
            (VARY, HeaderValue::from_static("origin")),
        ]))
    }

    pub fn preflight(&self, request: &Parts) -> Response<Bytes> {
        if let Err(refusal) = self.check(request) {
            return *refusal;
        }
        let mut response = Response::default();
        *response.status_mut() = StatusCode::NO_CONTENT;
        let headers = response.headers_mut();
        headers.insert(ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST, DELETE"));
        headers.insert(ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("600"));
        // Tools name their own `Mcp-Param-*` headers, so there is no fixed list.
        if let Some(wanted) = request.headers.get(ACCESS_CONTROL_REQUEST_HEADERS) {
            headers.insert(ACCESS_CONTROL_ALLOW_HEADERS, wanted.clone());
        }
        response
    }
}

/// The name in `name`, `name:port` or a pasted URL.
fn host_name(text: &str) -> Result<String, Error> {
    let url = if text.contains("://") { text.parse() } else { format!("http://{text}").parse() };
    url.ok()
        .and_then(|url: Url| url.host_str().map(str::to_owned))
        .filter(|name| name == "*" || !name.contains('*'))
        .ok_or_else(|| Error::Options(format!("{text:?} is not a host name, or * for any")))
}

/// An origin as browsers spell it: lower case, with no default port and no path.
fn origin(text: &str) -> Result<String, Error> {
    match Url::parse(text) {
        Ok(url) if url.has_host() && !text.contains('*') => {
            Ok(format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPort]))
        }
        _ if text == "*" => Ok(text.to_owned()),
        _ => Err(Error::Options(format!(
            "{text:?} is not an origin such as https://app.example.com, or * for any"
        ))),
    }
}
