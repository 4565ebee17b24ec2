//! Finds unfinished tasks that no live node would run.
//!
//! A service's default name changes with its command, so the usual cause is a new version of the
//! upstream. Only the operator knows whether the new set-up may run the old one's tasks.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use mcp_durable::Store;
use mcp_durable_gateway::Probe;
use mcp_durable_gateway::telemetry::stranded_tasks;

use crate::terminal;

/// A deploy's old nodes are still alive when a new one starts, so one look is not enough.
const CHECK_EVERY: Duration = Duration::from_secs(60);

/// How many there are in each service but those in `own`, whose node is starting or being checked.
pub async fn find(store: &Store, own: &[&str]) -> mcp_durable::Result<BTreeMap<String, u64>> {
    let mut services = BTreeMap::new();
    for row in store.operator().backlog().await? {
        let tasks = stranded_tasks(&row);
        if tasks > 0 && !own.contains(&&*row.service) {
            *services.entry(row.service).or_default() += tasks;
        }
    }
    Ok(services)
}

/// The services whose tasks a node of this upstream runs.
pub fn own_services(upstream: &Probe) -> [&str; 2] {
    [&upstream.service, &upstream.former_service]
}

/// What is wrong, and the cure. A move is spelled out only between two set-ups of one server.
pub fn describe(service: &str, tasks: u64, upstream: Option<&Probe>) -> (String, String) {
    let found =
        format!("no live node runs {} of the service {service}", terminal::count(tasks, "task"));
    let cure = match upstream.and_then(|it| Some((it.is_server_of(service)?, &it.service))) {
        Some((true, own)) => format!(
            "start that service again or, if this set-up replaces it, run \
             `mcp-durable tasks move --from {} --to {}`",
            quoted(service),
            quoted(own)
        ),
        Some((false, _)) => "that service is another server's, so start that server again".into(),
        None => "start that service again, or move its tasks to the one that replaces it".into(),
    };
    (found, cure)
}

/// An upstream chooses part of its service's name, and the cure is pasted into a shell.
fn quoted(name: &str) -> String {
    match name.chars().all(|c| c.is_ascii_alphanumeric() || "-_./@".contains(c)) {
        true => name.to_owned(),
        false => format!("'{}'", name.replace('\'', r"'\''")),
    }
}

/// Warns once each time that a service becomes stranded, unless it is another server's. Desktop
/// entries share one database, and there a stopped server is no fault.
pub async fn watch(store: &Store, upstream: &Probe) -> Infallible {
    let mut known = BTreeMap::new();
    loop {
        // A failure of the database is reported by the store.
        if let Ok(mut services) = find(store, &own_services(upstream)).await {
            services.retain(|service, _| upstream.is_server_of(service) != Some(false));
            for (service, tasks) in services.iter().filter(|(name, _)| !known.contains_key(*name)) {
                let (found, cure) = describe(service, *tasks, Some(upstream));
                tracing::warn!("{}", terminal::one_line(&format!("{found}: {cure}")));
            }
            known = services;
        }
        tokio::time::sleep(CHECK_EVERY).await;
    }
}
