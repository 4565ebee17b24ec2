//! The native half of the benchmarks. `tests/bench/main.js` runs it and reads one figure a line.

mod bare_proxy;
mod baseline;
mod features;
mod fleet;
mod growth;
mod listing;
mod load;
mod measure;
mod payload;
mod queue;
mod rmcp_peer;
mod sql;
mod store;
mod wake;
mod workload;

use anyhow::{Result, bail};

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["plain", url, callers] => store::plain(url, None, callers).await,
        ["pooled", url, pooler] => store::plain(url, Some(pooler), "64").await,
        ["question", url] => store::question(url).await,
        ["alone", url, workload, callers, seconds] => {
            store::alone(url, workload, callers.parse()?, seconds.parse()?).await
        }
        ["wake", url] => wake::run(url).await,
        ["growth", url] => growth::million(url).await,
        ["soak", url, seconds] => growth::soak(url, seconds.parse()?).await,
        ["fleet", url] => fleet::run(url).await,
        ["payload", url, bytes] => payload::run(url, bytes.parse()?).await,
        ["drain", url, tasks] => queue::drain(url, tasks.parse()?).await,
        ["listing", url] => listing::run(url).await,
        ["features", url] => features::run(url).await,
        ["bare-proxy", upstream] => bare_proxy::serve(upstream.parse()?).await,
        ["rmcp-peer"] => rmcp_peer::serve().await,
        ["load", mode, address, connections, seconds, bytes] => {
            load::run(mode, address, connections.parse()?, seconds.parse()?, bytes.parse()?).await
        }
        _ => bail!("run the benchmarks with `just bench`"),
    }
}
