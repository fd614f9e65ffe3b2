//! The real `ssh` and `sshd` on loopback, with keys and configuration of their own.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    os::{fd::OwnedFd, unix::process::CommandExt},
    process::{Command, Stdio},
    sync::{Arc, Mutex},
    thread,
};

use super::*;

/// It starts an `sshd` for each connection, as inetd does, and so holds the socket to cut.
struct Server {
    connections: Arc<Mutex<Vec<TcpStream>>>,
}

impl Server {
    /// Returns this machine too, where `ssh box` logs in to `far`.
    fn start(far: &World) -> (Self, World) {
        install(far);
        let root = far.root.display();
        for key in ["host", "user"] {
            let mut keygen = Command::new("ssh-keygen");
            keygen.args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(far.root.join(key));
            assert!(keygen.status().unwrap().success());
        }
        let config = far.root.join("sshd_config");
        let settings = format!(
            "HostKey {root}/host\nAuthorizedKeysFile {root}/user.pub\nStrictModes no\n\
             PasswordAuthentication no\nPermitUserRC no\nSetEnv HOME={root} AGENTD_HOME={root}/home\n"
        );
        write(config.clone(), settings);
        // Only as root does it need this folder.
        let _ = fs::create_dir_all("/run/sshd");

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let server = Self { connections: Arc::default() };
        let connections = server.connections.clone();
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let end = || OwnedFd::from(socket.try_clone().unwrap());
                let mut sshd = Command::new("/usr/sbin/sshd");
                sshd.args(["-i", "-e", "-f"]).arg(&config).stderr(Stdio::null());
                let mut sshd = sshd.stdin(end()).stdout(end()).spawn().unwrap();
                connections.lock().unwrap().push(socket);
                thread::spawn(move || sshd.wait());
            }
        });

        let host_key = fs::read_to_string(far.root.join("host.pub")).unwrap();
        write(far.root.join("known_hosts"), format!("[127.0.0.1]:{port} {host_key}"));
        let settings = format!(
            "Host box\nHostName 127.0.0.1\nPort {port}\nIdentityFile {root}/user\nIdentitiesOnly yes\n\
             UserKnownHostsFile {root}/known_hosts\nRequestTTY force\nRemoteCommand false\n"
        );
        write(far.root.join("ssh_config"), settings);
        let ssh = format!(r#"PATH=${{PATH#*:}} exec ssh -F {root}/ssh_config "$@""#);
        (server, World::new([]).program("ssh", &ssh))
    }

    fn cut(&self) {
        for socket in self.connections.lock().unwrap().drain(..) {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}

#[test]
#[ignore = "needs OpenSSH's server"]
fn a_run_resumes_after_a_cut_in_mid_stream_and_ctrl_c_still_aborts_one() {
    let (reply, before_cut) = Reply::stream().say("one ").gate();
    let (reply, after_cut) = reply.say("two ").gate();
    let (endless, _gate) = Reply::stream().say("endless").gate();
    let far = World::new([reply.say("three").finish("stop"), endless]);
    let (server, near) = Server::start(&far);
    let run =
        Process::spawn(&mut near.agentctl(&["run", "--json", "--remote", "box:~/project", "go"]));
    run.wait_for("one ");
    server.cut();
    drop(before_cut);
    run.wait_for("two ");
    drop(after_cut);
    let ran = run.finish();
    assert_eq!(ran.code, Some(0), "{ran:?}");
    assert_has(&ran.stderr, &["the link to box has dropped", "the link is back"]);
    let lines = Vec::from_iter(ran.stdout.lines().map(|line| line.parse::<Value>().unwrap()));
    for pair in lines.windows(2) {
        let first = pair[1].get("firstSeq").unwrap_or(&pair[1]["seq"]);
        assert_eq!(first.as_u64(), pair[0]["seq"].as_u64().map(|seq| seq + 1), "{pair:?}");
    }
    let events = Vec::from_iter(lines.iter().map(|line| line["event"].clone()));
    assert_eq!((streamed(&events), far.model.count()), ("one two three".into(), 1));

    // A terminal sends its Ctrl-C to `ssh` too.
    let mut run = near.agentctl(&["run", "--remote", "box:~/project", "go"]);
    let run = Process::spawn(run.process_group(0));
    run.wait_for("endless");
    rustix::process::kill_process_group(run.pid(), Signal::INT).unwrap();
    let ran = run.finish();
    assert_eq!((ran.code, ran.stderr.contains("dropped")), (Some(130), false), "{ran:?}");
    assert_has(&ran.stderr, &["aborted"]);
    assert_no_daemon_was_started(&near);
}

#[test]
#[ignore = "needs OpenSSH's server"]
fn the_web_tunnel_comes_back_after_a_cut_and_closes_with_its_command() {
    let far = World::new([]);
    let (server, near) = Server::start(&far);
    let web = Process::spawn(&mut near.agentctl(&["web", "0", "--remote", "box"]));
    web.wait_for("the tunnel is open");
    web.wait_for("token=");
    let printed = web.printed();
    let (address, path) = printed.trim().strip_prefix("http://").unwrap().split_once('/').unwrap();
    assert!(!far.succeeds(&["web"]).stdout.contains(address));
    let page = || {
        let mut browser = TcpStream::connect(address).unwrap();
        write!(browser, "GET /{path} HTTP/1.1\r\nhost: {address}\r\nconnection: close\r\n\r\n")
            .unwrap();
        let mut page = String::new();
        browser.read_to_string(&mut page).unwrap();
        page
    };
    assert_has(&page(), &["200 OK", "app.js"]);
    server.cut();
    web.wait_for("the link is back");
    assert_has(&page(), &["200 OK"]);
    web.signal(Signal::INT);
    assert_eq!(web.finish().code, Some(0));
    assert!(TcpStream::connect(address).is_err());
}
