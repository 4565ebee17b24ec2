//! JSON-RPC errors: the gateway's own, and an upstream's, which pass through unchanged.

use std::fmt;

use super::json::{Json, Object};

/// A JSON-RPC error object.
#[derive(Clone, Debug)]
pub struct RpcError(Object);

impl RpcError {
    pub const PARSE: i64 = -32700;
    pub const INVALID_REQUEST: i64 = -32600;
    pub const METHOD_NOT_FOUND: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    pub const INTERNAL: i64 = -32603;
    /// Replaced by `INVALID_PARAMS` in 2026-07-28.
    pub const RESOURCE_NOT_FOUND: i64 = -32002;
    pub const HEADER_MISMATCH: i64 = -32020;
    pub const MISSING_CAPABILITY: i64 = -32021;
    pub const UNSUPPORTED_VERSION: i64 = -32022;

    pub fn new(code: i64, message: impl AsRef<str>) -> Self {
        Self(Object::new().with("code", Json::encode(&code)).with("message", message.as_ref()))
    }

    pub fn invalid_request(message: impl AsRef<str>) -> Self {
        Self::new(Self::INVALID_REQUEST, message)
    }

    pub fn invalid_params(message: impl AsRef<str>) -> Self {
        Self::new(Self::INVALID_PARAMS, message)
    }

    pub fn internal(message: impl AsRef<str>) -> Self {
        Self::new(Self::INTERNAL, message)
    }

    pub fn method_not_found(method: &str) -> Self {
        Self::new(Self::METHOD_NOT_FOUND, format!("method not found: {method:.200}"))
    }

    /// A failure that may pass, so that the same request is worth sending again.
    pub fn retryable(message: impl AsRef<str>) -> Self {
        Self::internal(message).with("data", Json::literal(r#"{"retryable":true}"#))
    }

    /// `required` has the shape of a client's capabilities.
    pub fn missing_capability(required: Json) -> Self {
        let message = format!("the client must declare the capability {}", required.text());
        Self::new(Self::MISSING_CAPABILITY, message)
            .with("data", Object::new().with("requiredCapabilities", required))
    }

    /// Someone else's error.
    pub fn relayed(error: &Json) -> Self {
        let wrapped = || Self::internal("a malformed error").with("data", error.clone());
        error.object().map_or_else(wrapped, Self)
    }

    pub fn with(mut self, name: &'static str, value: impl Into<Json>) -> Self {
        self.0.set(name, value);
        self
    }

    pub fn is_retryable(&self) -> bool {
        self.0.object("data").is_some_and(|data| data.is_true("retryable"))
    }

    pub fn code(&self) -> i64 {
        self.0.get("code").and_then(Json::decode).unwrap_or(Self::INTERNAL)
    }

    pub fn object(&self) -> &Object {
        &self.0
    }
}

/// The message.
impl fmt::Display for RpcError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.0.string("message").unwrap_or_default())
    }
}
