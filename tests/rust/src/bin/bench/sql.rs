//! Plain connections, for setting up and for the baselines.

use anyhow::Result;
use futures_util::StreamExt;
use tokio_postgres::{AsyncMessage, Client, NoTls};

/// A schema of the benchmark's own, in a database that `main.js` throws away.
pub struct Scratch {
    pub client: Client,
    pub schema: String,
}

impl Scratch {
    pub async fn new(url: &str) -> Result<Self> {
        let client = connect(url, |_| {}).await?;
        let schema = format!("bench_{}", fastrand::u32(..));
        client.batch_execute(&format!("CREATE SCHEMA {schema}")).await?;
        Ok(Self { client, schema })
    }

    /// Leaves no vacuum or checkpoint owing from earlier work.
    pub async fn settle(&self) -> Result<()> {
        self.client.batch_execute("VACUUM ANALYZE").await?;
        Ok(self.client.batch_execute("CHECKPOINT").await?)
    }

    pub async fn number(&self, sql: &str) -> Result<f64> {
        let sql = format!("SELECT ({})::float8", sql.replace("{s}", &self.schema));
        Ok(self.client.query_one(&sql, &[]).await?.try_get(0)?)
    }

    pub async fn remove(self) -> Result<()> {
        Ok(self.client.batch_execute(&format!("DROP SCHEMA {} CASCADE", self.schema)).await?)
    }
}

pub async fn connect(url: &str, heard: impl Fn(&str) + Send + 'static) -> Result<Client> {
    let (client, mut connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(async move {
        let mut messages =
            futures_util::stream::poll_fn(|context| connection.poll_message(context));
        while let Some(Ok(message)) = messages.next().await {
            if let AsyncMessage::Notification(notification) = message {
                heard(notification.payload());
            }
        }
    });
    Ok(client)
}

/// Listens for as long as the client is kept.
pub async fn listen(
    url: &str,
    channel: &str,
    heard: impl Fn(&str) + Send + 'static,
) -> Result<Client> {
    let client = connect(url, heard).await?;
    client.batch_execute(&format!("LISTEN {channel}")).await?;
    Ok(client)
}
