//! Ports for servers that start later, or more than once.

use std::fmt;
use std::net::Ipv4Addr;

use tokio::net::TcpSocket;

/// A port that the system gives to nobody else while this lives. It refuses connections until a server
/// listens on it at 127.0.0.1, which any server can that sets `SO_REUSEADDR`.
pub struct ReservedPort(TcpSocket);

impl ReservedPort {
    pub fn pick() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        // It never listens. macOS lets two sockets share a port only if their addresses differ.
        socket.bind((Ipv4Addr::UNSPECIFIED, 0).into()).unwrap();
        Self(socket)
    }

    pub fn number(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }
}

impl fmt::Display for ReservedPort {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number().fmt(formatter)
    }
}
