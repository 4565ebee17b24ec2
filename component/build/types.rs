//! The types that a statement's source may name.

/// One type, as SQL and Rust know it.
#[derive(Clone, PartialEq)]
pub struct Type {
    pub sql: &'static str,
    rust: &'static str,
    pub nullable: bool,
}

const TYPES: &[(&str, &str, &str)] = &[
    ("boolean", "boolean", "bool"),
    ("bigint", "bigint", "u64"),
    ("signed", "bigint", "i64"),
    ("count", "bigint", "u32"),
    // The place of a batch's entry, or null in a row that stands for all.
    ("entry", "bigint", "u32"),
    ("text", "text", "String"),
    ("id", "text", "TaskId"),
    ("status", "text", "Status"),
    ("cause", "text", "Cause"),
    ("bytea", "bytea", "Vec<u8>"),
    // Text that is stored as bytes, so that it survives a database of any encoding.
    ("utf8", "bytea", "Utf8"),
    // Bytes that are lent to the statement, since they may be too large to copy.
    ("payload", "bytea", "Payload"),
    ("bigint[]", "bigint[]", "Vec<u64>"),
    ("text[]", "text[]", "Vec<String>"),
    ("bytea[]", "bytea[]", "Vec<Vec<u8>>"),
    ("utf8[]", "bytea[]", "Vec<Utf8>"),
    // Any number of keys with a body each. See `KEYED`.
    ("keyed", "keyed", "Keyed"),
];

/// The parameters that a `keyed` one stands for, in the order that `Columns::keyed` writes them:
/// each entry's size and its first and last place, then all entries' keys and bodies end to end.
pub const KEYED: &[(&str, &str, bool)] = &[
    ("bytes", "bigint[]", true),
    ("first", "bigint[]", true),
    ("last", "bigint[]", true),
    ("keys", "bytea[]", false),
    ("bodies", "bytea[]", false),
];

/// What `@node.NAME` may name: the fields of `NodeValues`.
pub const NODE_VALUES: &[(&str, &str)] = &[
    ("id", "text"),
    ("service", "text"),
    ("realm", "text"),
    ("kin", "text"),
    ("release", "text"),
    ("reports_endings", "boolean"),
    ("concurrency", "bigint"),
    ("ttl_ms", "bigint"),
    ("max_questions", "bigint"),
    ("max_steps", "bigint"),
    ("max_result_bytes", "bigint"),
];

impl Type {
    pub fn parse(text: &str) -> Result<Self, String> {
        let name = text.trim_end_matches('?');
        let known = TYPES.iter().find(|(known, ..)| *known == name);
        let (_, sql, rust) = known.ok_or(format!("{text:?} is not a type"))?;
        Ok(Self { sql, rust, nullable: name != text })
    }

    /// The Rust type of a parameter.
    pub fn parameter(&self) -> String {
        if self.nullable { format!("Option<{}>", self.rust) } else { self.rust.into() }
    }

    /// The Rust type of a column. Coming back, text is text however it was stored.
    pub fn column(&self) -> String {
        self.parameter().replace("Utf8", "String")
    }
}
