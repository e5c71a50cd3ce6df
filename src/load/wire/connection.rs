//! One connection, made when it is needed and kept for as long as the server allows.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use bytes::Buf;
use futures_util::FutureExt;
use rustix::io::Errno;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;
use tokio_util::either::Either;

use super::reply::{Malformed, Reply};
use super::{Cause, Endpoint, Failure, Message};

const FIRST_BUFFER: usize = 4 << 10;
/// Also the limit on a reply's head.
const MAX_BUFFER: usize = 128 << 10;
const MAX_KEPT_BODY: usize = 256 << 20;

type Stream = Either<TcpStream, Box<TlsStream<TcpStream>>>;

pub struct Connection {
    pub endpoint: Arc<Endpoint>,
    stream: Option<Stream>,
    buffer: Vec<u8>,
}

impl Connection {
    pub fn new(endpoint: Arc<Endpoint>) -> Self {
        Self { endpoint, stream: None, buffer: vec![0; FIRST_BUFFER] }
    }

    /// Returns the status. The body is read in any case, and goes to `body` if there is one.
    /// If the call is dropped, the connection is closed.
    pub async fn exchange(&mut self, message: &Message, body: Option<&mut Vec<u8>>) -> Result<u16, Failure> {
        // A server may have closed an idle connection, which is no failure as long as nothing was sent.
        let kept = self
            .stream
            .take()
            .and_then(|mut stream| stream.read(&mut self.buffer).now_or_never().is_none().then_some(stream));
        let mut stream = match kept {
            Some(stream) => stream,
            None => Box::pin(connect(&self.endpoint)).await?,
        };
        let sent = send(&mut stream, message).await;
        // A server may answer and hang up before it has read a long request.
        let (status, reusable) = self.receive(&mut stream, message, body).await?;
        self.stream = Some(stream).filter(|_| reusable && sent.is_ok());
        Ok(status)
    }

    pub async fn exchange_within(
        &mut self,
        limit: Duration,
        message: &Message,
        body: Option<&mut Vec<u8>>,
    ) -> Result<u16, Failure> {
        tokio::time::timeout(limit, self.exchange(message, body)).await.unwrap_or(Err(Cause::Timeout.into()))
    }

    async fn receive(
        &mut self,
        stream: &mut Stream,
        message: &Message,
        mut body: Option<&mut Vec<u8>>,
    ) -> Result<(u16, bool), Failure> {
        let (mut reply, mut filled) = (Reply::new(message.is_head), 0);
        body.iter_mut().for_each(|body| body.clear());
        loop {
            let read = match stream.read(&mut self.buffer[filled..]).await {
                // Many servers close TLS without saying so first.
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => 0,
                read => read.map_err(classify)?,
            };
            if read == 0 {
                return if reply.ends_at_close() { Ok((reply.status, false)) } else { Err(Cause::Closed.into()) };
            }
            filled += read;
            let keep = |bytes: &[u8]| body.iter_mut().for_each(|body| body.extend_from_slice(bytes));
            let used = reply
                .feed(&self.buffer[..filled], keep)
                .map_err(|Malformed(why)| Failure::because(Cause::Malformed, why))?;
            if reply.is_done() {
                return Ok((reply.status, reply.keep_alive && used == filled));
            }
            if filled - used == MAX_BUFFER || body.as_ref().is_some_and(|body| body.len() > MAX_KEPT_BODY) {
                return Err(Failure::because(Cause::Malformed, "the reply is too long"));
            }
            if filled == self.buffer.len() {
                self.buffer.resize((2 * filled).min(MAX_BUFFER), 0);
            }
            self.buffer.copy_within(used..filled, 0);
            filled -= used;
        }
    }
}

async fn send(stream: &mut Stream, message: &Message) -> io::Result<()> {
    match (&mut *stream, &message.body[..]) {
        (stream, []) => stream.write_all(&message.head).await?,
        (Either::Left(plain), body) => plain.write_all_buf(&mut Buf::chain(&message.head[..], body)).await?,
        (Either::Right(tls), body) => tls.write_all_buf(&mut Buf::chain(&message.head[..], body)).await?,
    }
    stream.flush().await
}

async fn connect(endpoint: &Endpoint) -> Result<Stream, Failure> {
    let mut failure: Option<Failure> = None;
    for address in &endpoint.addresses {
        let socket =
            match TcpStream::connect(address).await.and_then(|socket| socket.set_nodelay(true).map(|()| socket)) {
                Ok(socket) => socket,
                // A refusal says more than that the name's other address, often IPv6, has no route.
                Err(error) => {
                    failure = failure.filter(|earlier| earlier.cause == Cause::Refused).or(Some(classify(error)));
                    continue;
                }
            };
        let Some((connector, name)) = &endpoint.tls else { return Ok(Either::Left(socket)) };
        let secured = connector.connect(name.clone(), socket).await;
        return Ok(Either::Right(Box::new(secured.map_err(|error| Failure::because(Cause::Tls, error))?)));
    }
    Err(failure.unwrap_or(Cause::Unreachable.into()))
}

fn classify(error: io::Error) -> Failure {
    let is_local =
        matches!(Errno::from_io_error(&error), Some(Errno::MFILE | Errno::NFILE | Errno::ADDRNOTAVAIL | Errno::NOBUFS));
    match error.kind() {
        _ if is_local => Failure::because(Cause::LocalLimit, error),
        ErrorKind::ConnectionRefused => Cause::Refused.into(),
        ErrorKind::ConnectionReset | ErrorKind::ConnectionAborted | ErrorKind::BrokenPipe => Cause::Reset.into(),
        ErrorKind::TimedOut => Cause::Timeout.into(),
        ErrorKind::InvalidData => Failure::because(Cause::Tls, error),
        _ => Failure::because(Cause::Unreachable, error),
    }
}
