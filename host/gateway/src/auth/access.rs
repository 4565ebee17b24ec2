//! What an operator chooses about who may reach a gateway.

use http::HeaderName;
use ipnet::IpNet;
use url::Url;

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

/// Why a [`Guard`](super::Guard) could not be made.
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
