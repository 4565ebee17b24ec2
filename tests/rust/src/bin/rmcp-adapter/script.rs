//! The tool that `tests/adapters/servers/script.js` describes.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, FusedFuture, select_all, try_join_all};
use mcp_durable::rmcp::{Outcome, TaskContext};
use rmcp::model::{CallToolResult, ContentBlock, InputRequest};
use rmcp::{ErrorData, schemars};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::sleep;

#[derive(Deserialize, schemars::JsonSchema)]
pub struct Arguments {
    folder: PathBuf,
    script: Vec<Value>,
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    at: usize,
    values: Vec<Value>,
}

pub async fn run(
    Arguments { folder, script }: Arguments,
    task: TaskContext,
) -> Result<Outcome, ErrorData> {
    let State { at, mut values } = task.continuation()?.unwrap_or_default();
    if let Some(key) = script[..at].last().and_then(|action| action["round"].as_str()) {
        values.push(task.answer(key)?);
    }
    let ends_round = |action: &Value| action.get("round").or(action.get("checkpoint")).is_some();
    let end = script[at..].iter().position(ends_round).map_or(script.len(), |count| at + count);
    values.extend(perform(&script[at..end], &folder, &task).await?);

    let Some(action) = script.get(end) else {
        return Ok(
            CallToolResult::success(vec![ContentBlock::text(json!(values).to_string())]).into()
        );
    };
    let question = action["round"].as_str().map(|key| (key.into(), parse(&action["request"])));
    task.park(question.into_iter().collect(), &State { at: end + 1, values })
}

fn perform<'a>(
    actions: &'a [Value],
    folder: &'a Path,
    task: &'a TaskContext,
) -> BoxFuture<'a, Result<Vec<Value>, ErrorData>> {
    let nested =
        move |actions: &'a Value| perform(actions.as_array().map_or(&[], |it| it), folder, task);
    let length = |ms: &Value| Duration::from_millis(parse(ms));
    Box::pin(async move {
        let mut values = Vec::new();
        for action in actions {
            if let Some(line) = action["note"].as_str() {
                note(folder, line);
            } else if let Some(ms) = action.get("pause") {
                sleep(length(ms)).await;
            } else if let Some(gate) = action["gate"].as_str() {
                while !folder.join(gate).exists() {
                    sleep(Duration::from_millis(10)).await;
                }
            } else if let Some(error) = action.get("fail") {
                return Err(parse(error));
            } else if let Some(key) = action["ask"].as_str() {
                values.push(task.ask(key, parse::<InputRequest>(&action["request"])).await?);
            } else if let Some(name) = action["sleep"].as_str() {
                task.sleep(name, length(&action["ms"])).await?;
            } else if let Some(actions) = action.get("attempt") {
                values.push(nested(actions).await.map_or_else(|it| json!(it.message), Value::from));
            } else if let Some(lists) = action["together"].as_array() {
                values.push(try_join_all(lists.iter().map(nested)).await?.into());
            } else if let Some(lists) = action["race"].as_array() {
                let (first, index, _) = select_all(lists.iter().map(nested)).await;
                first?;
                values.push(index.into());
            } else if let Some(actions) = action.get("aside") {
                let mut aside = nested(actions).fuse();
                for _ in 0..parse::<u32>(&action["polls"]) {
                    (&mut aside).now_or_never().transpose()?;
                }
                nested(&action["do"]).await?;
                if !aside.is_terminated() {
                    aside.await?;
                }
            } else if let Some(name) = action["step"].as_str() {
                let work = || async move {
                    let nonce = format!("{:x}", fastrand::u128(..));
                    note(folder, &format!("{name} {nonce}"));
                    nested(&action["do"]).await.map(|_| Value::from(nonce))
                };
                let once = action["once"] == true;
                values.push(if once {
                    task.step_once(name, work).await?
                } else {
                    task.step(name, work).await?
                });
            }
        }
        Ok(values)
    })
}

fn parse<T: DeserializeOwned>(value: &Value) -> T {
    T::deserialize(value).expect("the script is well-formed")
}

fn note(folder: &Path, line: &str) {
    let journal = std::fs::File::options().create(true).append(true).open(folder.join("journal"));
    journal.and_then(|mut it| it.write_all(format!("{line}\n").as_bytes())).expect("a journal");
}
