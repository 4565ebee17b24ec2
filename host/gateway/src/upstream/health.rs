//! Noticing an upstream that has hung, or that is no longer the one that introduced itself.
//!
//! A tool that blocks its server looks just like a hang. The two are told apart by order: only a
//! request that was sent before a probe can be what keeps the probe waiting.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::call::{Cause, Ending, Failure, Rejection};
use super::handshake::lists_current;
use super::link::{Link, Pending};
use crate::wire::{Object, RpcError};

/// The clock of the probe ticks this many times in a start timeout, so by default every 5 s.
/// Silence is counted in ticks, so that a pause of the gateway itself counts as one at most.
const TICKS_PER_START_TIMEOUT: u32 = 12;
const MIN_TICK: Duration = Duration::from_secs(1);
/// The silence after which an upstream with nothing to do has hung.
const HUNG_TICKS: u32 = 6;
/// The silence after which new requests stop queueing behind a tool that may be blocking.
const BLOCKED_TICKS: u32 = 24;
/// How many probes in a row may fail, as they do when a proxy answers for a dead server.
const MAX_FAILURES: u32 = 3;
const CHECK_TIMEOUT: Duration = Duration::from_secs(5);

fn send_probe(link: &Link) -> Pending {
    link.send_own(if link.peer.is_older() { "ping" } else { "server/discover" }, Object::new())
}

/// Whether a rejection could be about the session or the revision, rather than the request.
pub fn is_suspicious(rejection: &Rejection) -> bool {
    matches!(rejection.status.as_u16(), 400 | 404 | 405 | 406 | 410 | 415)
}

/// Why a connection is of no more use, if the ending of a probe shows that.
fn verdict(link: &Link, ending: &Ending) -> Option<Cause> {
    let endpoint = link.endpoint.as_ref()?;
    let lacks_method = |error: &RpcError| error.code() == RpcError::METHOD_NOT_FOUND;
    let has_changed = match (ending, link.peer.is_older()) {
        (Err(Failure::Unsent(cause)), _) => return Some(cause.clone()),
        // An older server need not know `ping`.
        (Err(Failure::Rejected(it)), true)
            if it.is_reply && it.error.as_ref().is_some_and(lacks_method) =>
        {
            false
        }
        (Err(Failure::Rejected(rejection)), _) => is_suspicious(rejection),
        (Ok(Err(error)), older) => {
            error.code() == RpcError::UNSUPPORTED_VERSION || !older && lacks_method(error)
        }
        (Ok(Ok(result)), false) => !lists_current(result),
        _ => false,
    };
    let cause =
        if endpoint.session.get().is_some() { Cause::SessionLost } else { Cause::RevisionChanged };
    has_changed.then_some(cause)
}

/// Probes at once, after a rejected request. It gives the cause if the connection is of no more use.
pub async fn check(link: &Link) -> Option<Cause> {
    let ending = timeout(CHECK_TIMEOUT, send_probe(link)).await.ok()?;
    verdict(link, &ending).filter(|cause| !matches!(cause, Cause::Unreachable(_)))
}

/// Probes an upstream whenever it has been quiet, until it must be replaced. It then ends the
/// connection. `may_block` says whether a request older than an id may be blocking the upstream.
pub async fn watch(link: &Link, may_block: impl Fn(u64) -> bool) {
    let peer = &link.peer;
    let tick = MIN_TICK.max(peer.context.options.start_timeout / TICKS_PER_START_TIMEOUT);
    let heard = || peer.heard.load(Ordering::Relaxed);
    // A server that ignores probes cannot be judged by them, so the first has no time limit.
    _ = send_probe(link).await;
    let mut failures = 0;
    let cause = 'watching: loop {
        let before = heard();
        sleep(tick).await;
        if heard() != before {
            continue;
        }
        let (mut probe, mut silent, mut last) = (send_probe(link), 0, heard());
        let ending = loop {
            if let Ok(ending) = timeout(tick, &mut probe).await {
                break ending;
            }
            silent = if std::mem::replace(&mut last, heard()) == last { silent + 1 } else { 0 };
            let hung = Cause::Hung(tick * silent);
            if silent >= HUNG_TICKS && !may_block(probe.id) {
                peer.end(hung.clone());
                // An HTTP server may be blocked by another node's call, so its requests go on.
                if !peer.context.is_http() {
                    peer.unwanted.cancel();
                }
                return;
            } else if silent == HUNG_TICKS {
                tracing::warn!("{hung}; a tool may be blocking it");
            } else if silent >= BLOCKED_TICKS && peer.has_request_after(probe.id) {
                break 'watching hung;
            }
        };
        peer.requests().abandoned.take_if(|abandoned| *abandoned < probe.id);
        match (verdict(link, &ending), ending) {
            (Some(cause), _) => break cause,
            (None, Err(Failure::Lost(cause))) if failures + 1 == MAX_FAILURES => break cause,
            (None, Err(Failure::Lost(_))) => failures += 1,
            _ => failures = 0,
        }
    };
    peer.end(cause);
}
