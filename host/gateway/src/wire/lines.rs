//! Messages on a byte stream, one to a line.

use std::io;

use futures_util::{Stream, StreamExt};
use tokio::io::{
    AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, BufWriter,
};

use super::{Json, Object};

/// How much is kept from each end of a line that is too long.
const EDGE: usize = 256;
const CHUNK: usize = 64 * 1024;
const LONG: usize = 1 << 20;
/// The most messages in one write.
pub const BURST: usize = 32;

pub enum Line {
    Text(Vec<u8>),
    /// A line over the limit, which was skipped, with the members that stood first or last in it.
    TooLong(Object),
}

pub struct Lines<R> {
    reader: BufReader<R>,
    limit: usize,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(reader: R, limit: usize) -> Self {
        Self { reader: BufReader::with_capacity(CHUNK, reader), limit }
    }

    /// The next line that is not blank. Not safe to cancel.
    pub async fn next(&mut self) -> io::Result<Option<Line>> {
        loop {
            // A burst of buffered lines must not starve those who receive them.
            tokio::task::consume_budget().await;
            let mut line = Vec::new();
            let most = self.limit.saturating_add(1);
            if self.read(most.min(LONG), &mut line).await? == LONG && !line.ends_with(b"\n") {
                // Room that is never touched costs nothing, whereas each doubling leaves a copy behind.
                _ = line.try_reserve_exact(most - LONG);
                self.read(most - LONG, &mut line).await?;
            }
            if line.is_empty() {
                return Ok(None);
            } else if line.len() > self.limit && !line.ends_with(b"\n") {
                return self.skip(line).await.map(Some);
            } else if !line.trim_ascii().is_empty() {
                return Ok(Some(Line::Text(line)));
            }
        }
    }

    async fn read(&mut self, most: usize, into: &mut Vec<u8>) -> io::Result<usize> {
        (&mut self.reader).take(most as u64).read_until(b'\n', into).await
    }

    async fn skip(&mut self, mut tail: Vec<u8>) -> io::Result<Line> {
        let head = tail[..tail.len().min(EDGE)].to_vec();
        loop {
            tail = tail.split_off(tail.len().saturating_sub(EDGE));
            if tail.ends_with(b"\n") || self.read(CHUNK, &mut tail).await? == 0 {
                return Ok(Line::TooLong(members_at_edges(&head, &tail)));
            }
        }
    }
}

/// The members at the start and the end of an object that cannot be read whole.
///
/// It closes the object at each comma near an edge. What then parses holds only top-level members.
pub fn members_at_edges(start: &[u8], end: &[u8]) -> Object {
    let head = String::from_utf8_lossy(&start[..start.len().min(EDGE)]);
    let tail = String::from_utf8_lossy(&end[end.len().saturating_sub(EDGE)..]);
    let parse = |part: String| Json::raw(part).object();
    let first = head.rmatch_indices(',').find_map(|(at, _)| parse(format!("{}}}", &head[..at])));
    let last = tail.match_indices(',').find_map(|(at, _)| parse(format!("{{{}", &tail[at + 1..])));
    let mut members = first.unwrap_or_default();
    members.append(last.unwrap_or_default());
    members
}

/// Writes every message. Those that are ready together go out in one write.
pub async fn write(
    writer: impl AsyncWrite + Unpin,
    messages: impl Stream<Item = impl AsRef<[u8]>>,
) -> io::Result<()> {
    let mut writer = BufWriter::with_capacity(CHUNK, writer);
    let mut bursts = std::pin::pin!(messages.ready_chunks(BURST));
    while let Some(burst) = bursts.next().await {
        for message in burst {
            writer.write_all(message.as_ref()).await?;
            writer.write_all(b"\n").await?;
        }
        writer.flush().await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_long_line_gives_only_its_own_id_and_the_next_line_is_read() {
        let bulk = format!(r#"{{"id":9,"text":"{}","id":9}}"#, "x".repeat(200_000));
        for (line, expected) in [
            (format!(r#"{{"jsonrpc":"2.0","id":7,"result":{bulk}}}"#), Some("7")),
            (format!(r#"{{"result":{bulk}, "id": "a", "jsonrpc":"2.0"}}"#), Some(r#""a""#)),
            (format!(r#"{{"method":"log","params":{bulk}}}"#), None),
        ] {
            let input = format!("{line}\n\r\n{{}}\n");
            let mut lines = Lines::new(input.as_bytes(), 1000);
            let Some(Line::TooLong(edges)) = lines.next().await.unwrap() else {
                panic!("not skipped")
            };
            assert_eq!(edges.get("id").map(Json::text), expected);
            assert!(matches!(lines.next().await.unwrap(), Some(Line::Text(it)) if it == b"{}\n"));
        }
    }
}
