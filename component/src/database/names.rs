//! Fills the names of tables, functions and indexes into SQL, as `sql/README.md` describes.

use sha2::{Digest, Sha256};

use crate::settings::Settings;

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
        self.render_with(template, &[])
    }

    /// `parts` are further placeholders, each with its finished SQL.
    pub fn render_with(&self, template: &str, parts: &[(&str, String)]) -> String {
        let mut pieces = template.split(['{', '}']);
        let mut sql = String::from(pieces.next().unwrap_or_default());
        while let (Some(placeholder), Some(text)) = (pieces.next(), pieces.next()) {
            match parts.iter().find(|(name, _)| *name == placeholder) {
                Some((_, part)) => sql += part,
                None => sql += &self.fill(placeholder),
            }
            sql += text;
        }
        sql
    }

    fn fill(&self, placeholder: &str) -> String {
        match (placeholder, placeholder.strip_prefix("index ")) {
            (_, Some(suffix)) => format!("\"{}\"", self.derived(suffix)),
            ("tasks", _) => format!("\"{}\".\"{}\"", self.schema, self.table),
            ("schema_name", _) => self.schema.clone(),
            ("table_name", _) => self.table.clone(),
            (suffix, _) => self.qualified(suffix),
        }
    }

    pub fn qualified(&self, suffix: &str) -> String {
        format!("\"{}\".\"{}\"", self.schema, self.derived(suffix))
    }

    /// A name too long for Postgres gives up its middle for a digest, so that it stays distinct.
    pub fn derived(&self, suffix: &str) -> String {
        let table = &self.table;
        if table.len() + 1 + suffix.len() <= MAX_NAME {
            return format!("{table}_{suffix}");
        }
        let digest = Sha256::digest(table);
        let digest = u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]);
        format!("{}_{digest:08x}_{suffix}", &table[..MAX_NAME - 10 - suffix.len()])
    }
}
