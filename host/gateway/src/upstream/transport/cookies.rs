//! The cookies of one session, by which a load balancer keeps it on one replica.

use std::sync::{Mutex, MutexGuard};

use cookie_store::CookieStore;
use http::header::SET_COOKIE;
use http::{HeaderMap, HeaderValue};
use url::Url;

#[derive(Default)]
pub struct Cookies(Mutex<CookieStore>);

impl Cookies {
    fn store(&self) -> MutexGuard<'_, CookieStore> {
        self.0.lock().expect("nothing panics while it holds the cookies")
    }

    /// Takes in the cookies that a response sets.
    pub fn accept(&self, url: &Url, headers: &HeaderMap) {
        self.restore(url, headers.get_all(SET_COOKIE).iter().filter_map(|it| it.to_str().ok()));
    }

    pub fn restore<'a>(&self, url: &Url, cookies: impl Iterator<Item = &'a str>) {
        for cookie in cookies {
            if let Err(error) = self.store().parse(cookie, url) {
                tracing::debug!("skipped a cookie of the upstream: {error}");
            }
        }
    }

    /// Each cookie for a URL, as `name=value`.
    pub fn pairs(&self, url: &Url) -> Vec<String> {
        self.store()
            .get_request_values(url)
            .map(|(name, value)| format!("{name}={value}"))
            .collect()
    }

    /// The `Cookie` header, if the session adds anything to the operator's.
    pub fn header(&self, url: &Url, operators: Option<&HeaderValue>) -> Option<HeaderValue> {
        let pairs = self.pairs(url);
        if pairs.is_empty() {
            return None;
        }
        let all = operators
            .map(HeaderValue::as_bytes)
            .into_iter()
            .chain(pairs.iter().map(|it| it.as_bytes()));
        HeaderValue::from_bytes(&all.collect::<Vec<_>>().join(&b"; "[..])).ok()
    }
}
