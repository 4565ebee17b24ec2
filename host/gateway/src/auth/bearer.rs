//! The gateway as an OAuth protected resource: bearer JWTs, challenges and metadata.

use std::sync::Arc;

use http::header::{AUTHORIZATION, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, StatusCode};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, Validation};
use serde_json::{Value, json};
use url::{Position, Url};

use super::access::{Error, Tokens};
use super::admission::Admission;
use super::claims::{Claims, Kind};
use super::issuer::{Issuer, KeySet, is_loopback};
use super::refusal::{Refusal, refuse, single};

pub(super) const METADATA: &str = "/.well-known/oauth-protected-resource";

/// Signatures only: with HMAC, a published key would be enough to make tokens.
const ALGORITHMS: [Algorithm; 9] = [
    Algorithm::RS256,
    Algorithm::RS384,
    Algorithm::RS512,
    Algorithm::PS256,
    Algorithm::PS384,
    Algorithm::PS512,
    Algorithm::ES256,
    Algorithm::ES384,
    Algorithm::EdDSA,
];

/// How far the issuer's clock may be from this node's.
const LEEWAY_SECONDS: u64 = 30;

pub(super) struct Bearer {
    issuer: Arc<Issuer>,
    audience: String,
    scopes: Vec<String>,
    public_url: Option<Url>,
    tokens: Tokens,
}

enum Denial {
    NoToken,
    Invalid(&'static str),
    Scope,
    IssuerDown,
}

impl Bearer {
    pub async fn new(
        issuer: String,
        audience: String,
        scopes: Vec<String>,
        public_url: Option<Url>,
        tokens: Tokens,
    ) -> Result<Self, Error> {
        if audience.is_empty() || tokens.audience_aliases.iter().any(String::is_empty) {
            return Err(Error::Options("the audience is empty".into()));
        }
        let plain = |byte: u8| byte.is_ascii_graphic() && !b"\"\\".contains(&byte);
        if let Some(scope) = scopes.iter().find(|s| s.is_empty() || !s.bytes().all(plain)) {
            return Err(Error::Options(format!("{scope:?} is not one OAuth scope")));
        }
        let public_url = public_url.or_else(|| {
            Url::parse(&audience).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
        });
        let issuer = Issuer::discover(issuer, tokens.jwks_url.clone()).await?;
        Ok(Self { issuer, audience, scopes, public_url, tokens })
    }

    pub fn public_host(&self) -> Option<&str> {
        self.public_url.as_ref()?.host_str()
    }

    pub async fn admit(&self, headers: &HeaderMap, host: &str) -> Result<Admission, Refusal> {
        let verdict = match single(headers, &AUTHORIZATION)?.and_then(|text| text.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
                self.verify(token.trim_start()).await
            }
            _ => Err(Denial::NoToken),
        };
        verdict.map_err(|denial| self.challenge(denial, host))
    }

    async fn verify(&self, token: &str) -> Result<Admission, Denial> {
        let mut keys = self.issuer.keys();
        if let Some(admission) = keys.recall(token) {
            return Ok(admission);
        }
        let header = jsonwebtoken::decode_header(token)
            .map_err(|_| Denial::Invalid("the token is not a signed JWT"))?;
        if !ALGORITHMS.contains(&header.alg) {
            return Err(Denial::Invalid("the token's algorithm is not accepted"));
        }
        if keys.matching(&header).next().is_none() {
            keys = self.issuer.refresh().await.ok_or(Denial::IssuerDown)?;
        }
        let claims = self.decode(token, &header, &keys).map_err(Denial::Invalid)?;
        self.check_purpose(&claims, &header).map_err(Denial::Invalid)?;
        if claims.sub.is_empty() {
            return Err(Denial::Invalid("the token has no subject"));
        }
        if !self.scopes.iter().all(|scope| claims.grants(scope)) {
            return Err(Denial::Scope);
        }
        // An issuer has no fragment, so no two pairs give the same owner.
        let owner = format!("{}#{}", self.issuer.name, claims.sub).into();
        let until = Some((claims.exp as u64).saturating_add(LEEWAY_SECONDS));
        let admission = Admission { owner, until };
        keys.remember(token, admission.clone());
        Ok(admission)
    }

    /// Checks that a genuine token was made to give access to this gateway.
    fn check_purpose(
        &self,
        claims: &Claims,
        header: &jsonwebtoken::Header,
    ) -> Result<(), &'static str> {
        match claims.kind(header.typ.as_deref()) {
            Kind::Access => {}
            Kind::Id if self.tokens.accept_id_tokens => {}
            Kind::Id => return Err("the token is an ID token; send an access token"),
            Kind::Bound => return Err("the token is bound to a key; send a plain bearer token"),
            Kind::Other => return Err("the token is not an access token"),
        }
        // Clients and issuers add or drop a final slash when they normalise a URL.
        let is_ours = |named: &str| {
            let mut ours = [&self.audience].into_iter().chain(&self.tokens.audience_aliases);
            ours.any(|ours| ours.trim_end_matches('/') == named.trim_end_matches('/'))
        };
        match &claims.audiences()[..] {
            [] => Err("the token lacks aud"),
            named if named.iter().any(|named| is_ours(named)) => Ok(()),
            _ => Err("the token is for another audience"),
        }
    }

    fn decode(
        &self,
        token: &str,
        header: &jsonwebtoken::Header,
        keys: &KeySet,
    ) -> Result<Claims, &'static str> {
        let mut rules = Validation::new(header.alg);
        let issuers = [&self.issuer.name].into_iter().chain(&self.tokens.issuer_aliases);
        rules.set_issuer(&issuers.collect::<Vec<_>>());
        rules.set_required_spec_claims(&["exp", "iss"]);
        // `check_purpose` checks the audience.
        rules.validate_aud = false;
        rules.validate_nbf = true;
        rules.leeway = LEEWAY_SECONDS;
        for key in keys.matching(header) {
            return Err(
                match jsonwebtoken::decode(token, key, &rules).map_err(|e| e.into_kind()) {
                    Ok(token) => return Ok(token.claims),
                    // With no key id, several keys may match.
                    Err(ErrorKind::InvalidSignature) => continue,
                    Err(ErrorKind::ExpiredSignature) => "the token has expired",
                    Err(ErrorKind::ImmatureSignature) => "the token is not valid yet",
                    Err(ErrorKind::InvalidIssuer) => "the token is from another issuer",
                    Err(ErrorKind::MissingRequiredClaim(_)) => "the token lacks exp or iss",
                    Err(_) => "the token is malformed",
                },
            );
        }
        Err("the token is not signed by a key of the issuer")
    }

    fn challenge(&self, denial: Denial, host: &str) -> Refusal {
        let (status, code, message) = match denial {
            Denial::NoToken => (StatusCode::UNAUTHORIZED, None, "a bearer token is required"),
            Denial::Invalid(why) => (StatusCode::UNAUTHORIZED, Some("invalid_token"), why),
            Denial::Scope => {
                (StatusCode::FORBIDDEN, Some("insufficient_scope"), "the token lacks a scope")
            }
            // Not 401, which would make the client throw away a token that may be good.
            Denial::IssuerDown => {
                let message = "the issuer's keys cannot be fetched; try again";
                let mut refusal = refuse(StatusCode::SERVICE_UNAVAILABLE, message);
                refusal.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
                return refusal;
            }
        };
        let mut fields = Vec::new();
        if let Some(resource) = self.resource(host) {
            let path = resource.path().trim_end_matches('/');
            let origin = &resource[..Position::BeforePath];
            fields.push(format!(r#"resource_metadata="{origin}{METADATA}{path}""#));
        }
        if !self.scopes.is_empty() {
            fields.push(format!(r#"scope="{}""#, self.scopes.join(" ")));
        }
        if let Some(code) = code {
            fields.push(format!(r#"error="{code}", error_description="{message}""#));
        }
        let mut refusal = refuse(status, message);
        if let Ok(value) = format!("Bearer {}", fields.join(", ")).try_into() {
            refusal.headers_mut().insert(WWW_AUTHENTICATE, value);
        }
        refusal
    }

    /// RFC 9728's document.
    pub fn metadata(&self, host: &str) -> Value {
        let resource = self.resource(host);
        let mut metadata = json!({
            "resource": resource.as_ref().map(|url| match url.path() {
                // Clients ask for a token by this name, which some issuers compare letter by letter.
                "/" if url.as_str() != self.audience => &url[..Position::BeforePath],
                _ => url.as_str(),
            }),
            "authorization_servers": [self.issuer.name],
            "bearer_methods_supported": ["header"],
        });
        if !self.scopes.is_empty() {
            metadata["scopes_supported"] = json!(self.scopes);
        }
        metadata
    }

    /// The endpoint as the client knows it. OAuth allows plain HTTP only on loopback.
    fn resource(&self, host: &str) -> Option<Url> {
        self.public_url.clone().or_else(|| {
            let plain = Url::parse(&format!("http://{host}/mcp")).ok().filter(is_loopback);
            plain.or_else(|| Url::parse(&format!("https://{host}/mcp")).ok())
        })
    }
}
