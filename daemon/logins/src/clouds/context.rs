//! What `reqsign` finds credentials with: the session's variables and network, and not the daemon's.

use std::{fmt, process::Stdio, time::Duration};

use aws_lc_rs::{digest, hmac, rand::SystemRandom, signature};
use bytes::Bytes;
use reqsign_core::{
    CommandExecute, CommandOutput, Context, Error, FileRead, HttpSend, Result, StaticEnv,
    crypto::CryptoProvider,
};
use rustls_pki_types::{PrivatePkcs8KeyDer, pem::PemObject};

use crate::{Env, web::Web};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);
/// A machine that has a metadata service answers at once, and any other never does.
const METADATA_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
struct Machine {
    env: Env,
    web: Option<Web>,
}

/// On the library that TLS uses anyway.
#[derive(Debug)]
struct Crypto;

pub(super) fn context(env: &Env, web: Option<Web>) -> Context {
    let machine = Machine { env: env.clone(), web };
    let set = env.iter().filter(|(_, value)| !value.is_empty());
    let variables = StaticEnv {
        home_dir: env.get("HOME").map(Into::into),
        envs: set.map(|(name, value)| (name.clone(), value.clone())).collect(),
    };
    Context::new()
        .with_env(variables)
        .with_file_read(machine.clone())
        .with_http_send(machine.clone())
        .with_command_execute(machine)
        .with_crypto(Crypto)
}

impl fmt::Debug for Machine {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Machine")
    }
}

impl FileRead for Machine {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        Ok(std::fs::read(path)?)
    }
}

impl HttpSend for Machine {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        let web = self.web.as_ref().ok_or(Error::unexpected("there is no network here"))?;
        let response = if request.uri().scheme_str() == Some("https") {
            web.execute(request).await
        } else {
            let sending = tokio::time::timeout(METADATA_TIMEOUT, web.execute(request));
            sending.await.map_err(|_| Error::unexpected("no metadata service answers"))?
        };
        response.map_err(|problem| Error::unexpected(String::from(problem)))
    }
}

impl CommandExecute for Machine {
    /// It runs at the root, so that no file of a project can stand in for the program.
    async fn command_execute<'a>(
        &'a self,
        program: &'a str,
        arguments: &'a [&'a str],
    ) -> Result<CommandOutput> {
        let mut command = tokio::process::Command::new(program);
        command.args(arguments).env_clear().envs(self.env.iter()).current_dir("/");
        let running = command.stdin(Stdio::null()).kill_on_drop(true).output();
        let output = tokio::time::timeout(COMMAND_TIMEOUT, running).await;
        let output =
            output.map_err(|_| Error::unexpected(format!("{program} took too long")))??;
        let status = output.status.code().unwrap_or(-1);
        Ok(CommandOutput { status, stdout: output.stdout, stderr: output.stderr })
    }
}

impl CryptoProvider for Crypto {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        sized(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        sized(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }

    fn rsa_pkcs1v15_sha256_sign(&self, pem: &[u8], message: &[u8]) -> Result<Vec<u8>> {
        let unusable = || Error::credential_invalid("the private key is no RSA key in PKCS #8");
        let der = PrivatePkcs8KeyDer::from_pem_slice(pem).map_err(|_| unusable())?;
        let key =
            signature::RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()).map_err(|_| unusable())?;
        let mut signed = vec![0; key.public_modulus_len()];
        key.sign(&signature::RSA_PKCS1_SHA256, &SystemRandom::new(), message, &mut signed)
            .map_err(|_| unusable())?;
        Ok(signed)
    }
}

fn sized<const N: usize>(bytes: impl AsRef<[u8]>) -> Result<[u8; N]> {
    bytes.as_ref().try_into().map_err(|_| Error::unexpected("a hash has the wrong length"))
}
