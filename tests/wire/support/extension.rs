//! An extension whose other end is the test: its program only relays its standard input and output.

use std::{io, net::TcpListener, os::unix::net::UnixStream, sync::mpsc, thread};

use super::{Frontend, PATIENCE, Value, json};

pub struct Puppet {
    /// The text of its file.
    pub script: String,
    started: mpsc::Receiver<UnixStream>,
}

impl Puppet {
    pub fn new() -> Self {
        let (listener, (start, started)) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
        let port = listener.local_addr().unwrap().port();
        thread::spawn(move || {
            for mut far in listener.incoming().flatten() {
                let (mut near, ours) = UnixStream::pair().unwrap();
                let (mut far_too, mut near_too) =
                    (far.try_clone().unwrap(), near.try_clone().unwrap());
                far.set_nodelay(true).unwrap();
                thread::spawn(move || {
                    (io::copy(&mut far, &mut near), near.shutdown(std::net::Shutdown::Write))
                });
                thread::spawn(move || {
                    (
                        io::copy(&mut near_too, &mut far_too),
                        far_too.shutdown(std::net::Shutdown::Write),
                    )
                });
                let _ = start.send(ours);
            }
        });
        let script = format!(
            "#!/bin/bash\necho last words >&2; exec 3<>/dev/tcp/127.0.0.1/{port}; cat <&0 >&3 2>&- & exec cat <&3"
        );
        Self { script, started }
    }

    /// Waits for the daemon to start it.
    #[track_caller]
    pub fn connected(&self) -> Frontend {
        Frontend::new(self.started.recv_timeout(PATIENCE).expect("it is started"))
    }

    /// Waits for the daemon to start it, and registers. Also returns what it was started with.
    #[track_caller]
    pub fn launched(&self, registration: Value) -> (Frontend, Value) {
        let mut extension = self.connected();
        let launch = extension.serve("extension/start", registration);
        extension.id = launch["sessionId"].as_str().unwrap().into();
        (extension, launch)
    }

    #[track_caller]
    pub fn with_hooks(&self, hooks: &[&str]) -> Frontend {
        self.launched(json!({ "hooks": hooks })).0
    }
}

/// A whole extension, which registers this and answers nothing else.
pub fn registering(registration: Value) -> String {
    format!(
        "#!/bin/sh\nread -r start\necho '{}'\nexec cat 3>&1 >/dev/null",
        json!({ "jsonrpc": "2.0", "id": 1, "result": registration })
    )
}
