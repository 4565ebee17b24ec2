//! What `--tool` and `[tool.NAME]` set for one tool.

use anyhow::{Result, bail};
use mcp_durable_gateway::{Options, TaskMode, ToolOptions};

use super::values;

#[derive(Clone, Default)]
pub struct ToolSettings {
    mode: Option<TaskMode>,
    repeatable: Option<bool>,
    options: ToolOptions,
}

/// Reads a name, `=` and words such as `always ttl=3d keep=1h concurrency=2 repeatable=true`.
pub fn parse(text: &str) -> Result<(String, ToolSettings), String> {
    let (name, words) = values::pair::<String>(text)?;
    if words.trim().is_empty() {
        return Err(format!("give {name} a mode or a setting"));
    }
    let mut tool = ToolSettings::default();
    for word in words.split_whitespace() {
        let (key, value) = word.split_once('=').unwrap_or(("mode", word));
        tool.set(key, value).map_err(|cause| format!("{key}: {cause}"))?;
    }
    Ok((name, tool))
}

impl ToolSettings {
    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        match key {
            "mode" => self.mode = Some(value.parse()?),
            "ttl" => self.options.ttl = Some(values::ttl(value)?),
            "keep" => self.options.keep = Some(values::duration(value)?),
            "concurrency" => {
                let limit = value.parse().ok().filter(|limit| *limit > 0);
                self.options.concurrency = Some(limit.ok_or("give a whole number, 1 or more")?);
            }
            "repeatable" => self.repeatable = Some(value.parse().or(Err("give true or false"))?),
            _ => return Err("a tool has only mode, ttl, keep, concurrency and repeatable".into()),
        }
        Ok(())
    }
}

/// A tool may be named several times. Where two entries give one setting, the later counts.
pub fn apply(tools: &[(String, ToolSettings)], options: &mut Options) -> Result<()> {
    for (name, tool) in tools {
        options.tool_modes.extend(tool.mode.map(|mode| (name.clone(), mode)));
        match tool.repeatable {
            Some(true) => _ = options.repeatable.insert(name.clone()),
            Some(false) => _ = options.not_repeatable.insert(name.clone()),
            None => {}
        }
        let merged = options.tools.entry(name.clone()).or_default();
        merged.ttl = tool.options.ttl.or(merged.ttl);
        merged.keep = tool.options.keep.or(merged.keep);
        merged.concurrency = tool.options.concurrency.or(merged.concurrency);
    }
    if let Some(name) = options.repeatable.intersection(&options.not_repeatable).next() {
        bail!("the tool {name:?} is named as both repeatable and not repeatable");
    }
    Ok(())
}
