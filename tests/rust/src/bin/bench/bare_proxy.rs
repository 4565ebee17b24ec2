//! A proxy that copies bytes and reads none: the least that standing in between can cost.

use std::net::SocketAddr;

use tokio::net::{TcpListener, TcpStream};

pub async fn serve(upstream: SocketAddr) -> anyhow::Result<()> {
    anyhow::ensure!(upstream.ip().is_loopback(), "load goes only to loopback");
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}/mcp", listener.local_addr()?);
    loop {
        let (mut client, _) = listener.accept().await?;
        let mut server = TcpStream::connect(upstream).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
    }
}
