//! The connections to an HTTP upstream, which all of its sessions share.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use http::header::RETRY_AFTER;
use http::{HeaderMap, StatusCode};
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{Client, Response, redirect};
use url::{Host, Url};

use crate::upstream::call::{Cause, Failure};

/// How long a connection or a one-way message may take.
pub const PROMPTLY: Duration = Duration::from_secs(10);

/// Sends the operator's headers, to the URL's origin alone.
#[derive(Clone)]
pub struct HttpClient {
    pub client: Client,
    pub url: Url,
    /// The operator's headers, which the client adds to each request that lacks them.
    pub headers: Arc<HeaderMap>,
    /// Words that name the proxy in an error, if there is one.
    route: String,
}

impl HttpClient {
    pub fn new(url: &Url, headers: &HeaderMap) -> Result<Self, Cause> {
        crate::tls::install_tls_provider();
        let origin = url.origin();
        let redirects = redirect::Policy::custom(move |attempt| {
            let stays = attempt.url().origin() == origin && attempt.previous().len() < 5;
            if stays { attempt.follow() } else { attempt.stop() }
        });
        let mut builder = Client::builder()
            .user_agent(concat!("mcp-durable/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers.clone())
            .redirect(redirects)
            .connect_timeout(PROMPTLY)
            // Node and uvicorn close an idle connection after 5 s, which would race with a new request.
            .pool_idle_timeout(Duration::from_secs(4));
        if url.scheme() == "http" {
            // Nothing will be verified, so the system's certificates need not be read, or exist.
            builder = builder.tls_certs_only([]);
        }
        let mut route = String::new();
        if is_loopback(url) {
            // A proxy cannot reach this machine's loopback, and must not see the operator's headers.
            builder = builder.no_proxy();
        } else if let Some(proxy) = proxy_for(url) {
            route = format!(" (through the proxy {proxy}, which the environment sets)");
        }
        let client = builder.build().map_err(|error| Cause::Unreachable(root_cause(error)))?;
        Ok(Self { client, url: url.clone(), headers: Arc::new(headers.clone()), route })
    }

    pub fn failure(&self, error: reqwest::Error) -> Failure {
        let never_left = error.is_connect() || error.is_builder();
        let reason = root_cause(error) + &self.route;
        if never_left {
            Failure::Unsent(Cause::Unreachable(reason))
        } else {
            Failure::Lost(Cause::Disconnected(reason))
        }
    }

    pub fn refusal(&self, status: StatusCode) -> Cause {
        Cause::Http { status, route: self.route.clone() }
    }

    /// The failure, if a response says that the request was turned away for now.
    ///
    /// A bare 503 does not: proxies also answer so when the server died under the request.
    pub fn busy(&self, response: &Response) -> Option<Failure> {
        let (status, retry_after) = (response.status(), retry_after(response.headers()));
        let is_busy = status == StatusCode::TOO_MANY_REQUESTS
            || status == StatusCode::SERVICE_UNAVAILABLE && retry_after.is_some();
        is_busy.then(|| Failure::Busy { cause: self.refusal(status), retry_after })
    }
}

/// `Retry-After`, as seconds or as a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let seconds = value.parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
    seconds.or_else(|| {
        let date = httpdate::parse_http_date(value).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    })
}

fn is_loopback(url: &Url) -> bool {
    let address = match url.host() {
        Some(Host::Ipv4(address)) => address.into(),
        Some(Host::Ipv6(address)) => address.to_canonical(),
        Some(Host::Domain(name)) => {
            return name.trim_end_matches('.').rsplit('.').next() == Some("localhost");
        }
        None => return false,
    };
    address.is_loopback() || address.is_unspecified()
}

/// The host and port of the proxy that reqwest will use, which it finds with the same matcher.
fn proxy_for(url: &Url) -> Option<String> {
    let proxy = Matcher::from_env().intercept(&url.as_str().parse().ok()?)?;
    let (host, port) = (proxy.uri().host()?, proxy.uri().port());
    Some(port.map_or(host.into(), |port| format!("{host}:{port}")))
}

/// Without the URL, which may hold a secret.
fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    causes.last().unwrap_or(&error).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_this_machine_is_loopback() {
        let is_local = |host: &str| is_loopback(&format!("http://{host}/").parse().unwrap());
        for host in
            ["localhost", "a.LOCALHOST.", "127.9.0.1", "0.0.0.0", "[::1]", "[::ffff:127.0.0.1]"]
        {
            assert!(is_local(host), "{host}");
        }
        for host in ["notlocalhost", "localhost.example.com", "192.0.2.1"] {
            assert!(!is_local(host), "{host}");
        }
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let read = |value: &str| {
            retry_after(&[(RETRY_AFTER, value.parse().unwrap())].into_iter().collect())
        };
        assert_eq!(read("2"), Some(Duration::from_secs(2)));
        assert_eq!(read("Sun, 06 Nov 1994 08:49:37 GMT"), Some(Duration::ZERO));
        let later = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(3600));
        assert!(read(&later).unwrap() > Duration::from_secs(3000));
        assert_eq!((read("-1"), read("soon")), (None, None));
    }
}
