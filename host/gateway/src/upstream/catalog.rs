//! What the gateway must know about the upstream's tools.

use std::collections::HashMap;
use std::sync::{Arc, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use crate::wire::headers::Mirrored;
use crate::wire::{Json, Object, protocol};

/// How long a list is trusted if it has no `ttlMs`, or a longer one.
const MAX_AGE: Duration = Duration::from_secs(300);
/// The most tools to remember that only some clients are shown.
const MAX_UNLISTED: usize = 10_000;

/// Whether a tool runs as a task of 2025-11-25.
#[derive(Clone, Copy, PartialEq)]
pub enum TaskSupport {
    Forbidden,
    Optional,
    Required,
}

pub struct Tool {
    pub read_only: bool,
    pub idempotent: bool,
    pub mirrored: Vec<Mirrored>,
    pub task_support: TaskSupport,
    /// Whether its `outputSchema` allows something other than an object.
    pub has_non_object_output: bool,
}

impl Tool {
    fn read(tool: &Json) -> Option<(String, Arc<Self>)> {
        let tool = tool.object()?;
        let hints = tool.object("annotations").unwrap_or_default();
        let execution = tool.object("execution").unwrap_or_default();
        let output = tool.get("outputSchema");
        let read = Self {
            read_only: hints.is_true("readOnlyHint"),
            idempotent: hints.is_true("idempotentHint"),
            mirrored: tool.get("inputSchema").map(Mirrored::find).unwrap_or_default(),
            task_support: match execution.string("taskSupport").as_deref() {
                Some("required") => TaskSupport::Required,
                Some("optional") => TaskSupport::Optional,
                _ => TaskSupport::Forbidden,
            },
            has_non_object_output: output.is_some_and(|it| !protocol::describes_object(it)),
        };
        Some((tool.string("name")?.into(), Arc::new(read)))
    }
}

type Tools = HashMap<String, Arc<Tool>>;

#[derive(Default)]
struct Known {
    /// The list that the gateway itself was given.
    listed: Tools,
    /// Tools that were only on a page for a client, such as those that depend on its capabilities.
    unlisted: Tools,
    /// When the gateway asked for `listed`, and how long that may be trusted.
    loaded: Option<(Instant, Duration)>,
}

/// Lookups never wait. One that misses, or finds an expired list, has the list loaded again.
#[derive(Default)]
pub struct Catalog {
    known: RwLock<Known>,
    pub(super) expired: Notify,
    /// Held while the list loads, so that those who want it at once share one load.
    pub(super) loading: tokio::sync::Mutex<()>,
}

impl Catalog {
    fn read(&self) -> RwLockReadGuard<'_, Known> {
        self.known.read().expect("no writer panics")
    }

    fn write(&self) -> RwLockWriteGuard<'_, Known> {
        self.known.write().expect("no writer panics")
    }

    pub fn find(&self, name: &str) -> Option<Arc<Tool>> {
        let known = self.read();
        let tool = known.listed.get(name).or_else(|| known.unlisted.get(name)).cloned();
        if tool.is_none() || known.loaded.is_none_or(|(at, ttl)| at.elapsed() >= ttl) {
            self.expire();
        }
        tool
    }

    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.read().listed.keys().cloned().collect();
        names.sort();
        names
    }

    pub(super) fn expire(&self) {
        self.expired.notify_one();
    }

    /// Whether the list was asked for at or after this time.
    pub(super) fn is_newer_than(&self, time: Instant) -> bool {
        self.read().loaded.is_some_and(|(at, _)| at >= time)
    }

    /// Takes in a page on its way to a client, so that what a client has seen is known.
    pub(super) fn learn(&self, page: &Object) {
        let tools: Vec<_> = tools_on(page).collect();
        let mut known = self.write();
        if known.unlisted.len() > MAX_UNLISTED {
            known.unlisted.clear();
        }
        for (name, tool) in tools {
            match known.listed.get_mut(&name) {
                Some(listed) => *listed = tool,
                None => _ = known.unlisted.insert(name, tool),
            }
        }
    }

    /// Takes in the whole list, which was asked for at this time.
    pub(super) fn replace(&self, pages: &[Object], asked: Instant) {
        let listed: Tools = pages.iter().flat_map(tools_on).collect();
        let ttls = pages.iter().filter_map(|page| page.get("ttlMs")?.decode::<f64>());
        let ttl = ttls.fold(MAX_AGE, |least, ms| least.min(Duration::from_millis(ms as u64)));
        let mut known = self.write();
        known.unlisted.retain(|name, _| !listed.contains_key(name));
        (known.listed, known.loaded) = (listed, Some((asked, ttl)));
    }
}

fn tools_on(page: &Object) -> impl Iterator<Item = (String, Arc<Tool>)> + use<> {
    let listed = page.get("tools").and_then(Json::items).unwrap_or_default();
    listed.into_iter().filter_map(|tool| Tool::read(&tool))
}
