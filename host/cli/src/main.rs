//! The `mcp-durable` program: one module for each command.

mod config_file;
mod database;
mod detach;
mod doctor;
mod keys;
mod layers;
mod nodes;
mod options;
mod private;
mod process_limits;
mod serve;
mod signals;
mod stderr;
mod stranded;
mod tasks;
mod telemetry;
mod terminal;
mod tool_settings;
mod ui;
mod values;
mod web;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{CommandFactory, Parser, Subcommand};

use database::Database;
use detach::{Launcher, LogFile};
use layers::Layers;
use options::{GlobalOptions, ServeOptions};

/// Durable, owner-isolated tasks on Postgres for any MCP server
#[derive(Parser)]
#[command(
    name = "mcp-durable",
    version,
    after_help = "Every option can also be set as MCP_DURABLE_<NAME> or in the --config file. A \
                  flag beats a variable, which beats the file."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    database: GlobalOptions,
}

#[derive(Subcommand)]
enum Command {
    /// Stand in front of an MCP server and give it durable tasks
    #[command(
        override_usage = "mcp-durable serve [OPTIONS] (-- COMMAND [ARG]... | --upstream URL | --demo)"
    )]
    Serve(Box<ServeOptions>),
    /// List, show, cancel, retry, move and delete the tasks of every owner
    Tasks(tasks::Tasks),
    /// List the nodes of every service
    Nodes {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Serve the operator's page on this machine
    Ui {
        /// A loopback address, or a port
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:5321", value_parser = values::address)]
        listen: std::net::SocketAddr,
    },
    /// Make the schema, or bring it up to date
    Migrate {
        /// Print the SQL instead of running it
        #[arg(long)]
        print: bool,
        /// Print the SQL that builds a large table's new indexes; run it outside a transaction
        #[arg(long, conflicts_with = "print")]
        print_indexes: bool,
    },
    /// Delete discarded tasks now
    Sweep,
    /// List and rotate the keys that sign handles
    Keys(keys::Keys),
    /// Check what `serve` needs, given the same options, and say how to mend it
    Doctor(Box<ServeOptions>),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Stop the private Postgres in --data-dir, unless a process uses it
    #[command(hide = true)]
    StopUnusedPostgres,
}

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // SAFETY: no other thread is running yet.
    unsafe { process_limits::tune_allocator() };
    let mut launcher = None;
    let outcome = stderr::start().map_err(Into::into).and_then(|()| {
        launcher = Launcher::of_this_process()?;
        start(launcher.as_ref())
    });
    let code = match outcome {
        Ok(code) => code,
        Err(error) if is_broken_pipe(&error) => 0,
        Err(error) => {
            terminal::note(&format!("error: {error:#}"));
            1
        }
    };
    stderr::flush();
    if let Some(launcher) = launcher {
        launcher.finish(code);
    }
    code.into()
}

/// Gives the code to exit with.
fn start(launcher: Option<&Launcher>) -> Result<u8> {
    let (cli, layers) = layers::parse()?;
    if launcher.is_none()
        && let Some(log) = log_for_detached_node(&cli, &layers)
    {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        return runtime.block_on(detach::launch(log));
    }
    let _telemetry = telemetry::init(cli.database.log_format.unwrap_or_default())?;
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(run(cli, layers, launcher));
    // The thread that reads standard input cannot be joined.
    runtime.shutdown_background();
    outcome.map(|()| 0)
}

/// None if the command is to run in this process.
fn log_for_detached_node(cli: &Cli, layers: &Layers) -> Option<LogFile> {
    let Command::Serve(options) = &cli.command else { return None };
    if !layers.is_stdio() || options.node.no_detach {
        return None;
    }
    let prepare = || {
        let is_file = cli.database.config.as_ref().is_none_or(|path| path.is_file());
        ensure!(is_file, "--config is a pipe, which a second process could not read");
        let folder = private::data_dir(cli.database.data_dir.as_deref())?;
        LogFile::create(&folder).with_context(|| format!("cannot log in {}", folder.display()))
    };
    // The client is still served, as well as a direct connection would serve it.
    let warn =
        |error: &_| terminal::note(&format!("warning: tasks end with the client: {error:#}"));
    prepare().inspect_err(warn).ok()
}

/// The reader has had enough, as in `mcp-durable tasks list | head`.
fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe)
}

async fn run(
    Cli { command, database }: Cli,
    layers: Layers,
    launcher: Option<&Launcher>,
) -> Result<()> {
    match command {
        Command::Serve(options) => serve::run(&database, &options, &layers, launcher).await,
        Command::Doctor(options) => doctor::run(&database, &options, &layers).await,
        Command::Tasks(tasks) => {
            Database::existing(&database, &layers)
                .await?
                .operate(async |s| tasks.run(s).await)
                .await
        }
        Command::Nodes { json } => {
            let database = Database::existing(&database, &layers).await?;
            database.operate(async |store| nodes::run(store, json).await).await
        }
        Command::Ui { listen } => {
            ui::run(ui::listen(listen).await?, Database::existing(&database, &layers).await?).await
        }
        Command::Migrate { print, print_indexes } if print || print_indexes => {
            let config = database::config(&database, &layers)?;
            let sql = if print { config.schema_sql()? } else { config.index_sql()? };
            Ok(writeln!(io::stdout(), "{}", sql.trim_end())?)
        }
        Command::Migrate { .. } => {
            let database = Database::open(&database, &layers).await?;
            let store = database.passive_builder(true).open().await?;
            store.operator().upgrade().await?;
            store.close().await?;
            terminal::print("The schema is up to date.")
        }
        Command::Sweep => {
            let database = Database::existing(&database, &layers).await?;
            let swept = database.operate(async |store| Ok(store.operator().sweep().await?)).await?;
            terminal::print(&format!("Deleted {}.", terminal::count(swept, "discarded task")))
        }
        Command::Keys(keys) => {
            let database = Database::existing(&database, &layers).await?;
            ensure!(
                database.keys.is_empty(),
                "keys are configured, so the database's are not in use"
            );
            database.operate(async |store| keys.run(store).await).await
        }
        Command::StopUnusedPostgres => {
            private::stop_if_unused(&private::data_dir(database.data_dir.as_deref())?)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "mcp-durable", &mut script);
            // For bash, clap_complete 4.6 spells a hyphenated name in two ways that never match.
            let script = String::from_utf8(script)?.replace("mcp__subcmd__durable", "mcp__durable");
            Ok(io::stdout().write_all(script.as_bytes())?)
        }
    }
}
