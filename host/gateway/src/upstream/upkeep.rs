//! Keeping the catalog and the upstream's subscriptions up to date.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tokio::time::{sleep, timeout};

use super::call::{Call, Cause, Event, Mailbox, Request};
use super::changes::{Change, LISTS, Source};
use super::identity::Identity;
use super::link::Link;
use super::older;
use crate::wire::{Json, Object};

const MAX_PAGES: usize = 1000;
const LOAD_TIMEOUT: Duration = Duration::from_secs(10);
const SUBSCRIBE_TIMEOUT: Duration = Duration::from_secs(2);
/// The least time between two loads in the background, or two tries at listening.
const PAUSE: Duration = Duration::from_secs(1);

/// Loads the tool list, unless a load that began after this call has done so.
pub async fn load_catalog(link: &Link, identity: &Identity) -> Result<(), Cause> {
    let (catalog, wanted) = (&link.peer.context.catalog, Instant::now());
    let loading = async {
        let _turn = catalog.loading.lock().await;
        if !catalog.is_newer_than(wanted) {
            let asked = Instant::now();
            let pages =
                if identity.capabilities.has("tools") { list(link).await? } else { Vec::new() };
            catalog.replace(&pages, asked);
        }
        Ok(())
    };
    let loaded = timeout(LOAD_TIMEOUT, loading).await.unwrap_or(Err(Cause::Hung(LOAD_TIMEOUT)));
    loaded.inspect_err(|cause| tracing::warn!("cannot list the upstream's tools: {cause}"))
}

async fn list(link: &Link) -> Result<Vec<Object>, Cause> {
    let (mut pages, mut params, mut seen) = (Vec::new(), Object::new(), HashSet::new());
    loop {
        let mut page = link.request("tools/list", params).await?;
        if link.peer.is_older() {
            older::end_list(&mut page);
        }
        let cursor = page.remove("nextCursor");
        pages.push(page);
        let Some(cursor) = cursor else { return Ok(pages) };
        if !seen.insert(cursor.text().to_owned()) || pages.len() == MAX_PAGES {
            tracing::warn!("the upstream's tool list does not end; using {} pages", pages.len());
            return Ok(pages);
        }
        params = Object::new().with("cursor", cursor);
    }
}

/// Loads the list again whenever it has changed, expired or lacked a tool.
pub async fn keep_catalog(link: &Link, identity: &Identity) -> ! {
    loop {
        link.peer.context.catalog.expired.notified().await;
        _ = load_catalog(link, identity).await;
        sleep(PAUSE).await;
    }
}

/// Keeps a connection's subscriptions in line with what clients want.
pub async fn keep_subscribed(link: &Link, identity: &Identity, mut source: Source) -> ! {
    let (mut known, mut stream) = (BTreeSet::new(), None);
    loop {
        let uris = source.wanted();
        if identity.is_older() {
            let added = uris.difference(&known).map(|uri| ("resources/subscribe", uri));
            let removed = known.difference(&uris).map(|uri| ("resources/unsubscribe", uri));
            for (method, uri) in added.chain(removed).collect::<Vec<_>>() {
                let params = Object::new().with("uri", uri.as_str());
                if let Ok(Err(cause)) =
                    timeout(SUBSCRIBE_TIMEOUT, link.request(method, params)).await
                {
                    tracing::info!("the upstream refused {method}: {cause}");
                }
            }
            known = uris;
        } else {
            // The new stream opens before the old one closes, so nothing falls between them.
            drop(std::mem::replace(&mut stream, listen(link, identity, &uris).await));
        }
        source.mark_applied();
        tokio::select! {
            () = source.changed() => {}
            () = ended(stream.as_mut()) => {
                link.peer.context.catalog.expire();
                link.peer.context.changes.tell_all(Change::Unknown);
            }
        }
    }
}

async fn listen(link: &Link, identity: &Identity, uris: &BTreeSet<String>) -> Option<Call> {
    let lists = LISTS.iter().filter(|list| identity.offers(list.capability, "listChanged"));
    let mut filter =
        lists.fold(Object::new(), |it, list| it.with(list.flag, Json::literal("true")));
    if !uris.is_empty() {
        filter.set("resourceSubscriptions", Json::encode(uris));
    }
    if filter.is_empty() {
        return None;
    }
    let request = Request::own("subscriptions/listen", Object::new().with("notifications", filter));
    let mailbox = Arc::<Mailbox>::default();
    let mut call = Call::new(mailbox.clone(), link.send(&request, &mailbox).boxed());
    match timeout(SUBSCRIBE_TIMEOUT, call.next()).await {
        // An upstream that refuses has nothing to tell.
        Ok(Event::Reply(Err(_))) => None,
        _ => Some(call),
    }
}

/// Reads a stream to its end, and pauses. The inbox publishes its changes on the way.
async fn ended(stream: Option<&mut Call>) {
    let Some(call) = stream else { return std::future::pending().await };
    // A call that has ended goes on saying that it is lost.
    while !matches!(call.next().await, Event::Lost(_)) {}
    sleep(PAUSE).await;
}
