//! What a Rust worker sees, beyond the contract suite.

use futures_util::future::try_join_all;
use mcp_durable::{Builder, NewTask};
use mcp_durable_tests::schema::{in_schema, url};

#[tokio::test]
async fn the_reply_that_ends_a_claim_comes_no_later_than_its_stop() {
    in_schema(async |schema| {
        let builder = Builder::url(&url()).unwrap();
        let store = builder.configure(|it| it.schema = Some(schema.into())).open().await.unwrap();
        for size in [1, 20] {
            let creates = (0..size).map(|_| store.create("ada", NewTask::new("echo", "{}")));
            let races =
                try_join_all(creates).await.unwrap().into_iter().map(|created| async move {
                    let worker = created.worker.unwrap();
                    tokio::select! {
                        biased;
                        stored = worker.complete("{}") => stored.unwrap(),
                        reason = worker.stopped() => panic!("{reason:?} came first, among {size}"),
                    }
                    worker.stopped().await;
                });
            try_join_all(races.map(tokio::spawn)).await.unwrap();
        }
        store.close().await.unwrap();
    })
    .await;
}
