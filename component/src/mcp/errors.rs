//! The JSON-RPC errors that clients see.

use crate::bindings::mcp::{ClientError, RpcError};
use crate::error::{Error, ErrorKind};

pub const METHOD_NOT_FOUND: i32 = -32601;
pub const INVALID_PARAMS: i32 = -32602;
pub const INTERNAL: i32 = -32603;
const MISSING_CAPABILITY: i32 = -32021;

/// A store's error as a client may see it.
pub fn store_error(Error { kind, message }: Error) -> ClientError {
    use ErrorKind::*;
    // The other kinds can quote the database, whose words name hosts, roles and tables.
    let (code, replacement) = match kind {
        NotFound | Invalid | Limit | Conflict => (INVALID_PARAMS, None),
        Finished | Stale | Overloaded | Closed => (INTERNAL, None),
        Unavailable => (INTERNAL, Some("the task store is unavailable")),
        _ => (INTERNAL, Some("the task store failed; the server's log has the cause")),
    };
    // A closed node will not open again, but the client's next request may reach another.
    let data =
        matches!(kind, Overloaded | Unavailable | Closed).then(|| r#"{"retryable":true}"#.into());
    let message = replacement.map_or(message, Into::into);
    ClientError { error: RpcError { code, message, data }, withheld: replacement.is_some() }
}

/// The error for a client that lacks the tasks extension.
pub fn tasks_required() -> RpcError {
    missing_capability(r#"{"extensions":{"io.modelcontextprotocol/tasks":{}}}"#)
}

/// `required` has the shape of a client's capabilities.
pub fn missing_capability(required: &str) -> RpcError {
    RpcError {
        code: MISSING_CAPABILITY,
        message: format!("the client must declare the capability {required}"),
        data: Some(format!(r#"{{"requiredCapabilities":{required}}}"#)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_callers_own_mistakes_are_quoted_and_only_passing_failures_are_retryable() {
        use ErrorKind::*;
        for (kind, code, quoted, retryable) in [
            (NotFound, -32602, true, false),
            (Invalid, -32602, true, false),
            (Limit, -32602, true, false),
            (Conflict, -32602, true, false),
            (Overloaded, -32603, true, true),
            (Closed, -32603, true, true),
            (Unavailable, -32603, false, true),
            (Schema, -32603, false, false),
            (Database, -32603, false, false),
            (Internal, -32603, false, false),
        ] {
            let ClientError { error, withheld } = store_error(Error::new(kind, "db.internal"));
            let found = (error.code, error.message.contains("db.internal"), error.data.is_some());
            assert_eq!(found, (code, quoted, retryable), "{kind:?}");
            assert_eq!(withheld, !quoted, "{kind:?}");
        }
    }
}
