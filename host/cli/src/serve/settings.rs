//! Turns the options of `serve` into what the library takes.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result, bail, ensure};
use mcp_durable::postgres::Target;
use mcp_durable::{Builder, Config};
use mcp_durable_gateway::auth::{Access, Authentication, Tokens};
use mcp_durable_gateway::{Options, Upstream, demo, telemetry};

use crate::database::{self, Database};
use crate::layers::{self, Layers};
use crate::options::ServeOptions;
use crate::tool_settings;

impl ServeOptions {
    /// None when no upstream is named.
    pub fn gateway(&self, layers: &Layers) -> Result<Option<Options>> {
        let Self { upstream: given, tasks, node, limits, .. } = self;
        let choice = layers.choose(&["command", "upstream", "demo"])?;
        let upstream = match (choice, &given.command[..], &given.upstream) {
            (Some("command"), [program, args @ ..], _) => {
                Upstream::Command { program: program.clone(), args: args.to_vec() }
            }
            (Some("upstream"), _, Some(url)) => {
                let headers = given.upstream_header.iter().cloned().collect();
                Upstream::Http { url: url.clone(), headers }
            }
            (Some("demo"), ..) => demo::upstream(),
            _ => return Ok(None),
        };

        for flag in layers::misplaced_flags(&given.command, layers) {
            tracing::warn!(
                "{flag} comes after `--`, so it goes to the upstream; if it is meant for \
                 mcp-durable, put it before `--`"
            );
        }

        let mut options = Options::new(upstream);
        options.upstream_env =
            given.upstream_env.iter().map(|(name, value)| (name.into(), value.clone())).collect();
        options.cache = given.cache.iter().cloned().collect();
        options.stdio = layers.is_stdio();
        options.hide_standard_env = !layers.is_stdio();
        options.isolate = given.isolate;
        options.service = node.service.clone();
        options.environment_is_setup = layers.is_stdio();
        options.audience =
            self.clients.auth_audience.first().filter(|_| !layers.is_stdio()).cloned();
        options.runs_tasks = !node.no_run;
        options.pass_owner = given.pass_owner;
        options.concurrency = limits.concurrency;
        set(&mut options.max_running, limits.max_running);
        options.repeatable = tasks.repeatable.iter().cloned().collect();
        options.not_repeatable = tasks.not_repeatable.iter().cloned().collect();
        tool_settings::apply(&tasks.tool, &mut options)?;
        options.task_tools = tasks.task_tools;
        options.model_answers = tasks.model_answers;
        ensure!(tasks.task_tools || !tasks.model_answers, "--model-answers needs --task-tools");
        set(&mut options.start_timeout, given.start_timeout);
        set(&mut options.task_mode, tasks.task_mode);
        set(&mut options.task_after, tasks.task_after);
        set(&mut options.grace, node.grace);
        set(&mut options.max_processes, limits.max_processes.map(usize::from));
        set(&mut options.max_request_bytes, limits.max_request_bytes);
        set(&mut options.max_result_bytes, limits.max_result_bytes);
        set(&mut options.max_queued_bytes, limits.max_queued_bytes);
        set(&mut options.max_running_per_owner, limits.max_running_per_owner);
        set(&mut options.max_subscriptions_per_owner, limits.max_subscriptions_per_owner);
        set(&mut options.client_timeout, limits.client_timeout);
        set(&mut options.max_json_depth, limits.max_json_depth);
        Ok(Some(options))
    }

    /// The server to `LISTEN` on, if it is not the database's own.
    pub fn listen_target(&self, layers: &Layers) -> Result<Option<Target>> {
        let url = self.node.listen_database_url.as_deref();
        url.map(|url| database::parse(url, layers).context("--listen-database-url")).transpose()
    }

    /// Variables that hold a secret under a name of the operator's own, as when the flag was
    /// `--database-url "$TASKS_URL"`.
    pub fn secret_variables(
        &self,
        database: &Database,
        layers: &Layers,
    ) -> Result<BTreeSet<OsString>> {
        let targets = [Some(database.target.clone()), self.listen_target(layers)?];
        let mut secrets = BTreeSet::new();
        for (name, value) in std::env::vars_os() {
            let (text, value) = (name.to_string_lossy(), value.to_string_lossy());
            let names_ours = |ours: &Target| match &*text {
                // The upstream's own database may well have the same password as the gateway's.
                "DATABASE_URL" if layers.is_stdio() => database::parse(&value, layers)
                    .map_or(ours.is_revealed_by(&value), |it| it.to_string() == ours.to_string()),
                _ if layers.is_stdio() && text.starts_with("PG") => false,
                _ => ours.is_revealed_by(&value),
            };
            if targets.iter().flatten().any(names_ours)
                || database.keys.iter().any(|key| value.contains(key))
            {
                secrets.insert(name);
            }
        }
        Ok(secrets)
    }

    pub fn store(&self, builder: Builder, layers: &Layers) -> Result<Builder> {
        let Self { tasks, node, limits, .. } = self;
        let builder = match self.listen_target(layers)? {
            _ if node.no_listen => builder.listen(None),
            Some(target) => builder.listen(Some(target)),
            None => builder,
        };
        let builder = match limits.max_handle_bytes {
            Some(bytes) => builder.max_handle_bytes(bytes),
            None => builder,
        };
        Ok(builder.observer(telemetry::observer()).configure(|config| {
            *config = Config {
                migrate: Some(!node.no_migrate),
                sweep: Some(!node.no_sweep),
                report_endings: Some(true),
                lease_ms: node.lease,
                drop_after_serve: Some(tasks.drop_after_serve),
                ttl: tasks.ttl,
                keep_ms: tasks.keep,
                poll_interval_ms: tasks.poll_interval,
                connections: limits.connections,
                max_attempts: limits.max_attempts,
                max_questions: limits.max_questions,
                max_unfinished_per_owner: limits.max_unfinished_per_owner,
                max_stored_bytes_per_owner: limits.max_stored_bytes_per_owner,
                max_queued_calls: limits.max_queued_calls,
                ..config.clone()
            }
        }))
    }

    /// Where to serve HTTP, and to whom. None for `--stdio`.
    pub fn http(&self, layers: &Layers) -> Result<Option<(SocketAddr, Access)>> {
        let clients = &self.clients;
        if layers.choose(&["listen", "stdio"])? == Some("stdio") {
            return Ok(None);
        }
        let address = clients.listen.unwrap_or((Ipv4Addr::LOCALHOST, 5320).into());
        let access = Access {
            authentication: self.authentication(layers)?,
            tokens: Tokens {
                issuer_aliases: clients.auth_issuer_alias.clone(),
                audience_aliases: clients.auth_audience.iter().skip(1).cloned().collect(),
                jwks_url: clients.auth_jwks_url.clone(),
                accept_id_tokens: clients.auth_id_tokens,
            },
            hosts: clients.allow_host.clone(),
            origins: clients.allow_origin.clone(),
            scrapers: match clients.metrics_listen {
                Some(_) => Vec::new(),
                None => clients.allow_metrics.clone(),
            },
        };
        Ok(Some((address, access)))
    }

    fn authentication(&self, layers: &Layers) -> Result<Authentication> {
        let clients = &self.clients;
        let choice = layers.choose(&["auth_header", "auth_issuer"])?;
        Ok(match (choice, &clients.auth_header, &clients.auth_issuer) {
            (Some("auth_header"), Some(name), _) => Authentication::Header {
                name: name.clone(),
                proxies: clients.trusted_proxy.clone(),
            },
            (_, _, Some(issuer)) => {
                let Some(audience) = clients.auth_audience.first().cloned() else {
                    bail!("--auth-issuer needs --auth-audience, usually the gateway's public URL")
                };
                Authentication::Jwt {
                    issuer: issuer.clone(),
                    audience,
                    scopes: clients.auth_scope.clone(),
                    public_url: clients.public_url.clone(),
                }
            }
            // Half of a set-up must not pass for none.
            _ => {
                let for_tokens =
                    ["auth_audience", "auth_scope", "auth_issuer_alias", "auth_jwks_url"];
                ensure!(
                    for_tokens.iter().all(|id| layers.source(id).is_none()),
                    "--auth-audience, --auth-scope and the other options for tokens need --auth-issuer"
                );
                ensure!(clients.trusted_proxy.is_empty(), "--trusted-proxy needs --auth-header");
                Authentication::None
            }
        })
    }
}

fn set<T>(field: &mut T, given: Option<T>) {
    if let Some(value) = given {
        *field = value;
    }
}
