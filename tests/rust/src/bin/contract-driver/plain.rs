//! The operations on handles, cache policies and trace context.

use std::time::{Duration, SystemTime};

use mcp_durable::Store;
use mcp_durable::cache::{self, Policy, Scope};
use mcp_durable::handles::{HandleError, KeyInfo, Terms};
use mcp_durable::trace::TraceContext;
use serde::Deserialize;
use serde_json::json;

use crate::wire::{Outcome, Refusal, Request, case_name, ok};

#[derive(Deserialize)]
struct WirePolicy {
    ttl_ms: u64,
    scope: Scope,
}

impl From<HandleError> for Refusal {
    fn from(error: HandleError) -> Self {
        match error {
            HandleError::Store(error) => error.into(),
            refusal => Self::new(case_name(format!("{refusal:?}")), refusal),
        }
    }
}

pub async fn perform(
    store: &Store,
    operation: &str,
    owner: Option<&str>,
    mut request: Request,
) -> Outcome {
    let now = request.take::<Option<u64>>("now")?.map(Duration::from_millis);
    let now = now.map_or_else(SystemTime::now, |now| SystemTime::UNIX_EPOCH + now);
    let mut flag = |name| request.take::<Option<bool>>(name).map(Option::unwrap_or_default);
    let (sealed, single_use) = (flag("sealed")?, flag("single_use")?);
    let (retry, older_client) = (flag("retry")?, flag("older_client")?);
    match operation {
        "mint" => {
            let terms =
                Terms::new(Duration::from_millis(request.take("lifetime_ms")?)).owner(owner);
            let terms = if sealed { terms.sealed() } else { terms };
            let terms = if single_use { terms.single_use() } else { terms };
            let [purpose, payload]: [String; 2] =
                [request.take("purpose")?, request.take("payload")?];
            ok(store.handles().mint_bytes_at(&purpose, payload.as_bytes(), terms, now).await?)
        }
        "read" => {
            let [purpose, handle]: [String; 2] =
                [request.take("purpose")?, request.take("handle")?];
            let payload = store.handles().read_bytes_at(&purpose, &handle, owner, now).await?;
            ok(String::from_utf8_lossy(&payload))
        }
        "listKeys" => keys(store.keys().await?),
        "rotateKeys" => keys(store.rotate_keys().await?),
        "cachePreset" => {
            let preset = cache::preset(&request.take::<String>("name")?);
            ok(preset.map(|it| json!({ "ttl_ms": it.ttl.as_millis(), "scope": it.scope })))
        }
        "cacheStamp" => {
            let [method, result]: [String; 2] = [request.take("method")?, request.take("result")?];
            let policy = request.take::<Option<WirePolicy>>("policy")?;
            let policy =
                policy.map(|it| Policy { ttl: Duration::from_millis(it.ttl_ms), scope: it.scope });
            let list_scope = request.take("list_scope")?;
            let asked = cache::Request { method: &method, policy, retry, older_client, list_scope };
            ok(cache::stamp(&asked, &result)?)
        }
        "cursorLifetime" => {
            ok(cache::cursor_lifetime(Duration::from_millis(request.take("ttl_ms")?))?.as_millis())
        }
        "traceExtract" => ok(TraceContext::extract(&request.take::<String>("meta")?)),
        "traceInject" => {
            ok(request.take::<TraceContext>("context")?.inject(&request.take::<String>("meta")?)?)
        }
        _ => Err(Refusal::new("protocol", format!("no operation {operation}"))),
    }
}

fn keys(keys: Vec<KeyInfo>) -> Outcome {
    let ms = |time: SystemTime| {
        time.duration_since(SystemTime::UNIX_EPOCH).map(|it| it.as_millis()).ok()
    };
    let info = |KeyInfo { id, current, created_at, keep_until }| json!({ "id": id, "current": current, "created_at": ms(created_at), "keep_until": ms(keep_until) });
    ok(keys.into_iter().map(info).collect::<Vec<_>>())
}
