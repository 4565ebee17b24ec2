//! Flags, over `MCP_DURABLE_*` variables, over the config file.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::builder::BoolishValueParser;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command, CommandFactory, FromArgMatches};

use super::Cli;
use super::config_file::ConfigFile;

/// The commands whose own options are settings. Those of the others, such as `--json`, are not.
const CONFIGURABLE: [&str; 2] = ["serve", "doctor"];

/// Knows where each option's value came from.
pub struct Layers(ArgMatches);

pub fn parse() -> Result<(Cli, Layers)> {
    let mut command = mutate_settings(Cli::command(), with_variable);
    check_variables(&command)?;
    let mut matches = command.clone().get_matches();
    if let Some(path) = matches.get_one::<PathBuf>("config") {
        let file = ConfigFile::read(path, &settings(&command).collect::<Vec<_>>())?;
        command = mutate_settings(command, |arg| file.apply(arg));
        matches = command.get_matches();
    }
    let cli = Cli::from_arg_matches(&matches)?;
    // Global options are copied down, so the subcommand's matches hold them all.
    let (_, matches) = matches.remove_subcommand().expect("a command is required");
    Ok((cli, Layers(matches)))
}

/// Refuses a variable that is empty or misspelt. Passing over it could turn authentication off.
fn check_variables(command: &Command) -> Result<()> {
    let known: Vec<_> = settings(command).filter_map(|arg| arg.get_env()?.to_str()).collect();
    for (name, value) in std::env::vars_os() {
        let Some(name) = name.to_str().filter(|name| name.starts_with("MCP_DURABLE_")) else {
            continue;
        };
        if known.contains(&name) {
            ensure!(!value.is_empty(), "{name} is empty: give it a value or unset it");
            continue;
        }
        // Other names pass, because Kubernetes sets some for a service called `mcp-durable`.
        let distances = known.iter().map(|known| (strsim::osa_distance(known, name), known));
        if let Some((..=2, similar)) = distances.min() {
            bail!("there is no option {name}; did you mean {similar}?");
        }
    }
    Ok(())
}

/// The gateway's own flags that were typed after `--`, where they are the upstream's arguments.
pub fn misplaced_flags(upstream: &[OsString], layers: &Layers) -> Vec<String> {
    let command = Cli::command();
    let is_misplaced = |name: &str| {
        settings(&command).any(|arg| {
            arg.get_long() == Some(name) && layers.source(arg.get_id().as_str()).is_none()
        })
    };
    let names =
        upstream.iter().filter_map(|word| word.to_str()?.strip_prefix("--")?.split('=').next());
    names.filter(|name| is_misplaced(name)).map(|name| format!("--{name}")).collect()
}

fn settings(command: &Command) -> impl Iterator<Item = &Arg> {
    let serve = command.find_subcommand(CONFIGURABLE[0]).expect("serve is a command");
    command.get_arguments().chain(serve.get_arguments())
}

fn mutate_settings(command: Command, change: impl Fn(Arg) -> Arg) -> Command {
    CONFIGURABLE.iter().fold(command.mut_args(&change), |command, name| {
        command.mut_subcommand(name, |subcommand| subcommand.mut_args(&change))
    })
}

fn with_variable(arg: Arg) -> Arg {
    let Some(long) = arg.get_long() else { return arg };
    let variable = format!("MCP_DURABLE_{}", long.to_uppercase().replace('-', "_"));
    let arg = arg.env(variable).hide_env(true);
    match arg.get_action() {
        // `--isolate=false` undoes a lower layer.
        ArgAction::SetTrue => arg
            .num_args(0..=1)
            .require_equals(true)
            .value_name("BOOL")
            .hide_possible_values(true)
            .hide_default_value(true)
            .value_parser(BoolishValueParser::new()),
        _ => arg,
    }
}

impl Layers {
    /// Of options that exclude each other, the one set in the highest layer.
    pub fn choose<'a>(&self, ids: &[&'a str]) -> Result<Option<&'a str>> {
        let mut given: Vec<_> = ids.iter().filter_map(|id| Some((self.source(id)?, *id))).collect();
        given.sort_by_key(|(source, _)| std::cmp::Reverse(*source));
        match given[..] {
            [(first, one), (second, other), ..] if first == second => {
                bail!("give {} or {}, not both", spelling(one), spelling(other))
            }
            _ => Ok(given.first().map(|(_, id)| *id)),
        }
    }

    /// Whether the command serves, or checks, one client on standard input and output.
    pub fn is_stdio(&self) -> bool {
        self.0.ids().any(|id| id == "stdio")
            && matches!(self.choose(&["listen", "stdio"]), Ok(Some("stdio")))
    }

    pub fn source(&self, id: &str) -> Option<ValueSource> {
        let switched_off = matches!(self.0.try_get_one::<bool>(id), Ok(Some(false)));
        self.0.value_source(id).filter(|_| !switched_off)
    }
}

fn spelling(id: &str) -> String {
    match id {
        "command" => "a command".into(),
        _ => format!("--{}", id.replace('_', "-")),
    }
}
