//! Finds unfinished tasks that no live node would run.
//!
//! A service's default name changes with its command, so the usual cause is a new version of the
//! upstream. Only the operator knows whether the new set-up may run the old one's tasks.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use mcp_durable::Store;
use mcp_durable_gateway::telemetry::stranded_tasks;

use crate::terminal;

/// A deploy's old nodes are still alive when a new one starts, so one look is not enough.
const CHECK_EVERY: Duration = Duration::from_secs(60);

/// How many there are in each service but `own`, whose node is starting or being checked.
pub async fn find(store: &Store, own: Option<&str>) -> mcp_durable::Result<BTreeMap<String, u64>> {
    let mut services = BTreeMap::new();
    for row in store.operator().backlog().await? {
        let tasks = stranded_tasks(&row);
        if tasks > 0 && Some(&*row.service) != own {
            *services.entry(row.service).or_default() += tasks;
        }
    }
    Ok(services)
}

/// What is wrong, and the cure.
pub fn describe(service: &str, tasks: u64, own: Option<&str>) -> (String, String) {
    let found =
        format!("no live node runs {} of the service {service}", terminal::count(tasks, "task"));
    let (from, to) = (quoted(service), own.map_or("SERVICE".into(), quoted));
    let cure = format!(
        "start that service again or, if this set-up replaces it, run \
         `mcp-durable tasks move --from {from} --to {to}`"
    );
    (found, cure)
}

/// An upstream chooses part of its service's name, and the cure is pasted into a shell.
fn quoted(name: &str) -> String {
    match name.chars().all(|c| c.is_ascii_alphanumeric() || "-_./@".contains(c)) {
        true => name.to_owned(),
        false => format!("'{}'", name.replace('\'', r"'\''")),
    }
}

/// Warns once each time that a service becomes stranded.
pub async fn watch(store: &Store, own: &str) -> Infallible {
    let mut known = BTreeMap::new();
    loop {
        // A failure of the database is reported by the store.
        if let Ok(services) = find(store, Some(own)).await {
            for (service, tasks) in services.iter().filter(|(name, _)| !known.contains_key(*name)) {
                let (found, cure) = describe(service, *tasks, Some(own));
                tracing::warn!("{}", terminal::one_line(&format!("{found}: {cure}")));
            }
            known = services;
        }
        tokio::time::sleep(CHECK_EVERY).await;
    }
}
