//! Giving an older upstream the roots that it asks for outside any call.
//!
//! Such a server asks as it starts and whenever it hears of a change, and then limits every call by
//! the answer. So no call may reach it between its question and the answer.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, sleep_until, timeout};

use super::call::{Asked, Closed, Event, Mailbox, Question};
use super::link::Link;
use super::peer::Peer;
use crate::wire::{Object, RpcError};

pub const CHANGED: &str = "notifications/roots/list_changed";

const PING_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a question may lag behind the reply to a later ping.
const QUESTION_LAG: Duration = Duration::from_millis(50);
/// Servers apply new roots in the background and acknowledge nothing, so calls allow them this long.
const APPLYING: Duration = Duration::from_millis(200);
/// How long a call waits for a client that has been asked for its roots outside the call.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

/// Whether the upstream may ask for one client's roots outside any call.
pub fn may_be_wanted(link: &Link) -> bool {
    link.peer.is_older() && link.peer.profile.has_own_roots
}

/// Tells the upstream that the client's roots have changed.
pub async fn announce_change(link: &Link, params: &Object) {
    let peer = &link.peer;
    if !peer.profile.passes_roots(&peer.context) {
        return tracing::debug!("skipped {CHANGED}: the upstream was not given these roots");
    }
    link.notify(CHANGED, params).await;
    peer.asking().expects_roots = true;
}

/// The upstream's latest question for roots, once any that is on its way has arrived.
pub async fn latest(link: &Link) -> Option<Arc<Asked>> {
    let peer = &link.peer;
    let _turn = peer.checking_roots.lock().await;
    if peer.asking().expects_roots {
        // By the time that it answers this, it has read what would make it ask.
        _ = timeout(PING_TIMEOUT, link.send_own("ping", Object::new())).await;
        sleep(QUESTION_LAG).await;
        peer.asking().expects_roots = false;
    }
    peer.asking().roots.clone()
}

/// Holds a call back until the upstream has the roots that it asked for. If the client can only be
/// asked in a call, this one asks it.
pub async fn settle(link: &Link, mailbox: &Mailbox) {
    let peer = &link.peer;
    let mut may_prompt = true;
    while let Some(asked) = latest(link).await {
        match asked.closed.get() {
            Some(Closed::Answered(at)) if at.elapsed() < APPLYING => {
                return sleep_until(*at + APPLYING).await;
            }
            Some(Closed::Answered(_)) => return,
            // The question closed before a client could answer, so prompt the upstream to ask again.
            Some(Closed::Withdrawn) if std::mem::take(&mut may_prompt) => {
                announce_change(link, &Object::new()).await;
            }
            Some(Closed::Withdrawn) => {
                return tracing::warn!("a call goes on without the client's roots");
            }
            None if peer.profile.reaches_client_directly() => {
                if timeout(ANSWER_TIMEOUT, asked.closed.wait()).await.is_err() {
                    tracing::warn!(
                        "the client has not listed its roots, so calls go on without them"
                    );
                    peer.asking().roots.take_if(|latest| Arc::ptr_eq(latest, &asked));
                }
            }
            None => {
                // If this call is dropped, the question stays open for the next one.
                let peer = peer.clone();
                let give_back =
                    move |error: Option<RpcError>| _ = error.map(|it| put_off(&peer, it));
                mailbox.push(Event::Question(Question::new(asked.clone(), give_back)));
                asked.closed.wait().await;
            }
        }
    }
}

/// Refuses a question that waits for a call, in such a way that the next call has it asked again.
pub fn put_off(peer: &Peer, error: RpcError) {
    let mut asking = peer.asking();
    let Some(asked) = asking.roots.take_if(|asked| !asked.closed.initialized()) else { return };
    let stand_in = Asked::new(asked.request.clone(), drop);
    stand_in.withdraw();
    asking.roots = Some(stand_in);
    drop(asking);
    asked.answer(Err(error));
}

/// Gives the upstream the roots that a client of the current revision has just listed.
pub async fn update(link: &Link, roots: &Object, have_changed: bool) {
    let open = link.peer.asking().roots.clone().filter(|asked| !asked.closed.initialized());
    match open {
        Some(asked) => asked.answer(Ok(roots.clone())),
        None if have_changed => announce_change(link, &Object::new()).await,
        None => {}
    }
}
