//! Times mint plus read through the Rust API, beside rmcp's codec and bare native primitives.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::Result;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use futures_util::FutureExt;
use hmac::{Hmac, KeyInit, Mac};
use mcp_durable::handles::{Handles, Terms};
use rmcp::model::{RequestStateCodec, SealOptions};
use sha2::Sha256;

const SECRET: [u8; 32] = [7; 32];
const PURPOSE: &str = "tools/call";
const OWNER: &str = "user-4815162342";
const LIFETIME: Duration = Duration::from_secs(600);
const ROUNDS: usize = 51;
const ROUND: Duration = Duration::from_millis(10);

/// Mints a handle for a payload, and gives what reading it gave.
type RoundTrip<'a> = &'a dyn Fn(&[u8]) -> Vec<u8>;

fn main() -> Result<()> {
    let handles = Handles::with_keys([SECRET])?;
    let terms = Terms::new(LIFETIME).owner(OWNER);
    let ours = |terms, payload: &[u8]| {
        let trip = async {
            let handle = handles.mint_bytes(PURPOSE, payload, terms).await?;
            handles.read_bytes(PURPOSE, black_box(&handle), Some(OWNER)).await
        };
        trip.now_or_never().expect("configured keys need no waiting").expect("it reads")
    };

    let codec = RequestStateCodec::try_new(SECRET)?;
    let binding = format!("{PURPOSE}\0{OWNER}").into_bytes();
    let options = SealOptions::new().associated_data(&binding).ttl(LIFETIME);
    let rmcp = |payload: &[u8]| {
        codec.open_with(black_box(&codec.seal_with(payload, &options)), &binding).expect("it opens")
    };

    let keyed = Hmac::<Sha256>::new_from_slice(&SECRET)?;
    let mac = |payload: &[u8]| keyed.clone().chain_update(&binding).chain_update(payload);
    let bare = |payload: &[u8]| {
        let text = BASE64.encode([payload, &mac(payload).finalize().into_bytes()].concat());
        let mut bytes = BASE64.decode(black_box(text)).expect("it decodes");
        let (payload, tag) = bytes.split_at(bytes.len() - 32);
        mac(payload).verify_slice(tag).expect("it verifies");
        bytes.truncate(bytes.len() - 32);
        bytes
    };

    for size in [100, 1_000, 40_000] {
        let payload: Vec<u8> = (0..size).map(|_| fastrand::u8(..)).collect();
        let [rmcp, signed, sealed, bare] = medians(
            &payload,
            [&rmcp, &|it| ours(terms, it), &|it| ours(terms.sealed(), it), &bare],
        );
        let mut rows = vec![
            ("signed", signed, "rmcp", rmcp),
            ("sealed", sealed, "rmcp, which only signs", rmcp),
        ];
        if size == 100 {
            rows.push(("signed, beside the limit", signed, "bare hmac, sha2 and base64", bare));
        }
        for (kind, ours, peer_name, peer) in rows {
            let figure = serde_json::json!({
                "measure": format!("Mint plus read, {size} bytes, {kind}"),
                "unit": "µs",
                "ours": ours,
                "peer": peer,
                "peerName": peer_name,
                "lowerIsBetter": true,
            });
            println!("{figure}");
        }
    }
    Ok(())
}

fn medians<const N: usize>(payload: &[u8], trips: [RoundTrip; N]) -> [f64; N] {
    let rounds = [(); ROUNDS].map(|()| trips.map(|trip| microseconds(payload, trip)));
    std::array::from_fn(|column| {
        let mut times = rounds.map(|round| round[column]);
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    })
}

fn microseconds(payload: &[u8], trip: RoundTrip) -> f64 {
    let (start, mut count) = (Instant::now(), 0);
    while start.elapsed() < ROUND {
        for _ in 0..16 {
            assert!(trip(black_box(payload)) == payload, "the payload came back changed");
            count += 1;
        }
    }
    start.elapsed().as_secs_f64() * 1e6 / f64::from(count)
}
