//! What the gateway must know about the upstream's tools.

use std::collections::HashMap;
use std::sync::{Arc, RwLock};
use std::time::Duration;

use tokio::sync::Notify;

use super::handshake::Connection;
use crate::wire::headers::Mirrored;
use crate::wire::{Json, Object};

const MAX_PAGES: usize = 1000;
const LOAD_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Tool {
    pub read_only: bool,
    pub idempotent: bool,
    pub mirrored: Vec<Mirrored>,
    /// Whether it only runs as a task of 2025-11-25.
    pub needs_older_task: bool,
    /// Whether its output schema allows more than objects.
    pub has_non_object_output: bool,
}

type Tools = HashMap<String, Arc<Tool>>;

/// Lookups never wait. A tool that is not known yet counts as unsafe to repeat.
#[derive(Default)]
pub struct Catalog {
    tools: RwLock<Tools>,
    expired: Notify,
}

impl Catalog {
    pub fn find(&self, name: &str) -> Option<Arc<Tool>> {
        let tool = self.tools.read().expect("no writer panics").get(name).cloned();
        if tool.is_none() {
            self.expire();
        }
        tool
    }

    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> =
            self.tools.read().expect("no writer panics").keys().cloned().collect();
        names.sort();
        names
    }

    pub fn expire(&self) {
        self.expired.notify_one();
    }

    /// Takes in a page on its way to a client, so that what a client has seen is known.
    pub fn learn(&self, page: &Object) {
        let tools = tools_on(page);
        self.tools.write().expect("no writer panics").extend(tools);
    }

    pub(super) async fn load(&self, connection: &Connection) {
        if !connection.identity.capabilities.has("tools") {
            return;
        }
        match tokio::time::timeout(LOAD_TIMEOUT, list(connection)).await {
            Ok(Ok(tools)) => *self.tools.write().expect("no writer panics") = tools,
            Ok(Err(cause)) => tracing::warn!("cannot list the upstream's tools: {cause}"),
            Err(_) => tracing::warn!("the upstream did not list its tools within {LOAD_TIMEOUT:?}"),
        }
    }

    /// Reloads after a change or a miss, at most once a second.
    pub(super) async fn keep_up(&self, connection: &Connection) -> ! {
        loop {
            self.expired.notified().await;
            self.load(connection).await;
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

async fn list(connection: &Connection) -> Result<Tools, String> {
    let (mut tools, mut params) = (Tools::new(), Object::new());
    for _ in 0..MAX_PAGES {
        let mut page = connection.link.request("tools/list", params).await?;
        tools.extend(tools_on(&page));
        let Some(cursor) = page.remove("nextCursor") else { break };
        params = Object::new().with("cursor", cursor);
    }
    Ok(tools)
}

fn tools_on(page: &Object) -> Tools {
    let listed = page.get("tools").and_then(Json::items).unwrap_or_default();
    let read = |tool: Json| {
        let tool = tool.object()?;
        let hints = tool.object("annotations").unwrap_or_default();
        let (read_only, idempotent) =
            (hints.is_true("readOnlyHint"), hints.is_true("idempotentHint"));
        let mirrored = tool.get("inputSchema").map(Mirrored::find).unwrap_or_default();
        let execution = tool.object("execution").unwrap_or_default();
        let needs_older_task = execution.string("taskSupport").as_deref() == Some("required");
        let has_non_object_output =
            tool.get("outputSchema").is_some_and(|it| !crate::wire::protocol::describes_object(it));
        Some((
            tool.string("name")?.into(),
            Arc::new(Tool {
                read_only,
                idempotent,
                mirrored,
                needs_older_task,
                has_non_object_output,
            }),
        ))
    };
    listed.into_iter().filter_map(read).collect()
}
