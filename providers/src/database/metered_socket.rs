//! The connection to a server, passed through a private socket so that it can be metered.
//!
//! The drivers take in each row whole, and a row can have a gigabyte. Here the flow stops once more
//! than [`MeteredSocket::MAX_ROW_BYTES`] has come without a row ending. TLS passes through untouched.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tempfile::TempDir;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UnixListener, UnixStream};
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::address::Server;

pub(super) struct MeteredSocket {
    folder: TempDir,
    meter: Arc<Meter>,
    pump: AbortOnDropHandle<io::Result<()>>,
}

#[derive(Default)]
struct Meter {
    since_last_row: AtomicUsize,
    overflowed: CancellationToken,
}

impl MeteredSocket {
    pub const MAX_ROW_BYTES: usize = 8 << 20;
    /// PostgreSQL's driver is given a folder and a port, and makes the socket's name of them.
    pub const PORT: u16 = 1;

    pub async fn open(server: &Server) -> io::Result<Self> {
        let far = match &server.socket {
            Some(socket) => Either::Left(UnixStream::connect(socket).await?),
            None => {
                let stream = TcpStream::connect((server.host.as_str(), server.port)).await?;
                stream.set_nodelay(true)?;
                Either::Right(stream)
            }
        };
        let folder =
            tempfile::Builder::new().prefix("db").permissions(Permissions::from_mode(0o700)).tempdir()?;
        let (listener, meter) = (UnixListener::bind(socket_in(folder.path()))?, Arc::<Meter>::default());
        let pump = AbortOnDropHandle::new(tokio::spawn(pump(listener, far, meter.clone())));
        Ok(Self { folder, meter, pump })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn socket(&self) -> PathBuf {
        socket_in(self.folder())
    }

    pub fn end_row(&self) {
        self.meter.since_last_row.store(0, Ordering::Relaxed);
    }

    pub async fn overflowed(&self) {
        self.meter.overflowed.cancelled().await;
    }

    /// Resolves once the driver's last words have been passed on.
    pub async fn drained(self) {
        drop(self.pump.await);
    }
}

fn socket_in(folder: &Path) -> PathBuf {
    folder.join(format!(".s.PGSQL.{}", MeteredSocket::PORT))
}

async fn pump(listener: UnixListener, far: impl AsyncRead + AsyncWrite, meter: Arc<Meter>) -> io::Result<()> {
    let (mut from_driver, mut to_driver) = listener.accept().await?.0.into_split();
    drop(listener);
    let (mut from_server, mut to_server) = tokio::io::split(far);
    let metered = async {
        let mut buffer = vec![0; 16 << 10];
        loop {
            let length = from_server.read(&mut buffer).await?;
            if length == 0 {
                return Ok(());
            }
            if meter.since_last_row.fetch_add(length, Ordering::Relaxed) > MeteredSocket::MAX_ROW_BYTES {
                meter.overflowed.cancel();
                return std::future::pending().await;
            }
            to_driver.write_all(&buffer[..length]).await?;
        }
    };
    tokio::select! {
        biased;
        ended = metered => ended,
        ended = tokio::io::copy(&mut from_driver, &mut to_server) => ended.map(drop),
    }
}
