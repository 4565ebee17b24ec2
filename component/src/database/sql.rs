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

/// A batch function's statement, for batches of each size.
pub struct WrittenOut {
    pub one: String,
    pub several: String,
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

    /// The statement inside a batch function, with the same parameters. None if the function has
    /// more to it than that statement.
    pub fn written_out(&self, function: &str) -> Option<WrittenOut> {
        let (_, rest) = schema::DEFINITION.split_once(&format!("FUNCTION {{.{function}}}("))?;
        let (arguments, rest) = rest.split_once(')')?;
        let body = rest.split_once("\nBEGIN\n")?.1.split_once(";\nEND $$")?.0;
        let statement =
            body.trim_start().strip_prefix("RETURN QUERY").filter(|it| !it.contains(';'))?;
        let (arguments, statement) = (self.render(arguments), self.render(statement.trim_start()));

        let (entries, by_index) = (self.fill("entries"), self.qualified("by_index"));
        let one = statement
            .replace(&entries, &format!("(SELECT 1 AS n WHERE {by_index}()) entry"))
            .replace(&self.fill("entry"), "t.id = ids[n]");
        // The subquery hides the batch's size. A planner that saw it would plan every batch anew.
        let count = format!("(SELECT cardinality(ids) WHERE {by_index}())");
        let several = statement.replace(&entries, &format!("generate_series(1, {count}) n"));
        let [one, several] = [one, several].map(|sql| with_parameters(&sql, &arguments));
        Some(WrittenOut { one, several })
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

/// Puts `$1`, `$2` and so on wherever `sql` names one of a function's `arguments`.
fn with_parameters(sql: &str, arguments: &str) -> String {
    // With these, a column or a quoted word is never taken for an argument of the same name.
    let in_word = |it: char| it.is_ascii_alphanumeric() || "_.'\"".contains(it);
    let mut replaced = String::new();
    for piece in sql.split_inclusive(|it| !in_word(it)) {
        let word = piece.trim_end_matches(|it| !in_word(it));
        let mut declared = arguments.split(',').filter_map(|it| it.trim().split_once(' ')).zip(1..);
        match declared.find(|((name, _), _)| *name == word) {
            Some(((_, sql_type), place)) => replaced += &format!("(${place}::{sql_type})"),
            None => replaced += word,
        }
        replaced += &piece[word.len()..];
    }
    replaced
}
