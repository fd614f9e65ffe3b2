//! Downloads a package with git or npm, into a folder that goes unless it is kept.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use agentd_protocol::{Error, ErrorKind, text::clip};
use serde_json::Value;
use tempfile::TempDir;
use tokio::{process::Command, time::timeout};

use super::{REVISION, ROOT, Source};
use crate::{Env, edit::unwritable, programs::manifest};

const PATIENCE: Duration = Duration::from_secs(600);
const MAX_ERROR_BYTES: usize = 1500;
const PREFIX: &str = ".agentd-fetch-";
/// A folder this old was left by a crash.
const STALE: Duration = Duration::from_secs(7 * 24 * 3600);
const SCRIPTS: [&str; 3] = ["preinstall", "install", "postinstall"];
/// A package's own `.npmrc` could name another program as git.
const NPM_FLAGS: [&str; 7] = [
    "--omit=dev",
    "--omit=peer",
    "--legacy-peer-deps",
    "--no-audit",
    "--no-fund",
    "--no-update-notifier",
    "--git=git",
];

pub struct Download {
    stage: TempDir,
    env: Env,
    pub revision: String,
}

impl Download {
    /// `near` is where it may be moved to, which need not exist yet.
    pub fn new(near: &Path, env: Env) -> Result<Self, Error> {
        let parent = near.ancestors().find(|folder| folder.is_dir()).unwrap_or(near);
        for old in parent.read_dir().into_iter().flatten().flatten() {
            let age = old
                .metadata()
                .and_then(|folder| folder.modified())
                .ok()
                .and_then(|at| at.elapsed().ok());
            if old.file_name().to_string_lossy().starts_with(PREFIX)
                && age.is_some_and(|age| age > STALE)
            {
                let _ = fs::remove_dir_all(old.path());
            }
        }
        let stage = tempfile::Builder::new()
            .prefix(PREFIX)
            .tempdir_in(parent)
            .map_err(unwritable(parent))?;
        let download = Self { stage, env, revision: String::new() };
        fs::create_dir(download.folder()).map_err(unwritable(parent))?;
        Ok(download)
    }

    pub fn folder(&self) -> PathBuf {
        self.stage.path().join("new")
    }

    /// For what it replaces, which then goes with it.
    pub fn attic(&self) -> PathBuf {
        self.stage.path().join("old")
    }

    pub fn root(&self) -> PathBuf {
        let root = self.folder().join(ROOT);
        root.canonicalize().unwrap_or(root)
    }

    /// No code of the package runs.
    pub async fn fetch(mut self, source: &Source, locked: Option<&str>) -> Result<Self, Error> {
        self.revision = match source {
            Source::Git { url, reference } => {
                self.clone_at(url, locked.or(reference.as_deref())).await?
            }
            Source::Npm { name, version } => {
                self.unpack(&format!(
                    "{name}@{}",
                    locked.or(version.as_deref()).unwrap_or("latest")
                ))
                .await?
            }
            Source::Tarball(path) if path.is_file() => {
                self.unpack(&format!("file:{}", path.display())).await?
            }
            Source::Tarball(path) | Source::Path(path) => {
                return Err(Error::new(
                    ErrorKind::NotFound,
                    format!("there is no package at {}", path.display()),
                ));
            }
        };
        fs::write(self.folder().join(REVISION), &self.revision)
            .map_err(unwritable(&self.folder()))?;
        Ok(self)
    }

    pub async fn npm_install(&self, spec: &str) -> Result<(), Error> {
        // Without one, npm would look for a project further up.
        fs::write(self.folder().join("package.json"), "{}").map_err(unwritable(&self.folder()))?;
        self.npm(&self.folder(), &["install", "--ignore-scripts", "--", spec]).await
    }

    /// Each as `NAME STAGE: COMMAND`.
    pub fn scripts(&self) -> Vec<String> {
        let project = self.project();
        let root = self.root();
        let lock = fs::read(project.join("node_modules/.package-lock.json")).unwrap_or_default();
        let lock: Value = serde_json::from_slice(&lock).unwrap_or_default();
        let installed = lock["packages"].as_object().into_iter().flatten();
        let with_script = installed
            .filter(|(_, about)| about["hasInstallScript"] == true)
            .map(|(path, _)| project.join(path));
        let mut folders: Vec<_> = with_script
            .filter(|folder| !folder.canonicalize().is_ok_and(|real| real == root))
            .collect();
        folders.insert(0, root);
        let of = |folder: PathBuf| {
            let manifest = manifest(&folder).unwrap_or_default();
            let name = manifest["name"].as_str().unwrap_or(ROOT).to_owned();
            let builds = folder.join("binding.gyp").exists().then_some("node-gyp rebuild");
            SCRIPTS.map(|stage| {
                let implied = if stage == "install" { builds } else { None };
                let command = manifest["scripts"][stage].as_str().or(implied)?;
                Some(format!("{name} {stage}: {}", clip(command, 300)))
            })
        };
        folders.into_iter().flat_map(of).flatten().collect()
    }

    pub async fn run_scripts(&self) -> Result<(), Error> {
        self.npm(&self.project(), &["rebuild", "--ignore-scripts=false"]).await
    }

    /// The folder that npm has worked in.
    fn project(&self) -> PathBuf {
        if self.folder().join(ROOT).is_symlink() { self.folder() } else { self.root() }
    }

    async fn unpack(&self, spec: &str) -> Result<String, Error> {
        self.npm_install(spec).await?;
        let added = manifest(&self.folder()).unwrap_or_default();
        let name = added["dependencies"].as_object().and_then(|all| all.keys().next());
        let name = name.ok_or(Error::new(ErrorKind::Failed, "npm installed nothing"))?;
        symlink(Path::new("node_modules").join(name), self.folder().join(ROOT))
            .map_err(unwritable(&self.folder()))?;
        Ok(manifest(&self.root()).unwrap_or_default()["version"]
            .as_str()
            .unwrap_or_default()
            .into())
    }

    async fn clone_at(&self, url: &str, reference: Option<&str>) -> Result<String, Error> {
        self.run(
            "git",
            &self.folder(),
            &["clone", "--quiet", "--no-checkout", "--filter=blob:none", "--", url, ROOT],
        )
        .await?;
        let (root, reference) = (self.root(), reference.unwrap_or("HEAD"));
        let mut commit = None;
        for name in [reference.into(), format!("origin/{reference}")] {
            let wanted = format!("{name}^{{commit}}");
            commit = commit.or(self
                .run("git", &root, &["rev-parse", "--verify", "--end-of-options", &wanted])
                .await
                .ok());
        }
        let missing = format!("{url} has no tag, branch or commit {reference:?}");
        let commit = commit.ok_or(Error::new(ErrorKind::NotFound, missing))?;
        self.run(
            "git",
            &root,
            &["-c", "core.hooksPath=/dev/null", "checkout", "--quiet", "--detach", &commit],
        )
        .await?;
        fs::remove_dir_all(root.join(".git")).map_err(unwritable(&root))?;
        let manifest = manifest(&root).map_err(|problem| Error::new(ErrorKind::Failed, problem))?;
        if manifest["dependencies"].as_object().is_some_and(|all| !all.is_empty()) {
            self.npm(&root, &["install", "--ignore-scripts"]).await?;
        }
        Ok(commit)
    }

    async fn npm(&self, project: &Path, arguments: &[&str]) -> Result<(), Error> {
        let prefix = format!("--prefix={}", project.display());
        self.run("npm", project, &[&NPM_FLAGS[..], &[&prefix], arguments].concat()).await.map(drop)
    }

    async fn run(&self, program: &str, cwd: &Path, arguments: &[&str]) -> Result<String, Error> {
        let mut command = Command::new(program);
        let env = self.env.iter().filter(|(name, _)| {
            !matches!(&***name, "GIT_DIR" | "GIT_WORK_TREE" | "GIT_INDEX_FILE")
        });
        command
            .args(arguments)
            .current_dir(cwd)
            .env_clear()
            .envs(env)
            .env("GIT_TERMINAL_PROMPT", "0");
        let running = command.stdin(Stdio::null()).process_group(0).kill_on_drop(true).output();
        let problem = match timeout(PATIENCE, running).await {
            Ok(Ok(output)) if output.status.success() => {
                return Ok(String::from_utf8_lossy(&output.stdout).trim().into());
            }
            Ok(Ok(output)) => format!(
                "{program} failed: {}",
                clip(String::from_utf8_lossy(&output.stderr).trim(), MAX_ERROR_BYTES)
            ),
            Ok(Err(error)) => format!("cannot run {program} ({error}); install it"),
            Err(_) => format!("{program} took over {PATIENCE:?}; check the network"),
        };
        Err(Error::new(ErrorKind::Failed, problem))
    }
}
