//! `subscriptions/listen`: task states from the store, and changes from the upstream.
//!
//! Nothing queues for a slow subscriber. While it does not read, nothing is fetched for it, and
//! then it gets the latest state.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use serde::Deserialize;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::tasks;
use super::watched::Watched;
use crate::relay;
use crate::request::{Outlet, Request};
use crate::upstream::changes::{Change, LISTS, RESOURCE_UPDATED};
use crate::upstream::{self, Call, Event, Identity, Supervisor};
use crate::wire::{Json, Object, Outcome, RpcError, message, protocol};
use mcp_durable::Store;

/// The most tasks, and the most resources, for one subscriber.
pub const MAX_SUBJECTS: usize = 10_000;
/// How long the upstream may take to acknowledge a subscription to an extension.
const ACKNOWLEDGE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Subjects {
    task_ids: Option<BTreeSet<String>>,
    resource_subscriptions: Option<BTreeSet<String>>,
}

pub struct Subscriptions {
    pub store: Store,
    pub upstream: Arc<Supervisor>,
    pub draining: CancellationToken,
}

impl Subscriptions {
    pub async fn listen(&self, request: &Request, outlet: &Outlet) -> Outcome {
        let filter = request.call.params.get("notifications");
        let malformed = || {
            RpcError::invalid_params(
                "params.notifications must be an object, with lists of strings",
            )
        };
        let Subjects { task_ids, resource_subscriptions: uris } =
            filter.and_then(Json::decode).ok_or_else(malformed)?;
        let filter = filter.and_then(Json::object).ok_or_else(malformed)?;
        if task_ids.is_some() && !request.has_tasks {
            return Err(mcp_durable::mcp::tasks_required().into());
        } else if [&task_ids, &uris].into_iter().flatten().any(|list| list.len() > MAX_SUBJECTS) {
            return Err(RpcError::invalid_params(format!(
                "a subscription names at most {MAX_SUBJECTS} tasks or resources"
            )));
        }
        let named = uris.iter().flatten().map(String::as_str);
        let _usage = outlet.subscribe(task_ids.as_ref().map_or(0, BTreeSet::len), named)?;

        let (identity, changes) = (self.upstream.identity(), self.upstream.changes());
        let caller = request.caller();
        let mut feed = changes.feed(&caller);
        let (mut granted, mut lists, mut resources) = (Object::new(), Vec::new(), HashMap::new());
        for list in LISTS
            .iter()
            .filter(|it| filter.is_true(it.flag) && may_change(&identity, it.capability))
        {
            granted.set(list.flag, Json::literal("true"));
            lists.push(list.notification);
        }
        if let Some(uris) = uris.filter(|_| identity.offers("resources", "subscribe")) {
            granted.set("resourceSubscriptions", Json::encode(&uris));
            resources.extend(
                uris.into_iter().map(|uri| (uri.clone(), changes.subscribe(&caller, &uri))),
            );
        }
        if !granted.is_empty() {
            changes.settle(&caller).await;
        }
        let mut extensions = self.listen_for_extensions(request, filter, &mut granted).await;
        let mut watched = Watched::default();
        if let Some(ids) = task_ids {
            let owned = watched.add(&self.store, &request.owner, ids).await?;
            granted.set("taskIds", Json::encode(&owned));
        }

        let tagged = |mut params: Object| {
            let meta = params.object("_meta").unwrap_or_default();
            params.set("_meta", meta.with(protocol::SUBSCRIPTION_ID, request.id.clone()));
            params
        };
        let acknowledged = tagged(Object::new().with("notifications", granted));
        outlet.notify("notifications/subscriptions/acknowledged", &acknowledged).await;
        loop {
            tokio::select! {
                Some(changed) = watched.changed() => {
                    if let Some(task) = watched.read(changed, outlet).await {
                        let params = tagged(tasks::detailed(Object::new(), task));
                        // Only the message, and not its source too, waits for the client.
                        let message = message::notification("notifications/tasks", &params);
                        drop(params);
                        outlet.send(message).await;
                    }
                    outlet.release();
                }
                change = feed.next() => for (method, params) in notices(change, &lists, &resources) {
                    outlet.notify(method, &tagged(params)).await;
                },
                Some(event) = OptionFuture::from(extensions.as_mut().map(Call::next)) => match event {
                    // The client must listen again, since it would hear no more of the extension.
                    Event::Reply(_) => return Ok(tagged(protocol::complete())),
                    event => relay::forward(request, event, outlet).await?,
                },
                () = self.draining.cancelled() => return Ok(tagged(protocol::complete())),
            }
        }
    }

    /// Subscribes at the upstream, for this caller alone, to what the gateway does not know.
    async fn listen_for_extensions(
        &self,
        request: &Request,
        mut filter: Object,
        granted: &mut Object,
    ) -> Option<Call> {
        for known in LISTS.iter().map(|it| it.flag).chain(["resourceSubscriptions", "taskIds"]) {
            filter.remove(known);
        }
        if filter.is_empty() || self.upstream.identity().is_older() {
            return None;
        }
        let params = Object::new().with("notifications", filter);
        let mut call = self.upstream.call(upstream::Request { params, ..request.call.clone() });
        let Ok(Event::Notification(_, params)) = timeout(ACKNOWLEDGE_TIMEOUT, call.next()).await
        else {
            return None;
        };
        granted.append(params.object("notifications").filter(|it| !it.is_empty())?);
        Some(call)
    }
}

/// The notifications that a change means for a subscriber to these lists and resources.
pub fn notices<T>(
    change: Change,
    lists: &[&'static str],
    resources: &HashMap<String, T>,
) -> Vec<(&'static str, Object)> {
    match change {
        Change::Notice(method, params) => {
            // An update may name a part of the resource that was subscribed to.
            let uri =
                params.string("uri").filter(|_| method == RESOURCE_UPDATED).unwrap_or_default();
            let parents =
                uri.match_indices(['/', '#']).flat_map(|(at, _)| [&uri[..at], &uri[..=at]]);
            let wanted =
                parents.chain([&*uri]).any(|it| !it.is_empty() && resources.contains_key(it));
            if wanted || lists.contains(&method) { vec![(method, params)] } else { Vec::new() }
        }
        Change::Other(..) => Vec::new(),
        Change::Unknown => {
            let updated =
                |uri: &String| (RESOURCE_UPDATED, Object::new().with("uri", uri.as_str()));
            lists
                .iter()
                .map(|list| (*list, Object::new()))
                .chain(resources.keys().map(updated))
                .collect()
        }
    }
}

/// Whether the upstream may announce changes to a list. An older one needs no subscription to do so,
/// and servers on the Python SDK 1.x do although they declare that they will not.
pub fn may_change(identity: &Identity, capability: &str) -> bool {
    identity.offers(capability, "listChanged")
        || identity.is_older() && identity.capabilities.has(capability)
}
