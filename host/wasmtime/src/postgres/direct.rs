//! Tells a direct connection from one through a pooler.
//!
//! The driver names its prepared statements alike in every process, so behind a transaction pooler
//! they would collide. A pooler makes up the process id that it reports at login, while Postgres
//! reports its own.

use std::future::{Ready, ready};
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_postgres::tls::{ChannelBinding, TlsConnect, TlsStream};
use tokio_postgres::{Client, Error};

pub(super) async fn is_direct(client: &Client) -> Result<bool, Error> {
    let serving: i32 = client.query_typed_one("SELECT pg_backend_pid()", &[]).await?.try_get(0)?;

    // The driver shows the id from login only inside a cancel request, so record one unsent. It
    // ends with the process id and a four-byte secret.
    let mut request = Vec::new();
    client.cancel_token().cancel_query_raw(Recorder(&mut request), Plain).await?;
    Ok(request.last_chunk::<8>().is_some_and(|end| end[..4] == serving.to_be_bytes()))
}

/// A stream that keeps what is written, and agrees to TLS when asked.
struct Recorder<'a>(&'a mut Vec<u8>);

impl AsyncRead for Recorder<'_> {
    fn poll_read(self: Pin<&mut Self>, _: &mut Context, out: &mut ReadBuf) -> Poll<io::Result<()>> {
        out.put_slice(b"S");
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Recorder<'_> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Context,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.0.extend_from_slice(data);
        Poll::Ready(Ok(data.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl TlsStream for Recorder<'_> {
    fn channel_binding(&self) -> ChannelBinding {
        ChannelBinding::none()
    }
}

struct Plain;

impl<'a> TlsConnect<Recorder<'a>> for Plain {
    type Stream = Recorder<'a>;
    type Error = io::Error;
    type Future = Ready<io::Result<Recorder<'a>>>;

    fn connect(self, stream: Recorder<'a>) -> Self::Future {
        ready(Ok(stream))
    }
}
