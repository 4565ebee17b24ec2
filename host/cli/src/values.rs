//! Parsers for option values, as people write them.

use std::ffi::OsStr;
use std::fmt::Display;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use clap::{Arg, Command};
use http::{HeaderName, HeaderValue};
use ipnet::IpNet;
use mcp_durable::Ttl;
use mcp_durable::cache::{self, Policy, Scope};
use mcp_durable::postgres::Target;
use url::Url;

type Parsed<T> = Result<T, String>;

/// A parser whose errors, unlike clap's, do not repeat the value.
#[derive(Clone)]
pub struct Secret<T>(pub fn(&str) -> Parsed<T>);

impl<T: Clone + Send + Sync + 'static> TypedValueParser for Secret<T> {
    type Value = T;

    fn parse_ref(&self, _: &Command, arg: Option<&Arg>, value: &OsStr) -> Result<T, clap::Error> {
        value.to_str().ok_or_else(|| "it is not UTF-8".into()).and_then(self.0).map_err(|cause| {
            let name = arg.and_then(Arg::get_long).unwrap_or_default();
            let message = format!("invalid value for '--{name}': {cause}\n");
            clap::Error::raw(ErrorKind::ValueValidation, message)
        })
    }
}

pub fn duration(text: &str) -> Parsed<Duration> {
    /// Far beyond any use, and far below where adding it to a clock overflows.
    const CENTURY: Duration = Duration::from_secs(100 * 366 * 86_400);
    match humantime::parse_duration(text.trim()) {
        Ok(duration) if duration <= CENTURY => Ok(duration),
        Ok(_) => Err("that is more than 100 years".into()),
        Err(_) => Err("give a number and a unit, such as 500ms, 90s, 5m, 2h or 7d".into()),
    }
}

pub fn positive_duration(text: &str) -> Parsed<Duration> {
    Some(duration(text)?).filter(|it| !it.is_zero()).ok_or_else(|| "it cannot be zero".into())
}

pub fn milliseconds(text: &str) -> Parsed<u64> {
    Ok(duration(text)?.as_millis() as u64)
}

pub fn ttl(text: &str) -> Parsed<Ttl> {
    match text {
        "unlimited" => Ok(Ttl::Unlimited),
        _ => duration(text).map(Ttl::from).map_err(|cause| cause + "; or `unlimited`"),
    }
}

pub fn size<T: TryFrom<u64>>(text: &str) -> Parsed<T> {
    let size: bytesize::ByteSize =
        text.trim().parse().map_err(|_| "give a size such as 65536, 64KiB or 16MiB")?;
    size.as_u64().try_into().map_err(|_| "that is too large".into())
}

/// A port alone stays on loopback.
pub fn address(text: &str) -> Parsed<SocketAddr> {
    if let Ok(port) = text.trim_start_matches(':').parse() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let found = text.to_socket_addrs().map_err(|e| format!("{e}: give HOST:PORT, or a port"))?;
    found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| "the name has no address".into())
}

pub fn network(text: &str) -> Parsed<IpNet> {
    let text = text.trim();
    text.parse()
        .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
        .map_err(|_| "give an address or a network, such as 10.0.0.0/8".into())
}

/// MCP clients and config files pass `~` on as it is, where a shell would expand it.
pub fn path(text: &str) -> Parsed<PathBuf> {
    let path = PathBuf::from(text);
    match path.strip_prefix("~") {
        Ok(rest) => Ok(std::env::home_dir().ok_or("there is no home folder")?.join(rest)),
        Err(_) if text.is_empty() => Err("the path is empty".into()),
        Err(_) => Ok(path),
    }
}

pub fn http_url(text: &str) -> Parsed<Url> {
    Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| "give a URL that starts with http:// or https://".into())
}

/// Whether `PG*` variables fill a URL's gaps depends on `--stdio`, which is not known yet. So this
/// refuses only what is wrong either way, and `database::parse` reads the text again.
pub fn database_url(text: &str) -> Parsed<String> {
    let alone = Target::with_variables(text, |_| None);
    alone.or_else(|_| text.parse()).map(|_| text.to_owned()).map_err(|error| error.to_string())
}

pub fn trimmed(text: &str) -> Parsed<String> {
    Ok(text.trim().to_owned())
}

pub fn pair<T: FromStr<Err: Display>>(text: &str) -> Parsed<(String, T)> {
    match text.split_once('=') {
        Some((name, value)) if !name.trim().is_empty() => {
            Ok((name.trim().to_owned(), value.parse().map_err(|e: T::Err| e.to_string())?))
        }
        _ => Err("give a name, `=` and a value".into()),
    }
}

/// A method, `=`, and `preset`, `no-cache`, or a duration that is private unless `public` follows.
pub fn cache_policy(text: &str) -> Parsed<(String, Policy)> {
    let (method, policy) = pair::<String>(text)?;
    let preset = cache::preset(&method).filter(|_| method != "no-cache");
    let preset = preset.ok_or_else(|| format!("the results of {method} cannot be cached"))?;
    let policy = match policy.trim() {
        "preset" => preset,
        "no-cache" => Policy::NO_CACHE,
        custom => {
            let (ttl, scope) = match custom.rsplit_once(' ') {
                Some((ttl, "public")) => (ttl, Scope::Public),
                Some((ttl, "private")) => (ttl, Scope::Private),
                _ => (custom, Scope::Private),
            };
            let forms = r#"give preset, no-cache, or a TTL and scope such as "5m public""#;
            Policy { ttl: duration(ttl).map_err(|_| forms)?, scope }
        }
    };
    Ok((method, policy))
}

pub fn header(text: &str) -> Parsed<(HeaderName, HeaderValue)> {
    let (name, value) = text.split_once([':', '=']).ok_or("give a name, `:` and a value")?;
    let name = name.trim().parse().map_err(|_| "that is not a header's name")?;
    let mut value: HeaderValue =
        value.trim().parse().map_err(|_| "the value holds a control character")?;
    value.set_sensitive(true);
    Ok((name, value))
}
