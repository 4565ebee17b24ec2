//! Time and memory for a result of one size. Peak memory is the process's, so each size gets its own.

use std::time::Instant;

use anyhow::{Result, ensure};
use mcp_durable::{NewTask, Store};

use crate::measure::{median, memory, milliseconds, report};
use crate::sql::Scratch;
use crate::workload::{CALL, builder, create};

pub async fn run(url: &str, bytes: usize) -> Result<()> {
    let scratch = Scratch::new(url).await?;
    let store = builder(url, &scratch.schema)?.open().await?;
    round_trip(&store, 100).await?;
    // Forgets the peak so far, which may be that of compiling the component.
    std::fs::write("/proc/self/clear_refs", "5")?;
    let idle = memory("VmRSS")?;

    let mut times = Vec::new();
    for _ in 0..9 {
        times.push(round_trip(&store, bytes).await?);
    }
    let size = if bytes < 1_000_000 {
        format!("{} KB", bytes / 1000)
    } else {
        format!("{} MB", bytes / 1_000_000)
    };
    report(&format!("Rust API, store and read a {size} result"), "ms", median(times), None);
    let peer = (bytes >= 1_000_000).then_some(("the payload", bytes as f64 / 1e6));
    report(
        &format!("Rust API, peak memory above idle, {size} result"),
        "MB",
        memory("VmHWM")? - idle,
        peer,
    );
    store.close().await?;
    scratch.remove().await
}

async fn round_trip(store: &Store, bytes: usize) -> Result<f64> {
    let text = || {
        let mut random = fastrand::Rng::with_seed(bytes as u64);
        let letters = std::iter::repeat_with(move || random.alphanumeric()).take(bytes - 2);
        std::iter::once('"').chain(letters).chain(['"'])
    };
    let mut result = String::with_capacity(bytes);
    result.extend(text());

    let start = Instant::now();
    let (id, worker) = create(store, "owner", NewTask::new("large", CALL)).await?;
    worker.complete(result).await?;
    let outcome = store.get("owner", &id).await?.outcome.unwrap_or_default();
    let time = milliseconds(start);
    ensure!(outcome.chars().eq(text()));
    Ok(time)
}
