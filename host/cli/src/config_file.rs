//! The TOML config file, whose values become the options' defaults.

use std::collections::HashMap;
use std::error::Error;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use clap::{Arg, ArgAction, Command, ValueHint};
use toml::de::{DeTable, DeValue};

/// Values by option id.
pub struct ConfigFile(HashMap<clap::Id, Vec<String>>);

impl ConfigFile {
    /// Errors name the key and line but never quote the line, which may hold a password.
    pub fn read(path: &Path, options: &[&Arg]) -> Result<Self> {
        let text = std::fs::read_to_string(path)
            .with_context(|| format!("cannot read the config file {}", path.display()))?;
        let place = |offset| place(path, &text, offset);
        let table = DeTable::parse(&text).map_err(|error| {
            anyhow!("{}: {}", place(error.span().map_or(0, |span| span.start)), error.message())
        })?;

        let mut values = HashMap::new();
        for (key, value) in table.get_ref() {
            let here = || place(key.span().start);
            let option = find(key.get_ref(), options).with_context(here)?;
            let mut texts = Vec::new();
            for (offset, text) in items(value, option).with_context(here)? {
                check(option, &text).with_context(|| place(offset))?;
                texts.push(beside(path, option, text));
            }
            if values.insert(option.get_id().clone(), texts).is_some() {
                bail!("{}: this option is set twice", here());
            }
        }
        Ok(Self(values))
    }

    pub fn apply(&self, option: Arg) -> Arg {
        match self.0.get(option.get_id()) {
            Some(values) => option.default_values(values.clone()).hide_default_value(true),
            None => option,
        }
    }
}

/// The file, line and key at `offset`.
fn place(path: &Path, text: &str, offset: usize) -> String {
    let index = text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
    let line = text.lines().nth(index).unwrap_or_default();
    let mut place = format!("{}, line {}", path.display(), index + 1);
    if let Some(key) = line.split_once('=').map(|it| it.0.trim()).filter(|key| is_bare(key)) {
        place += &format!(", key `{key}`");
    }
    // Text pasted from a page or a chat brings look-alikes of spaces and quotes.
    let is_look_alike = |c: &char| !c.is_ascii() && c.is_whitespace() || "“”‘’".contains(*c);
    if let Some(odd) = line.chars().find(is_look_alike) {
        place += &format!(" (it has U+{:04X}, which is not a plain space or quote)", odd as u32);
    }
    place
}

fn is_bare(key: &str) -> bool {
    key.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn find<'a>(key: &str, options: &[&'a Arg]) -> Result<&'a Arg> {
    let id = key.replace('-', "_");
    let mut settings = options.iter().filter(|option| option.get_id() != "config");
    if let Some(option) = settings.clone().find(|option| *option.get_id() == id) {
        return Ok(option);
    }
    let similar = settings.find_map(|option| {
        option.get_long().filter(|_| strsim::jaro(option.get_id().as_str(), &id) > 0.9)
    });
    match similar {
        Some(name) => bail!("there is no option `{key}`; did you mean `{name}`?"),
        None => bail!("there is no option `{key}`; `mcp-durable serve --help` lists them"),
    }
}

/// The value as it would be written in flags, each with its offset in the file.
fn items(value: &toml::Spanned<DeValue>, option: &Arg) -> Result<Vec<(usize, String)>> {
    let repeatable = matches!(option.get_action(), ArgAction::Append);
    let named = option.get_value_names().is_some_and(|names| names[0].contains(['=', ':']));
    let item = |value: &toml::Spanned<DeValue>| {
        let text = match value.get_ref() {
            DeValue::Table(settings) if option.get_id() == "tool" => tool_words(settings)?,
            other => scalar(other)?,
        };
        Ok((value.span().start, text))
    };
    match value.get_ref() {
        DeValue::Array(values) if repeatable => values.iter().map(item).collect(),
        DeValue::Table(entries) if repeatable && named => {
            let entry =
                |(name, value)| item(value).map(|(at, text)| (at, format!("{name}={text}")));
            entries.iter().map(|(name, value)| entry((name.get_ref(), value))).collect()
        }
        DeValue::String(_) if option.is_positional() => {
            bail!(
                r#"give the program and its arguments as an array, such as ["node", "server.js"]"#
            )
        }
        _ => Ok(vec![item(value)?]),
    }
}

/// A `[tool.NAME]` table as `--tool` takes it: words without spaces, each a key, `=` and a value.
fn tool_words(settings: &DeTable) -> Result<String> {
    let word = |(key, value): (&str, &DeValue)| match value {
        DeValue::Table(_) => bail!(r#"put a tool's name in quotes if it has a dot: [tool."a.b"]"#),
        _ => Ok(format!("{key}={}", scalar(value)?).replace(' ', "")),
    };
    let words = settings.iter().map(|(key, value)| word((key.get_ref(), value.get_ref())));
    Ok(words.collect::<Result<Vec<_>>>()?.join(" "))
}

fn scalar(value: &DeValue) -> Result<String> {
    Ok(match value {
        DeValue::String(text) => text.to_string(),
        DeValue::Boolean(on) => on.to_string(),
        DeValue::Integer(number) => {
            i64::from_str_radix(number.as_str(), number.radix())?.to_string()
        }
        DeValue::Float(number) => number.as_str().to_owned(),
        // A cache policy, spelt out.
        DeValue::Table(fields)
            if fields.keys().all(|key| matches!(&**key.get_ref(), "ttl" | "scope")) =>
        {
            let words =
                ["ttl", "scope"].iter().filter_map(|key| value.get(key)?.get_ref().as_str());
            words.collect::<Vec<_>>().join(" ")
        }
        other => bail!("expected a string, a number or a boolean, not this {}", other.type_str()),
    })
}

/// Runs the option's own parser now, while the line is known.
fn check(option: &Arg, text: &str) -> Result<()> {
    let name = option.get_long().unwrap_or("command").to_owned();
    let alone = Arg::new("value").long(&name).value_parser(option.get_value_parser().clone());
    let alone = alone.value_delimiter(option.get_value_delimiter());
    let arguments = [String::new(), format!("--{name}={text}")];
    let Err(error) = Command::new("").arg(alone).try_get_matches_from(arguments) else {
        return check_name(&name, text);
    };
    let cause = error.source().map(ToString::to_string).unwrap_or_else(|| {
        let message = error.to_string();
        message.lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned()
    });
    bail!("{cause}")
}

/// The rules for names in Postgres are the component's, so it is asked.
fn check_name(option: &str, name: &str) -> Result<()> {
    let mut config = mcp_durable::Config::default();
    match option {
        "schema" => config.schema = Some(name.into()),
        "table" => config.table = Some(name.into()),
        "channel" => config.channel = Some(name.into()),
        _ => return Ok(()),
    }
    Ok(config.schema_sql().map(drop)?)
}

/// A relative path starts at the file's folder, wherever the program is run from.
fn beside(file: &Path, option: &Arg, text: String) -> String {
    let is_path = matches!(option.get_value_hint(), ValueHint::DirPath | ValueHint::FilePath);
    match file.parent() {
        Some(folder) if is_path && !text.starts_with('~') => {
            folder.join(text).display().to_string()
        }
        _ => text,
    }
}
