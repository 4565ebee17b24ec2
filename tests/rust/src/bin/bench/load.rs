//! A light HTTP load generator: one thread, kept-alive sockets, and no JSON parser.

use std::io::Write;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::try_join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::measure::{median, milliseconds};

/// Prints the rate and median time of lifecycles whose own text came back. In `task` mode one is a
/// call and then `tasks/get` until it is done; in `call` mode, a plain call.
pub async fn run(
    mode: &str,
    address: &str,
    connections: usize,
    seconds: f64,
    bytes: usize,
) -> Result<()> {
    let (as_task, address) = (mode == "task", address.parse::<SocketAddr>()?);
    ensure!(address.ip().is_loopback(), "load goes only to loopback");
    let generate = move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let start = Instant::now();
            let deadline = start + Duration::from_secs_f64(seconds);
            let spawn = |_| tokio::spawn(caller(address, as_task, bytes, deadline));
            let mut times = Vec::new();
            for caller in try_join_all((0..connections).map(spawn)).await? {
                times.extend(caller?);
            }
            ensure!(!times.is_empty(), "no lifecycle finished");
            let rate = times.len() as f64 / start.elapsed().as_secs_f64();
            println!("{}", serde_json::json!({ "rate": rate, "p50": median(times) }));
            Ok(())
        })
    };
    tokio::task::spawn_blocking(generate).await?
}

async fn caller(
    address: SocketAddr,
    as_task: bool,
    bytes: usize,
    deadline: Instant,
) -> Result<Vec<f64>> {
    let socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    let mut client = Client { socket, address, as_task, buffer: Vec::with_capacity(4096) };
    let (mut times, padding) = (Vec::new(), "x".repeat(bytes - 32));
    while Instant::now() < deadline {
        let start = Instant::now();
        let text = format!("{:032x}{padding}", fastrand::u128(..));
        let params = format!(r#""name":"echo","arguments":{{"text":"{text}"}}"#);
        let mut reply = client.post("tools/call", "echo", &params).await?;
        if as_task {
            let id = reply.split(r#""taskId":""#).nth(1).and_then(|rest| rest.split('"').next());
            let id = id.with_context(|| format!("no task in {reply}"))?.to_owned();
            let params = format!(r#""taskId":"{id}""#);
            reply = client.post("tasks/get", &id, &params).await?;
            while reply.contains(r#""status":"working""#) {
                reply = client.post("tasks/get", &id, &params).await?;
            }
        }
        if reply.contains(&text) {
            times.push(milliseconds(start));
        } else if !reply.contains("-32602") && !reply.contains("expired") {
            // A peer with a short time to live may drop a task, which then does not count.
            bail!("the text did not come back: {reply:.500}");
        }
    }
    Ok(times)
}

struct Client {
    socket: TcpStream,
    address: SocketAddr,
    as_task: bool,
    buffer: Vec<u8>,
}

impl Client {
    /// The body of the reply. A chunked one keeps its chunk sizes.
    async fn post(&mut self, method: &str, name: &str, params: &str) -> Result<&str> {
        let capabilities =
            if self.as_task { r#""extensions":{"io.modelcontextprotocol/tasks":{}}"# } else { "" };
        let body = format!(
            r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{{{params},"_meta":{{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientInfo":{{"name":"bench","version":"1"}},"io.modelcontextprotocol/clientCapabilities":{{{capabilities}}}}}}}}}"#
        );
        self.buffer.clear();
        write!(
            self.buffer,
            "POST /mcp HTTP/1.1\r\nHost: {}\r\nContent-Type: application/json\r\n\
             Accept: application/json, text/event-stream\r\nMCP-Protocol-Version: 2026-07-28\r\n\
             Mcp-Method: {method}\r\nMcp-Name: {name}\r\nContent-Length: {}\r\n\r\n{body}",
            self.address,
            body.len()
        )?;
        self.socket.write_all(&self.buffer).await?;

        self.buffer.clear();
        loop {
            ensure!(self.socket.read_buf(&mut self.buffer).await? > 0, "the server hung up");
            let mut headers = [httparse::EMPTY_HEADER; 16];
            let mut response = httparse::Response::new(&mut headers);
            let httparse::Status::Complete(head) = response.parse(&self.buffer)? else { continue };
            let length =
                response.headers.iter().find(|it| it.name.eq_ignore_ascii_case("content-length"));
            let is_whole = match length {
                Some(length) => {
                    self.buffer.len() - head >= std::str::from_utf8(length.value)?.parse()?
                }
                None => self.buffer.ends_with(b"0\r\n\r\n"),
            };
            if is_whole {
                return Ok(std::str::from_utf8(&self.buffer[head..])?);
            }
        }
    }
}
