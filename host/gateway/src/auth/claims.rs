//! What a token says, in the dialects of the usual identity providers.

use serde::Deserialize;
use serde_json::Value;

/// The claims that matter here. Providers differ on their types, so most are left as JSON.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Claims {
    pub sub: String,
    pub exp: f64,
    aud: Value,
    scope: Value,
    /// Where Entra ID and Okta put the scopes.
    scp: Value,
    /// The key that the sender must prove to hold (RFC 7800).
    cnf: Value,
    /// OpenID Connect defines these three for ID tokens.
    at_hash: Value,
    c_hash: Value,
    nonce: Value,
    /// The kind of token, from Keycloak.
    typ: Value,
    /// The kind of token, from Cognito.
    token_use: Value,
    client_id: Value,
    /// The tenant and the token's version, from Entra ID.
    tid: Value,
    ver: Value,
    /// The calling application, in versions 1 and 2 of Entra ID's access tokens.
    appid: Value,
    azp: Value,
    roles: Value,
}

/// What a token shows itself to be.
#[derive(PartialEq)]
pub(super) enum Kind {
    /// An access token, or one that does not say.
    Access,
    /// It tells a client who has logged in, and grants nothing.
    Id,
    /// It is good only with a proof by DPoP or mutual TLS, which the gateway cannot check.
    Bound,
    /// A refresh token, a logout token or the like.
    Other,
}

impl Claims {
    /// `media_type` is the `typ` of the token's header.
    pub fn kind(&self, media_type: Option<&str>) -> Kind {
        if !self.cnf.is_null() {
            return Kind::Bound;
        }
        let labels = [media_type, self.typ.as_str(), self.token_use.as_str()];
        let mut is_labelled_access = false;
        for label in labels.into_iter().flatten().map(str::to_ascii_lowercase) {
            match label.trim_start_matches("application/") {
                "at+jwt" | "bearer" | "access" => is_labelled_access = true,
                "id" | "id_token+jwt" => return Kind::Id,
                "dpop" | "dpop+jwt" => return Kind::Bound,
                "refresh" | "offline" | "logout" | "logout+jwt" | "secevent+jwt" => {
                    return Kind::Other;
                }
                _ => {}
            }
        }
        // Some providers copy the nonce into access tokens, but those also have scopes.
        let has_scopes = !self.scope.is_null() || !self.scp.is_null();
        let names_no_caller = self.is_entra() && self.appid.is_null() && self.azp.is_null();
        let looks_like_id = !self.at_hash.is_null()
            || !self.c_hash.is_null()
            || !has_scopes && (!self.nonce.is_null() || names_no_caller);
        if looks_like_id && !is_labelled_access { Kind::Id } else { Kind::Access }
    }

    /// Whom the token is for. Cognito's access tokens have no `aud`, and name the app client.
    pub fn audiences(&self) -> Vec<&str> {
        match &self.aud {
            Value::Array(list) => list.iter().filter_map(Value::as_str).collect(),
            Value::Null if self.token_use == "access" => Vec::from_iter(self.client_id.as_str()),
            one => Vec::from_iter(one.as_str()),
        }
    }

    /// Whether the token has a scope, given as clients request it.
    pub fn grants(&self, scope: &str) -> bool {
        if words(&self.scope).chain(words(&self.scp)).any(|granted| granted == scope) {
            return true;
        }
        if !self.is_entra() {
            return false;
        }
        // Clients of Entra ID request `api://app/x`, and the token for that application says `x`.
        // A service has `roles` instead. A user's roles are not what the user let this client do.
        let mut granted = words(if self.scp.is_null() { &self.roles } else { &self.scp });
        match scope.rsplit_once('/').map_or(scope, |(_, name)| name) {
            ".default" => granted.next().is_some(),
            name => granted.any(|granted| granted == name),
        }
    }

    fn is_entra(&self) -> bool {
        self.tid.is_string() && (self.ver == "1.0" || self.ver == "2.0")
    }
}

/// The items of a list, which may be an array or a string with spaces.
fn words(claim: &Value) -> impl Iterator<Item = &str> {
    let listed = claim.as_array().into_iter().flatten().filter_map(Value::as_str);
    listed.chain(claim.as_str().into_iter().flat_map(str::split_whitespace))
}
