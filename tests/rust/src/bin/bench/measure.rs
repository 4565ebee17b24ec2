//! Rates, medians and the form of a figure.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, try_join_all};
use serde_json::json;

pub const ROUNDS: usize = 5;
pub const ROUND: Duration = Duration::from_millis(1500);

/// One checked run of a workload, by the caller with this number.
#[derive(Clone)]
pub struct Lifecycle(Arc<dyn Fn(usize) -> BoxFuture<'static, Result<()>> + Send + Sync>);

impl Lifecycle {
    pub fn new<S, F>(state: S, run: fn(Arc<S>, usize) -> F) -> Self
    where
        S: Send + Sync + 'static,
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let state = Arc::new(state);
        Self(Arc::new(move |caller| run(state.clone(), caller).boxed()))
    }

    /// How many ran, when each caller starts the next as soon as its last has ended.
    pub async fn count(&self, callers: usize, duration: Duration) -> Result<u64> {
        let deadline = Instant::now() + duration;
        let spawn = |caller| {
            let run = self.0.clone();
            tokio::spawn(async move {
                let mut count = 0;
                while Instant::now() < deadline {
                    run(caller).await?;
                    count += 1;
                }
                anyhow::Ok(count)
            })
        };
        try_join_all((0..callers).map(spawn)).await?.into_iter().sum()
    }

    /// Runs a second.
    pub async fn rate(&self, callers: usize, duration: Duration) -> Result<f64> {
        let start = Instant::now();
        Ok(self.count(callers, duration).await? as f64 / start.elapsed().as_secs_f64())
    }
}

/// The median rate of each, over rounds that take turns so that noise falls on all alike.
pub async fn alternate(contenders: &[&Lifecycle], callers: usize) -> Result<Vec<f64>> {
    let mut rates = vec![Vec::new(); contenders.len()];
    for _ in 0..ROUNDS {
        for (contender, rates) in contenders.iter().zip(&mut rates) {
            rates.push(contender.rate(callers, ROUND).await?);
        }
    }
    Ok(rates.into_iter().map(median).collect())
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn milliseconds(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1000.0
}

pub fn report(measure: &str, unit: &str, ours: f64, peer: Option<(&str, f64)>) {
    let (peer_name, peer) = peer.unzip();
    let figure = json!({
        "measure": measure, "unit": unit, "ours": ours, "peer": peer, "peerName": peer_name,
        "lowerIsBetter": !unit.ends_with("/s"),
    });
    println!("{figure}");
}

/// A line of `/proc/self/status`, in megabytes.
pub fn memory(field: &str) -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap_or_default();
    Ok(line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<f64>()? * 1024.0 / 1e6)
}
