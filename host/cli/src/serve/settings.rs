//! Turns the options of `serve` into what the library takes.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Result, bail, ensure};
use mcp_durable::{Builder, Config};
use mcp_durable_gateway::auth::{Access, Authentication};
use mcp_durable_gateway::{Options, Upstream, demo, telemetry};

use crate::database::Database;
use crate::layers::Layers;
use crate::options::ServeOptions;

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

        let mut options = Options::new(upstream);
        options.upstream_env =
            given.upstream_env.iter().map(|(name, value)| (name.into(), value.clone())).collect();
        options.cache = given.cache.iter().cloned().collect();
        options.isolate = given.isolate;
        options.service = node.service.clone();
        options.tool_modes = tasks.tool.iter().cloned().collect();
        options.repeatable = tasks.repeatable.iter().cloned().collect();
        options.task_tools = tasks.task_tools;
        set(&mut options.start_timeout, given.start_timeout);
        set(&mut options.task_mode, tasks.task_mode);
        set(&mut options.task_after, tasks.task_after);
        set(&mut options.grace, node.grace);
        set(&mut options.max_processes, limits.max_processes.map(usize::from));
        set(&mut options.max_request_bytes, limits.max_request_bytes);
        set(&mut options.max_result_bytes, limits.max_result_bytes);
        set(&mut options.max_json_depth, limits.max_json_depth);
        Ok(Some(options))
    }

    /// Variables that hold a secret under a name of the operator's own, as when the flag was
    /// `--database-url "$TASKS_URL"`.
    pub fn secret_variables(&self, database: &Database) -> BTreeSet<OsString> {
        let targets = [Some(&database.target), self.node.listen_database_url.as_ref()];
        let is_secret = |value: &str| {
            targets.iter().flatten().any(|it| it.is_revealed_by(value))
                || database.keys.iter().any(|key| value.contains(key))
        };
        let variables = std::env::vars_os();
        variables.filter(|(_, value)| is_secret(&value.to_string_lossy())).map(|it| it.0).collect()
    }

    pub fn store(&self, builder: Builder) -> Builder {
        let Self { tasks, node, limits, .. } = self;
        let builder = match &node.listen_database_url {
            _ if node.no_listen => builder.listen(None),
            Some(target) => builder.listen(Some(target.clone())),
            None => builder,
        };
        let builder = match limits.max_handle_bytes {
            Some(bytes) => builder.max_handle_bytes(bytes),
            None => builder,
        };
        builder.observer(telemetry::observer()).configure(|config| {
            *config = Config {
                migrate: Some(!node.no_migrate),
                sweep: Some(!node.no_sweep),
                lease_ms: node.lease,
                drop_after_serve: Some(tasks.drop_after_serve),
                ttl: tasks.ttl,
                poll_interval_ms: tasks.poll_interval,
                connections: limits.connections,
                max_attempts: limits.max_attempts,
                max_questions: limits.max_questions,
                max_running_per_owner: limits.max_running_per_owner,
                max_queued_calls: limits.max_queued_calls,
                max_queued_bytes: limits.max_queued_bytes,
                ..config.clone()
            }
        })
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
            hosts: clients.allow_host.clone(),
            origins: clients.allow_origin.clone(),
            scrapers: clients.allow_metrics.clone(),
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
                let Some(audience) = clients.auth_audience.clone() else {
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
                let no_jwt = clients.auth_audience.is_none() && clients.auth_scope.is_empty();
                ensure!(no_jwt, "--auth-audience and --auth-scope need --auth-issuer");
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
