//! Finding who should answer a request of the upstream.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use super::outstanding::Kind;
use super::state::Peer;
use crate::upstream::call::{Asked, Event, Mailbox, Question};
use crate::upstream::sole_client::SoleClient;
use crate::wire::{Json, Object, Outcome, message, protocol};
use mcp_durable::mcp;

/// `origin` is the request whose own response stream carried this one.
pub fn receive(peer: &Peer, id: Json, method: &str, mut params: Object, origin: Option<u64>) {
    if method == "ping" {
        return peer.outbox.write(message::response(Some(&id), Ok(&Object::new())));
    }
    let task = params.object("_meta").and_then(|meta| meta.object(protocol::RELATED_TASK));
    // These differ from run to run, which would hide that a question is the same.
    params.remove_meta("progressToken");
    params.remove_meta(protocol::RELATED_TASK);
    let is_roots = method == "roots/list";
    let asked =
        register(peer, id, is_roots, Object::new().with("method", method).with("params", params));

    let requests = peer.requests();
    let named = task.and_then(|task| requests.mailbox_of_task(&task.string("taskId")?));
    let named = named.or_else(|| requests.mailbox(origin?));
    let is_named = named.is_some();
    let calls = named.map_or_else(|| requests.candidates(Kind::Call), |call| vec![call]);
    let has_calls = requests.ids(Kind::Call).next().is_some();
    drop(requests);

    if let Some(client) = peer.profile.sole_client.as_ref().filter(|it| it.questions.is_some()) {
        // A question that is certainly one call's goes with that call, so that its task shows it.
        let is_answerable =
            || mcp::check_question(asked.request.text(), client.capabilities.text()).is_ok();
        let is_standard =
            is_roots || matches!(method, "elicitation/create" | "sampling/createMessage");
        if is_roots || !is_standard || calls.is_empty() || calls.len() > 1 && is_answerable() {
            let calls = calls.iter().filter(|_| is_standard && !is_roots).map(Arc::downgrade);
            return ask_directly(peer, client, asked, is_roots, calls.collect());
        }
    }
    // A client of the current revision lists its roots before each call, so the last list is fresh.
    let listed =
        peer.profile.sole_client.as_ref().filter(|_| is_roots).and_then(|it| it.roots().clone());
    if let Some(listed) = listed {
        peer.asking().roots = Some(asked.clone());
        return asked.answer(Ok(listed));
    }
    if !is_named && has_calls && peer.is_older() {
        note_unnamed_question(peer);
    }
    if !calls.is_empty() {
        offer(asked, calls.iter().map(Arc::downgrade).collect());
    } else if is_roots && peer.profile.passes_roots(&peer.context) {
        // The client can only be asked in a call, so its next one carries the question.
        let earlier = peer.asking().roots.replace(asked);
        earlier.inspect(|earlier| earlier.refuse("the upstream has asked again"));
    } else if has_calls {
        let why =
            "it names no call, and this process has served several owners; try the call again";
        tracing::warn!("refused the upstream's {method:.100?}: {why}");
        asked.refuse(why);
    } else {
        tracing::info!("refused the upstream's {method:.100?}, which belongs to no call");
        asked.refuse("it belongs to no call");
    }
}

fn register(peer: &Peer, id: Json, is_roots: bool, request: Object) -> Arc<Asked> {
    let key = key(&id);
    let outbox = peer.outbox.clone();
    // A current client's answer within one call is not kept, because nothing would say when it changes.
    let client = peer.profile.sole_client.clone().filter(|it| is_roots && it.questions.is_some());
    let asked = Asked::new(request.into(), move |outcome: Outcome| {
        if let (Some(client), Ok(roots)) = (client, &outcome) {
            *client.roots() = Some(roots.clone());
        }
        outbox.write(message::response(Some(&id), outcome.as_ref()));
    });
    let open = &mut peer.asking().open;
    if open.len() == open.capacity() {
        open.retain(|_, asked| asked.strong_count() > 0);
    }
    open.insert(key, Arc::downgrade(&asked));
    asked
}

fn key(id: &Json) -> String {
    id.string().unwrap_or(id.text().into()).into()
}

/// Closes the question that a `notifications/cancelled` names.
pub fn withdraw(peer: &Peer, id: &Json) {
    let asked = peer.asking().open.remove(&key(id));
    match asked.as_ref().and_then(Weak::upgrade) {
        Some(asked) => asked.withdraw(),
        None => tracing::debug!("the upstream withdrew a question that is not open"),
    }
}

fn note_unnamed_question(peer: &Peer) {
    let is_shared = peer.profile.caller.is_none() && peer.profile.sole_client.is_none();
    if is_shared
        && !peer.context.is_http()
        && !peer.context.asks_unnamed.swap(true, Ordering::Relaxed)
    {
        tracing::info!(
            "the upstream asks questions that name no call, so from now on each owner gets a process"
        );
    }
}

/// If the client goes without answering, the question is left with `calls`, whose tasks outlive it.
fn ask_directly(
    peer: &Peer,
    client: &Arc<SoleClient>,
    asked: Arc<Asked>,
    is_roots: bool,
    calls: Vec<Weak<Mailbox>>,
) {
    if is_roots {
        peer.asking().roots = Some(asked.clone());
    }
    let remembering = client.clone();
    let question = Question::new(asked.clone(), move |error| {
        let roots = remembering.roots().clone().filter(|_| is_roots);
        match roots.map(Ok).or(error.map(Err)) {
            Some(outcome) => asked.answer(outcome),
            None if calls.is_empty() => asked.refuse("the client has gone"),
            None => offer_to_all(&asked, &calls),
        }
    });
    // If the client has gone, the question is dropped here and so given back.
    client.questions.as_ref().map(|questions| questions.send(question));
}

/// Gives a question to every call that may have asked it, because the next client may wait for any
/// one of their tasks. The first answer closes it in all, and it is refused once all have dropped it.
fn offer_to_all(asked: &Arc<Asked>, calls: &[Weak<Mailbox>]) {
    let last_chance: Arc<Question> = Question::last_chance(asked.clone()).into();
    for call in calls.iter().filter_map(Weak::upgrade) {
        let share = last_chance.clone();
        call.push(Event::Question(Question::new(asked.clone(), move |_| drop(share))));
    }
}

/// Gives a question to the first of one owner's calls. If that call ends first, or its client
/// cannot answer, the next one gets it.
fn offer(asked: Arc<Asked>, mut calls: VecDeque<Weak<Mailbox>>) {
    let Some(call) = std::iter::from_fn(|| calls.pop_front()).find_map(|call| call.upgrade())
    else {
        return drop(Question::last_chance(asked));
    };
    let question = if calls.is_empty() {
        Question::last_chance(asked)
    } else {
        Question::new(asked.clone(), move |_| offer(asked, calls))
    };
    call.push(Event::Question(question));
}
