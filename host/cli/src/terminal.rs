//! Output for people. Owners, tools and servers choose much of this text, so it is made inert.

use std::io::{self, Write};
use std::time::SystemTime;

use anyhow::Result;
use comfy_table::{Table, presets};

/// Control characters, and those that reorder or break the text around them.
fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes as JSON does, so that JSON text keeps its meaning.
fn escape(text: &str, keep_lines: bool) -> String {
    let mut inert = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' if keep_lines => inert.push(c),
            '\n' => inert.push_str("\\n"),
            _ if is_active(c) => inert.push_str(&format!("\\u{:04x}", c as u32)),
            _ => inert.push(c),
        }
    }
    inert
}

/// Text that is safe to put in a log line.
pub fn one_line(text: &str) -> String {
    escape(text, false)
}

/// Writes lines to standard output.
pub fn print(text: &str) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", escape(text, true))?)
}

/// Writes lines to standard error, and never waits for its reader.
pub fn note(text: &str) {
    let _ = crate::stderr::Writer.write_all((escape(text, true) + "\n").as_bytes());
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    // Stored JSON is passed on as it is, and may use these between its tokens.
    print(&serde_json::to_string_pretty(value)?.replace(['\t', '\r'], " "))
}

/// Aligned columns, one line to a row.
pub fn print_table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| escape(&cell, false))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    print(&table.trim_fmt())
}

pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// RFC 3339, in UTC.
pub fn time(at: SystemTime) -> String {
    humantime::format_rfc3339_millis(at).to_string()
}

/// The same for a store's timestamp, which is in milliseconds since the Unix epoch.
pub fn time_of(timestamp: u64) -> String {
    time(SystemTime::UNIX_EPOCH + std::time::Duration::from_millis(timestamp))
}
