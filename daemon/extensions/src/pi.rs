//! What Pi's extensions need: Node, Pi's own packages, and our host, which is a native extension.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use agentd_config::{Env, packages::Download, unwritable};
use agentd_platform::blocking;
use agentd_protocol::{Changed, Error, disk::create_private_folder};
use tokio::{process::Command, time::timeout};

use crate::extension::Trouble;

pub(crate) const START_PATIENCE: Duration = Duration::from_secs(30);
pub const PACKAGE: &str = "@earendil-works/pi-coding-agent";
pub const PACKAGE_VERSION: &str = "1.10.0";
const HOST: &str = include_str!("../../../clients/pi-host/dist/host.mjs");
const MODULES: &str = "AGENTD_PI_MODULES";
const OLDEST_NODE: [u32; 2] = [22, 19];

/// Only a person's word, or the command that does nothing else, may lead here.
pub async fn install_modules(home: &Path, env: Env) -> Result<Changed, Error> {
    let path = own_modules(home);
    if !has_modules(&path) {
        let download = Download::new(&path, env)?;
        download.npm_install(&format!("{PACKAGE}@{PACKAGE_VERSION}")).await?;
        let moved = create_private_folder(path.parent().unwrap_or(&path))
            .and_then(|()| fs::rename(download.folder(), &path));
        // Another session may have been quicker.
        moved.or_else(
            |error| if has_modules(&path) { Ok(()) } else { Err(unwritable(&path)(error)) },
        )?;
    }
    Ok(Changed { path, message: format!("{PACKAGE} {PACKAGE_VERSION} is installed") })
}

pub(crate) async fn host(home: &Path, cwd: &Path, env: &Env) -> Result<Command, Trouble> {
    let node = || {
        let mut node = Command::new("node");
        node.env_clear().envs(env.iter());
        node
    };
    check_node(node()).await?;
    let modules =
        match env.get(MODULES).filter(|folder| !folder.is_empty()).map(|folder| cwd.join(folder)) {
            Some(named) if has_modules(&named) => named,
            Some(named) => {
                return Err(format!(
                    "{MODULES} names {}, which has no node_modules/{PACKAGE}",
                    named.display()
                )
                .into());
            }
            None => Some(own_modules(home))
                .filter(|own| has_modules(own))
                .ok_or(Trouble::NoPiModules)?,
        };
    let path = home.join("pi/host.mjs");
    let script =
        blocking(move || write_host(&path).map_err(unwritable(&path)).map(|()| path.clone()))
            .await
            .map_err(|error| error.message)?;
    let mut command = node();
    command.arg(script).env(MODULES, modules);
    Ok(command)
}

async fn check_node(mut node: Command) -> Result<(), String> {
    let asked = timeout(
        START_PATIENCE,
        node.arg("--version").stdin(Stdio::null()).kill_on_drop(true).output(),
    )
    .await;
    let said = asked
        .ok()
        .and_then(Result::ok)
        .map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned());
    let numbers = |said: &String| {
        said.trim_start_matches('v')
            .split('.')
            .map_while(|part| part.parse().ok())
            .collect::<Vec<u32>>()
    };
    let [major, minor] = OLDEST_NODE;
    match said {
        Some(said) if numbers(&said)[..] >= OLDEST_NODE[..] => Ok(()),
        Some(said) => Err(format!(
            "Pi's extensions need Node {major}.{minor} or later, and `node` is {said}; install a newer one from nodejs.org"
        )),
        None => Err(format!(
            "Pi's extensions need Node {major}.{minor} or later, and there is no `node` on the PATH; install it from nodejs.org"
        )),
    }
}

fn write_host(path: &Path) -> std::io::Result<()> {
    if fs::read(path).is_ok_and(|there| there == HOST.as_bytes()) {
        return Ok(());
    }
    let folder = path.parent().unwrap_or(path);
    create_private_folder(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(HOST.as_bytes())?;
    Ok(draft.persist(path).map(drop)?)
}

fn own_modules(home: &Path) -> PathBuf {
    home.join("pi").join(PACKAGE_VERSION)
}

fn has_modules(folder: &Path) -> bool {
    folder.join("node_modules").join(PACKAGE).join("package.json").is_file()
}
