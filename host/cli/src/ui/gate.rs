//! Keeps the machine's other users away from the data.

use http::header::AUTHORIZATION;
use http::{HeaderMap, StatusCode};
use subtle::ConstantTimeEq;

use super::reply::Problem;

/// Holds a secret that is new for each run.
pub struct Gate(String);

impl Gate {
    pub fn new() -> anyhow::Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(|error| anyhow::anyhow!("no randomness: {error}"))?;
        Ok(Self(format!("{:032x}", u128::from_le_bytes(bytes))))
    }

    pub fn secret(&self) -> &str {
        &self.0
    }

    pub fn check_secret(&self, headers: &HeaderMap) -> Result<(), Problem> {
        let given =
            headers.get(AUTHORIZATION).and_then(|it| it.as_bytes().strip_prefix(b"Bearer "));
        if given.is_some_and(|given| given.ct_eq(self.0.as_bytes()).into()) {
            return Ok(());
        }
        let message = "Open the link that `mcp-durable ui` printed. It is new for each run.";
        Err(Problem(StatusCode::UNAUTHORIZED, message.into()))
    }
}
