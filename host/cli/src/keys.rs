//! The keys that sign handles: those in the configuration, and `mcp-durable keys`.

use anyhow::{Context, Result, ensure};
use clap::parser::ValueSource;
use clap::{Args, Subcommand};
use mcp_durable::Store;
use serde_json::json;

use super::layers::Layers;
use super::options::GlobalOptions;
use super::terminal;

#[derive(Args)]
pub struct Keys {
    #[command(subcommand)]
    action: Action,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// List the database's keys, without their secrets
    List,
    /// Sign with a new key; the old ones stay until their handles have expired
    Rotate,
}

impl Keys {
    pub async fn run(self, store: &Store) -> Result<()> {
        let keys = match self.action {
            Action::List => store.keys().await?,
            Action::Rotate => store.rotate_keys().await?,
        };
        let keys = keys.into_iter().map(|key| {
            let keep_until = (!key.current).then(|| terminal::time(key.keep_until));
            (key.id, key.current, terminal::time(key.created_at), keep_until)
        });
        if self.json {
            let keys = keys.map(|(id, current, created, until)| {
                json!({ "id": id, "current": current, "createdAt": created, "keepUntil": until })
            });
            return terminal::print_json(&json!({ "keys": keys.collect::<Vec<_>>() }));
        }
        if keys.len() == 0 {
            return terminal::print("No keys yet. The first is made when a handle needs it.");
        }
        let rows = keys.map(|(id, _, created, until)| {
            [id, created, until.map_or("signs".into(), |until| format!("reads until {until}"))]
        });
        terminal::print_table([["ID", "CREATED", "USE"].map(String::from)].into_iter().chain(rows))
    }
}

/// The configured keys. With none, the database's are used.
pub fn configured(options: &GlobalOptions, layers: &Layers) -> Result<Vec<String>> {
    ensure!(
        layers.source("keys") != Some(ValueSource::CommandLine),
        "other users can read a command line: give keys by MCP_DURABLE_KEYS or --keys-file"
    );
    let text = match (layers.choose(&["keys", "keys_file"])?, &options.keys_file) {
        (None, _) => return Ok(Vec::new()),
        (Some("keys_file"), Some(path)) => std::fs::read_to_string(path)
            .with_context(|| format!("cannot read the keys in {}", path.display()))?,
        _ => options.keys.join("\n"),
    };
    let keys = text.trim_start_matches('\u{feff}').split([',', '\n']).map(str::trim);
    let keys: Vec<_> = keys.filter(|key| !key.is_empty()).map(str::to_owned).collect();
    ensure!(!keys.is_empty(), "the list of keys is empty");
    Ok(keys)
}
