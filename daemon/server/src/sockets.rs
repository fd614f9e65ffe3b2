//! A frontend on the daemon's socket. It stays connected through a restart.

use std::{io::Cursor, sync::Arc};

use agentd_assembly::restart::TakenUp;
use agentd_protocol::{
    Error, InitializeParams,
    carried::Descriptor,
    peer::lines::{self, MAX_FRAME_BYTES},
};
use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::{io::AsyncReadExt, net::UnixStream};

use crate::{
    connection::{CarriedConnection, Connection},
    daemon::Daemon,
};

/// Where the connections put themselves down. Like the restart itself, it is the process's.
static CARRIED: Mutex<Vec<CarriedSocket>> = Mutex::new(Vec::new());

#[derive(Serialize, Deserialize)]
pub(crate) struct CarriedSocket {
    socket: Descriptor,
    buffers: Buffers,
    connection: CarriedConnection,
}

/// The bytes between the socket and the frames.
#[derive(Default, Serialize, Deserialize)]
struct Buffers {
    unread: Vec<u8>,
    unsent: Vec<u8>,
}

pub(crate) async fn serve(daemon: Arc<Daemon>, stream: UnixStream) {
    let connection = Connection::new(daemon, None, InitializeParams::default());
    go_on(connection, stream, Buffers::default()).await;
}

/// Once all have ended.
pub(crate) fn all_carried() -> Vec<CarriedSocket> {
    std::mem::take(&mut *CARRIED.lock())
}

/// Attaches it again. The future serves it.
pub(crate) async fn take_up(
    daemon: &Arc<Daemon>,
    CarriedSocket { socket, buffers, connection }: CarriedSocket,
    sessions: &[TakenUp],
    failure: &Option<Error>,
) -> Option<BoxFuture<'static, ()>> {
    let stream = UnixStream::from_std(socket.take().ok()?.into()).ok()?;
    let connection = Connection::take_up(daemon.clone(), connection, sessions, failure).await;
    Some(go_on(connection, stream, buffers).boxed())
}

async fn go_on(connection: Arc<Connection>, mut stream: UnixStream, buffers: Buffers) {
    let (reader, writer) = stream.split();
    let mut frames = lines::read(Cursor::new(buffers.unread).chain(reader), MAX_FRAME_BYTES);
    let mut sink = lines::write(writer);
    sink.write_buffer_mut().extend(buffers.unsent);
    let hang_up = connection.daemon.hang_up.clone();
    let Some(connection) = connection.run_until_restart(&mut frames, &mut sink, &hang_up).await
    else {
        return;
    };
    let (inherited, _) = frames.get_ref().get_ref();
    let inherited = &inherited.get_ref()[inherited.position() as usize..];
    let unread = [frames.read_buffer(), inherited].concat();
    let buffers = Buffers { unread, unsent: sink.write_buffer().to_vec() };
    if let Ok(socket) = Descriptor::keep(&stream) {
        CARRIED.lock().push(CarriedSocket { socket, buffers, connection });
    }
}
