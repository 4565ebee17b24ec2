//! The connection that waits for notifications.

use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use tokio_postgres::{AsyncMessage, Client};

use super::direct::is_direct;
use super::{Target, describe};

pub(crate) enum Heard {
    Listening,
    Notification(String),
    Lost(String),
}

/// Listens until the connection fails or the stream is dropped. The component decides when to retry.
pub(crate) fn listen(target: Target, channel: String) -> BoxStream<'static, Heard> {
    let connected = async move {
        let (client, mut connection) = match target.connect().await {
            Ok(connected) => connected,
            Err(error) => return stream::iter([Heard::Lost(describe(&error))]).boxed(),
        };
        // Awaiting the connection itself would discard notifications.
        let messages = stream::poll_fn(move |context| connection.poll_message(context))
            .filter_map(async |message| match message {
                Ok(AsyncMessage::Notification(it)) => {
                    Some(Heard::Notification(it.payload().into()))
                }
                Ok(_) => None,
                Err(error) => Some(Heard::Lost(describe(&error))),
            })
            .chain(stream::iter([Heard::Lost("the connection closed".into())]));
        let subscribed = async move {
            let heard = match subscribe(&client, &channel).await {
                Ok(()) => Heard::Listening,
                Err(error) => Heard::Lost(describe(&error)),
            };
            // The connection closes when its client is dropped.
            let keep_client = async move {
                let _client = client;
                std::future::pending().await
            };
            stream::iter([heard]).chain(keep_client.into_stream())
        };
        stream::select(messages, subscribed.flatten_stream()).boxed()
    };
    // A connection that has failed must not be polled again.
    let until_lost = stream::unfold(Some(connected.flatten_stream().boxed()), async |events| {
        let mut events = events?;
        let heard = events.next().await?;
        let rest = (!matches!(heard, Heard::Lost(_))).then_some(events);
        Some((heard, rest))
    });
    until_lost.fuse().boxed()
}

async fn subscribe(client: &Client, channel: &str) -> Result<(), tokio_postgres::Error> {
    // A listener is always idle. Behind a pooler, the setting would stay for other clients.
    if is_direct(client).await? {
        let sql = "SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'idle_session_timeout'";
        client.batch_execute(sql).await?;
    }
    client.batch_execute(&format!("LISTEN \"{}\"", channel.replace('"', "\"\""))).await
}
