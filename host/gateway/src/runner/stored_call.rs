//! A request as its task stores it.

use crate::upstream;
use crate::wire::{Json, Object, protocol};
use mcp_durable::Detail;
use mcp_durable::mcp::{CannotRun, StoredCall};
use mcp_durable::trace::TraceContext;

/// Among the stored parameters of a call whose client may go away without a word.
const MAY_BE_ABANDONED: &str = "mcp-durable/mayBeAbandoned";
/// Among them too: the session of an older client, which an upstream may keep state for.
const SESSION: &str = "mcp-durable/session";

pub fn write(call: &upstream::Request, session: Option<u64>, may_be_abandoned: bool) -> String {
    let (mut params, mut meta) = (call.params.clone(), call.meta.clone());
    let arguments = params.remove("arguments");
    meta.remove(protocol::LOG_LEVEL);
    // A client's own parameters of these names must not be taken for the gateway's.
    params.remove(MAY_BE_ABANDONED);
    params.remove(SESSION);
    if let Some(session) = session {
        params.set(SESSION, session);
    }
    if may_be_abandoned {
        params.set(MAY_BE_ABANDONED, Json::literal("true"));
    }
    let params = params.with("_meta", meta).text();
    StoredCall::write(&call.method, arguments.as_ref().map(Json::text), &params)
}

/// Writes a call that an idempotency key must find again, which takes the same text. So it has no
/// session, and its members are sorted. Those inside an argument are not: a rerun sends the stored
/// text, and their order may mean something to the tool, as in a list of columns to sort by.
pub fn write_keyed(call: &upstream::Request, may_be_abandoned: bool) -> String {
    let mut call = call.clone();
    if let Some(arguments) = call.params.object("arguments") {
        call.params.set("arguments", sorted(&arguments));
    }
    (call.params, call.meta) = (sorted(&call.params), sorted(&call.meta));
    write(&call, None, may_be_abandoned)
}

fn sorted(object: &Object) -> Object {
    let mut members: Vec<_> = object.members().map(|(name, it)| (name, it.clone())).collect();
    members.sort_by(|a, b| a.0.string().cmp(&b.0.string()));
    members.into_iter().collect()
}

/// Gives the request, and whether its client may go away without a word.
pub fn read(detail: &Detail) -> Result<(upstream::Request, bool), CannotRun> {
    let StoredCall { method, arguments, other_params } =
        StoredCall::read(&detail.tool, &detail.call)?;
    let mut params: Object = Json::raw(other_params).object().unwrap_or_default();
    let may_be_abandoned = params.remove(MAY_BE_ABANDONED).is_some();
    let meta = params.remove("_meta").and_then(|meta| meta.object()).unwrap_or_default();
    if let Some(arguments) = arguments {
        params.set("arguments", Json::raw(arguments));
    }
    let call = upstream::Request {
        owner: Some(detail.owner.as_str().into()),
        session: params.remove(SESSION).and_then(|number| number.decode()),
        method,
        params,
        meta,
        trace: detail.trace.as_deref().map(TraceContext::extract).unwrap_or_default(),
        ..upstream::Request::default()
    };
    Ok((call, may_be_abandoned))
}
