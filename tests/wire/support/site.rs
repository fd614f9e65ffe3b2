//! A server on loopback that answers by a function. As a proxy it stands in for the vendors' own hosts.

use std::{
    collections::HashMap,
    io::{self, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use super::{Finished, Process, Reply, Request, Value, World, model::read, write};

const HOSTS: [&str; 7] = [
    "*.openai.com",
    "*.anthropic.com",
    "*.openai.azure.com",
    "login.microsoftonline.com",
    "*.eu-west-1.api.aws",
    "*.googleapis.com",
    "openrouter.ai",
];

pub struct Site {
    /// With no path.
    pub url: String,
    certificate: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Site {
    pub fn serve(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let made = rcgen::generate_simple_self_signed(HOSTS.map(String::from)).unwrap();
        let key = made.signing_key.serialize_der().try_into().unwrap();
        let provider = rustls::crypto::aws_lc_rs::default_provider().into();
        let tls = rustls::ServerConfig::builder_with_provider(provider);
        let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let tls = Arc::new(tls.with_single_cert(vec![made.cert.der().clone()], key).unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let site = Self { url, certificate: made.cert.pem(), requests: Arc::default() };
        let requests = site.requests.clone();
        let serve = Arc::new(move |mut socket: TcpStream| -> io::Result<()> {
            let respond = |request: Request, stream: &mut dyn Write| {
                requests.lock().unwrap().push(request.clone());
                answer(&request).play(&request.body, stream)
            };
            let request = read(&mut socket)?;
            if request.method != "CONNECT" {
                return respond(request, &mut socket);
            }
            socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            let connection = rustls::ServerConnection::new(tls.clone()).unwrap();
            let mut stream = rustls::StreamOwned::new(connection, socket);
            respond(read(&mut stream)?, &mut stream)?;
            stream.conn.send_close_notify();
            stream.flush()
        });
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let serve = serve.clone();
                thread::spawn(move || serve(socket));
            }
        });
        site
    }

    /// Those whose address has this in it.
    pub fn requests(&self, part: &str) -> Vec<Request> {
        let all = self.requests.lock().unwrap();
        all.iter().filter(|request| request.address().contains(part)).cloned().collect()
    }

    /// With these, a session reaches no server but this one, whichever it asks for.
    pub fn variables(&self, world: &World) -> [(String, String); 2] {
        let path = world.root.join("site.pem");
        write(path.clone(), &self.certificate);
        [
            ("ALL_PROXY".into(), self.url.clone()),
            ("SSL_CERT_FILE".into(), path.display().to_string()),
        ]
    }

    /// Runs `agentctl` with a private daemon, those variables and these.
    pub fn ctl(&self, world: &World, variables: &[(&str, &str)], arguments: &[&str]) -> Finished {
        let mut command = world.agentctl(arguments);
        command.arg("--standalone").envs(self.variables(world)).envs(variables.iter().copied());
        Process::spawn(&mut command).finish()
    }
}

impl Request {
    /// The host and the target.
    pub fn address(&self) -> String {
        format!("{}{}", self.headers["host"], self.target)
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    pub fn form(&self) -> HashMap<String, String> {
        url::form_urlencoded::parse(self.body.as_bytes()).into_owned().collect()
    }
}

impl World {
    /// As on a user's first day, with no `models.json`.
    pub fn without_models() -> Self {
        let world = Self::new([]);
        std::fs::remove_file(world.home.join("models.json")).unwrap();
        world
    }
}

/// The parameters in an address.
pub fn query_of(address: &str) -> HashMap<String, String> {
    url::Url::parse(address).unwrap().query_pairs().into_owned().collect()
}

/// Opens an address on loopback as a browser would, and returns the response.
pub fn browse(address: &str) -> String {
    let url = url::Url::parse(address).unwrap();
    let mut stream = TcpStream::connect(("127.0.0.1", url.port().unwrap())).unwrap();
    let target = &url[url::Position::BeforePath..];
    write!(stream, "GET {target} HTTP/1.1\r\nhost: 127.0.0.1\r\n\r\n").unwrap();
    io::read_to_string(stream).unwrap()
}
