//! `mcp-durable doctor`.

use std::time::Duration;

use anyhow::{Result, ensure};
use mcp_durable::postgres::Target;
use mcp_durable::{Config, ErrorKind};
use mcp_durable_gateway::Probe;
use mcp_durable_gateway::auth::Authentication;
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use super::database::Database;
use super::layers::Layers;
use super::options::{GlobalOptions, ServeOptions};
use super::{serve, stranded, terminal};

/// What a check found. A warning or failure comes with its cure.
enum Finding {
    Ok(String),
    Skipped(&'static str),
    Warning(String, String),
    Failure(String, String),
}

#[derive(Default)]
struct Report {
    failures: u64,
}

impl Report {
    fn add(&mut self, check: &str, finding: Finding) -> Result<()> {
        self.failures += u64::from(matches!(finding, Finding::Failure(..)));
        let (mark, found, cure) = match finding {
            Finding::Ok(found) => ("ok", found, None),
            Finding::Skipped(why) => ("skip", why.into(), None),
            Finding::Warning(found, cure) => ("warn", found, Some(cure)),
            Finding::Failure(found, cure) => ("FAIL", found, Some(cure)),
        };
        let cure = cure.map(|cure| format!("\n{:18}-> {cure}", "")).unwrap_or_default();
        terminal::print(&format!("{mark:6}{check:12}{found}{cure}"))
    }
}

pub async fn run(given: &GlobalOptions, options: &ServeOptions, layers: &Layers) -> Result<()> {
    let mut report = Report::default();
    let database = Database::open(given, layers).await?;
    let mut has_tasks = false;
    match database.target.session().await {
        Ok(session) => {
            let (connection, durability) = server(&database, &session.client).await?;
            report.add("connection", connection)?;
            report.add("tls", tls(session.encrypted, session.verified, session.local))?;
            report.add("durability", durability)?;
            let (rights, missing) = rights(&session.client, &database.config, options).await?;
            let usable = !matches!(rights, Finding::Failure(..));
            report.add("rights", rights)?;
            if !missing {
                report.add("roles", roles(&session.client, &database.config).await?)?;
            }
            let schema = match (missing, usable) {
                (true, true) => Finding::Ok("not made yet; `serve` will make it".into()),
                (false, false) => Finding::Skipped("the role cannot read it"),
                _ => schema(&database).await,
            };
            has_tasks = !missing && matches!(schema, Finding::Ok(_));
            report.add("schema", schema)?;
            let target = options.listen_target(layers)?.unwrap_or(database.target.clone());
            report.add("listen", listen(&target, &session.client, options).await)?;
        }
        Err(error) => report.add("connection", unreachable(&error))?,
    }
    report.add("access", access(given, options, layers).await?)?;
    let (upstream, probe) = upstream(&database, options, layers).await?;
    report.add("upstream", upstream)?;
    if has_tasks {
        let own = match &probe {
            Some(probe) => stranded::own_services(probe).to_vec(),
            None => options.node.service.as_deref().into_iter().collect(),
        };
        let stranded =
            database.operate(async |store| Ok(stranded::find(store, &own).await?)).await?;
        if stranded.is_empty() {
            report.add("tasks", Finding::Ok("none is stranded".into()))?;
        }
        for (service, tasks) in stranded {
            let (found, cure) = stranded::describe(&service, tasks, probe.as_ref());
            report.add("tasks", Finding::Warning(found, cure))?;
        }
    }
    ensure!(report.failures == 0, "{} failed", terminal::count(report.failures, "check"));
    Ok(())
}

fn unreachable(error: &mcp_durable::Error) -> Finding {
    let found = error.to_string();
    let cure = match error.kind() {
        ErrorKind::Database => "check the user, password and database in the URL, and pg_hba.conf",
        _ if found.contains("TLS") || found.contains("ssl") => {
            "give the server's authority as sslrootcert, and a host that its certificate names"
        }
        _ if found.contains("writes") => "name the primary, or list every host in the URL",
        _ => "check that Postgres is running, and the host and port in the URL",
    };
    Finding::Failure(found, cure.into())
}

async fn server(database: &Database, client: &Client) -> Result<(Finding, Finding)> {
    let sql = "SELECT current_setting('server_version_num')::int / 10000, current_user::text, \
               current_setting('fsync') = 'on', \
               current_setting('synchronous_standby_names') = '' AND EXISTS (TABLE pg_stat_replication)";
    let row = client.query_typed_one(sql, &[]).await?;
    let (major, user, durable): (i32, &str, bool) =
        (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
    let found = format!("{database}, as {user} (Postgres {major})");
    let connection = match major {
        ..14 => Finding::Failure(found, "upgrade to Postgres 14 or later".into()),
        _ => Finding::Ok(found),
    };
    let durability = match durable {
        true if row.try_get(3)? => Finding::Warning(
            "commits do not wait for a standby, so a failover can lose acknowledged writes".into(),
            "name a standby in synchronous_standby_names".into(),
        ),
        true => Finding::Ok("commits wait for the disk".into()),
        false => Finding::Warning(
            "a crash of the database can lose acknowledged writes".into(),
            "turn fsync on".into(),
        ),
    };
    Ok((connection, durability))
}

fn tls(encrypted: bool, verified: bool, local: bool) -> Finding {
    let found = match (encrypted, verified) {
        (true, true) => return Finding::Ok("encrypted, and the server is verified".into()),
        (true, false) => "encrypted, but the server is not verified",
        (false, _) => "not encrypted",
    };
    match local {
        true => Finding::Ok(format!("{found}; the connection stays on this machine")),
        false => Finding::Warning(found.into(), "add sslmode=verify-full to the URL".into()),
    }
}

fn names(config: &Config) -> (&str, &str) {
    (
        config.schema.as_deref().unwrap_or("public"),
        config.table.as_deref().unwrap_or("mcp_durable_tasks"),
    )
}

/// A role with rights on the tables can read every owner's tasks and the signing keys, or write a
/// task that a node will run.
async fn roles(client: &Client, config: &Config) -> Result<Finding> {
    let (schema, table) = names(config);
    let params = [(&schema as _, Type::TEXT), (&table as _, Type::TEXT)];
    let (mut named, mut revokes) = (Vec::new(), Vec::new());
    for row in client.query_typed(include_str!("roles.sql"), &params).await? {
        named.push(format!("{} ({})", row.try_get::<_, &str>(0)?, row.try_get::<_, &str>(1)?));
        revokes.extend(row.try_get::<_, Option<String>>(2)?);
    }
    let found = format!("besides superusers, these have rights: {}", named.join(", "));
    Ok(match revokes.is_empty() {
        true => Finding::Ok(found),
        false => Finding::Warning(
            found,
            format!("if they should not see every owner's tasks: {}", revokes.join(" ")),
        ),
    })
}

/// Also tells whether the table is missing.
async fn rights(
    client: &Client,
    config: &Config,
    options: &ServeOptions,
) -> Result<(Finding, bool)> {
    let (schema, table) = names(config);
    let params = [(&schema as _, Type::TEXT), (&table as _, Type::TEXT)];
    let row = client.query_typed_one(include_str!("rights.sql"), &params).await?;
    let (exists, may_create, grants): (bool, bool, Vec<String>) =
        (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
    let finding = if !exists && (!may_create || options.node.no_migrate) {
        Finding::Failure(
            format!("{schema}.{table} is missing, and this node may not make it"),
            "run the output of `mcp-durable migrate --print` as a role with DDL rights".into(),
        )
    } else if !grants.is_empty() {
        Finding::Failure("the role lacks rights that it needs".into(), grants.join(" "))
    } else {
        Finding::Ok("the role has what it needs".into())
    };
    Ok((finding, !exists))
}

async fn schema(database: &Database) -> Finding {
    match database.operate(async |_| Ok(())).await {
        Ok(()) => Finding::Ok("the version and shape are this release's".into()),
        Err(error) => Finding::Failure(error.to_string(), "check --schema and --table".into()),
    }
}

async fn listen(target: &Target, client: &Client, options: &ServeOptions) -> Finding {
    if options.node.no_listen {
        return Finding::Skipped("--no-listen is set");
    }
    match target.hears(client, Duration::from_secs(2)).await {
        Ok(()) => Finding::Ok("notifications arrive".into()),
        Err(error) => Finding::Warning(
            format!("{error}, so answers and cancels take up to a second to cross nodes"),
            "give --listen-database-url a URL that reaches Postgres without a pooler".into(),
        ),
    }
}

async fn access(given: &GlobalOptions, options: &ServeOptions, layers: &Layers) -> Result<Finding> {
    let Some((address, access)) = options.http(layers)? else {
        return Ok(Finding::Skipped("--stdio has one local owner"));
    };
    let owners = match &access.authentication {
        Authentication::None => "one local owner".into(),
        Authentication::Header { name, .. } => format!("owners from the {name} header"),
        Authentication::Jwt { issuer, .. } => format!("owners from tokens of {issuer}"),
    };
    Ok(match serve::guard(access, address, given, layers).await {
        Ok(_) => Finding::Ok(format!("{address}, with {owners}")),
        Err(error) => Finding::Failure(error.to_string(), "check --listen and --auth-*".into()),
    })
}

/// Also gives the service that these options would serve.
async fn upstream(
    database: &Database,
    options: &ServeOptions,
    layers: &Layers,
) -> Result<(Finding, Option<Probe>)> {
    let Some(mut gateway) = options.gateway(layers)? else {
        return Ok((Finding::Skipped("add `-- COMMAND` or `--upstream URL` to check one"), None));
    };
    gateway.hidden_env = options.secret_variables(database, layers)?;
    let probe = mcp_durable_gateway::probe(&gateway).await;
    let finding = match &probe {
        Ok(it) => {
            let tools = terminal::count(it.tools.len() as u64, "tool");
            let Probe { name, version, revision, service, .. } = it;
            Finding::Ok(format!("{name} {version}, MCP {revision}, {tools}, service {service}"))
        }
        Err(error) => Finding::Failure(
            error.to_string(),
            "check that the command or URL serves MCP by itself, within --start-timeout".into(),
        ),
    };
    Ok((finding, probe.ok()))
}
