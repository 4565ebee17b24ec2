//! Fills the placeholders in `sql/`.
//!
//! | Placeholder | Becomes |
//! |---|---|
//! | `{tasks}` | the task table |
//! | `{.name}` | the table or function named after it, with its schema |
//! | `{-name}` | the index named after it |
//! | `{ms time}` | a timestamp in milliseconds |
//! | `{name}` | `sql/fragments/name.sql` |

use sha2::{Digest, Sha256};

use super::schema;
use crate::settings::Settings;

macro_rules! sql {
    ($path:expr) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/sql/", $path, ".sql"))
    };
}
pub(crate) use sql;

macro_rules! fragments {
    ($($name:literal)*) => { &[$(($name, sql!(concat!("fragments/", $name)))),*] };
}

const FRAGMENTS: &[(&str, &str)] = fragments!(
    "change" "change_columns" "claimed" "end" "entries" "entry" "filter" "insert" "new_arguments" "planned"
    "remaining" "status" "touch"
);

/// Postgres cuts longer names short without a word.
const MAX_NAME: usize = 63;

pub struct Names {
    pub schema: String,
    pub table: String,
}

impl Names {
    pub fn new(settings: &Settings) -> Self {
        Self { schema: settings.schema.clone(), table: settings.table.clone() }
    }

    pub fn render(&self, template: &str) -> String {
        let mut pieces = template.split(['{', '}']);
        let mut sql = String::from(pieces.next().unwrap_or_default());
        while let (Some(placeholder), Some(text)) = (pieces.next(), pieces.next()) {
            sql += &self.fill(placeholder);
            sql += text;
        }
        sql
    }

    /// A statement that calls one of the schema's functions.
    pub fn call(&self, function: &str, arguments: usize) -> String {
        let arguments: Vec<String> = (1..=arguments).map(|place| format!("${place}")).collect();
        format!("SELECT * FROM {}({})", self.qualified(function), arguments.join(", "))
    }

    /// The statement inside a batch function, for one entry and with the same parameters. None if
    /// the function has more to it than that statement.
    pub fn written_out(&self, function: &str) -> Option<String> {
        let (_, rest) = schema::DEFINITION.split_once(&format!("FUNCTION {{.{function}}}("))?;
        let (arguments, rest) = rest.split_once(')')?;
        let body = rest.split_once("\nBEGIN\n")?.1.split_once(";\nEND $$")?.0;
        let statement =
            body.trim_start().strip_prefix("RETURN QUERY").filter(|it| !it.contains(';'))?;

        let mut entry = String::from("(SELECT 1 AS n");
        for (place, argument) in self.render(arguments).split(',').enumerate() {
            let (name, sql_type) = argument.trim().split_once(' ')?;
            entry += &format!(", ${}::{sql_type} AS {name}", place + 1);
        }
        entry += &format!(" WHERE {}()) arguments", self.qualified("by_index"));
        let statement = self.render(statement.trim_start());
        Some(
            statement
                .replace(&self.fill("entries"), &entry)
                .replace(&self.fill("entry"), "t.id = ids[n]"),
        )
    }

    fn fill(&self, placeholder: &str) -> String {
        if let Some(suffix) = placeholder.strip_prefix('.') {
            return self.qualified(suffix);
        }
        if let Some(suffix) = placeholder.strip_prefix('-') {
            return self.derived(suffix);
        }
        if let Some(time) = placeholder.strip_prefix("ms ") {
            return format!("(date_part('epoch', {time}) * 1000)::bigint");
        }
        match placeholder {
            "tasks" => format!("\"{}\".\"{}\"", self.schema, self.table),
            "schema_name" => self.schema.clone(),
            "table_name" => self.table.clone(),
            "version" => schema::VERSION.to_string(),
            "schema" => self.render(schema::DEFINITION),
            name => {
                let found = FRAGMENTS.iter().find(|(known, _)| *known == name);
                let lines = found.expect("a known placeholder").1.lines();
                let code: Vec<&str> = lines.filter(|line| !line.starts_with("--")).collect();
                self.render(&code.join("\n"))
            }
        }
    }

    fn qualified(&self, suffix: &str) -> String {
        format!("\"{}\".{}", self.schema, self.derived(suffix))
    }

    /// A name too long for Postgres gives up its middle for a digest, so that it stays distinct.
    fn derived(&self, suffix: &str) -> String {
        let table = &self.table;
        if table.len() + 1 + suffix.len() <= MAX_NAME {
            return format!("\"{table}_{suffix}\"");
        }
        let digest = Sha256::digest(table);
        let digest = u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]);
        format!("\"{}_{digest:08x}_{suffix}\"", &table[..MAX_NAME - 10 - suffix.len()])
    }
}
