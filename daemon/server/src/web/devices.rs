//! `devices.json`: the paired devices, and where they expect the web UI. It has only hashes of their
//! credentials. It is read at each use, so deleting it unpairs them all.

use std::{
    fs,
    io::{self, ErrorKind::NotFound},
    path::{Path, PathBuf},
};

use agentd_platform::blocking;
use agentd_protocol::{
    Device, Error, ErrorKind, RevokeDeviceParams,
    disk::{self, PRIVATE_MODE},
    json::to_value,
    now_ms,
    text::clip,
};
use agentd_secrets::files::DEVICES;
use serde::{Deserialize, Serialize};

/// Every device's credential starts with it, and no link's token does.
pub const CREDENTIAL_PREFIX: &str = "agentd-device-";
const VERSION: u32 = 1;
const MAX_DEVICES: usize = 32;
const MAX_NAME_CHARS: usize = 60;
/// A device that connects again within this time causes no write.
const SEEN_STEP_MS: u64 = 60_000;

#[derive(Clone)]
pub struct DeviceStore {
    path: PathBuf,
}

/// How the web UI was last switched on while a device was paired.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listener {
    pub address: String,
    pub hosts: Vec<String>,
    pub cwd: Option<PathBuf>,
    /// False after `web/stop`.
    pub is_on: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Stored {
    version: u32,
    listener: Option<Listener>,
    devices: Vec<StoredDevice>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct StoredDevice {
    #[serde(flatten)]
    device: Device,
    /// Of its credential.
    blake3: String,
}

impl DeviceStore {
    pub fn new(home: &Path) -> Self {
        Self { path: home.join(DEVICES) }
    }

    pub async fn list(&self) -> Result<Vec<Device>, Error> {
        Ok(self.load().await?.devices.into_iter().map(|stored| stored.device).collect())
    }

    /// `None` unless a device is paired.
    pub async fn listener(&self) -> Result<Option<Listener>, Error> {
        let stored = self.load().await?;
        Ok(if stored.devices.is_empty() { None } else { stored.listener })
    }

    /// It is kept only while a device is paired.
    pub async fn remember(&self, listener: Listener) -> Result<(), Error> {
        if self.listener().await?.is_none_or(|known| known == listener) {
            return Ok(());
        }
        self.change(|stored| {
            stored.listener = Some(listener);
            Ok(())
        })
        .await
    }

    /// Returns the new device's credential, which is not kept.
    pub async fn add(&self, name: &str, listener: Listener) -> Result<String, Error> {
        let random = || uuid::Uuid::new_v4().simple().to_string();
        let credential = format!("{CREDENTIAL_PREFIX}{}{}", random(), random());
        let device = Device {
            device_id: random()[..8].into(),
            name: plain_name(name),
            paired: now_ms(),
            seen: now_ms(),
        };
        let new = StoredDevice { device, blake3: hash(&credential) };
        self.change(|stored| {
            if stored.devices.len() >= MAX_DEVICES {
                let problem = format!(
                    "{MAX_DEVICES} devices are paired; `agentctl web revoke DEVICE` makes room"
                );
                return Err(Error::new(ErrorKind::Limit, problem));
            }
            stored.devices.push(new);
            stored.listener = Some(listener);
            Ok(credential)
        })
        .await
    }

    /// The id of the device that has this credential, which is noted as seen.
    pub async fn recognise(&self, credential: &str) -> Result<Option<String>, Error> {
        let hash = hash(credential);
        let found = self.load().await?.devices.into_iter().find(|stored| stored.blake3 == hash);
        let Some(StoredDevice { device, .. }) = found else { return Ok(None) };
        if now_ms().abs_diff(device.seen) > SEEN_STEP_MS {
            let noting = self.change(move |stored| {
                if let Some(stored) = stored.devices.iter_mut().find(|it| it.blake3 == hash) {
                    stored.device.seen = now_ms();
                }
                Ok(())
            });
            // A full disk must not lock the user out.
            if let Err(error) = noting.await {
                tracing::warn!("{error}");
            }
        }
        Ok(Some(device.device_id))
    }

    /// Returns those that it has removed.
    pub async fn revoke(&self, params: RevokeDeviceParams) -> Result<Vec<Device>, Error> {
        if params.all == params.device.is_some() {
            return Err(Error::new(ErrorKind::InvalidParams, "give either `device` or `all`"));
        }
        self.change(move |stored| {
            let is_meant = |it: &mut StoredDevice| {
                let Device { device_id, name, .. } = &it.device;
                params.device.as_ref().is_none_or(|wanted| wanted == device_id || wanted == name)
            };
            let revoked =
                Vec::from_iter(stored.devices.extract_if(.., is_meant).map(|it| it.device));
            if let Some(wanted) = &params.device
                && revoked.len() != 1
            {
                let (kind, count) = match revoked.len() {
                    0 => (ErrorKind::NotFound, "no paired device"),
                    _ => (ErrorKind::InvalidParams, "more than one device"),
                };
                let wanted = clip(wanted, 200);
                let problem =
                    format!("{wanted:?} names {count}; `agentctl web devices` has their ids");
                return Err(Error::new(kind, problem));
            }
            Ok(revoked)
        })
        .await
    }

    async fn load(&self) -> Result<Stored, Error> {
        let store = self.clone();
        blocking(move || store.read()).await
    }

    /// Nothing is written if `change` fails. The lock keeps another daemon of this home from undoing a revocation.
    async fn change<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Stored) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let store = self.clone();
        blocking(move || {
            let path = &store.path;
            let unwritable = |error: io::Error| {
                let problem = format!("cannot write {}: {error}; check the disk", path.display());
                Error::new(ErrorKind::Failed, problem)
            };
            let lock = disk::append_privately(&path.with_extension("lock")).map_err(unwritable)?;
            lock.lock().map_err(unwritable)?;
            let mut stored = store.read()?;
            let outcome = change(&mut stored)?;
            let text = format!("{:#}\n", to_value(&stored));
            disk::replace(path, PRIVATE_MODE, &text).map_err(unwritable)?;
            Ok(outcome)
        })
        .await
    }

    fn read(&self) -> Result<Stored, Error> {
        let unreadable = |cause: String| {
            let path = self.path.display();
            let problem =
                format!("cannot read {path}: {cause}; delete it to pair all devices anew");
            Error::new(ErrorKind::Config, problem)
        };
        let bytes = match fs::read(&self.path) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == NotFound => {
                return Ok(Stored { version: VERSION, listener: None, devices: Vec::new() });
            }
            Err(error) => return Err(unreadable(error.to_string())),
        };
        let value: serde_json::Value =
            serde_json::from_slice(&bytes).map_err(|error| unreadable(error.to_string()))?;
        if value["version"].as_u64().is_some_and(|version| version > VERSION.into()) {
            return Err(unreadable("a newer agentd has written it".into()));
        }
        serde_json::from_value(value).map_err(|error| unreadable(error.to_string()))
    }
}

/// A credential has 244 random bits, so its hash needs no salt, and comparing hashes gives nothing away.
fn hash(credential: &str) -> String {
    blake3::hash(credential.as_bytes()).to_string()
}

fn plain_name(given: &str) -> String {
    let words = given.split(|it: char| it.is_whitespace() || it.is_control());
    let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    if line.is_empty() { "device".into() } else { line.chars().take(MAX_NAME_CHARS).collect() }
}
