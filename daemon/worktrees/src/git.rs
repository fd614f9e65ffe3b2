//! Runs git, outside or inside a sandbox. Unless a command asks for them, hooks do not run.

use std::{
    collections::BTreeMap,
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    fs::File,
    io::Write,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use agentd_platform::{Confinement, Processes, blocking};
use agentd_protocol::{disk::create_private_folder, text::clip};
use agentd_secrets::Secrets;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Command,
};

use crate::{Result, failed, locks::Lock, unwritable};

const TIME_LIMIT: Duration = Duration::from_secs(600);
const MAX_SHOWN_BYTES: usize = 4000;
/// They would have git miss a change, start a program of its own accord, or enter a submodule.
const SETTINGS: [&str; 8] = [
    "core.fsmonitor=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.safecrlf=false",
    "submodule.recurse=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "color.ui=false",
];
/// A frontend that was started from a git hook has these, and they name another repository.
const LOCATING: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_NAMESPACE",
];
/// A sandbox gives a command no input and one pipe. So the input comes from the file `$0`, and what
/// the command says on its standard error follows its output, after [`ERRORS_FOLLOW`].
const THROUGH_ONE_PIPE: &str = r#"{ errors=$("$@" <"$0" 2>&1 >&3 3>&-); status=$?; } 3>&1
printf '\0agentd-errors\0%s' "$errors"; exit $status"#;
const ERRORS_FOLLOW: &[u8] = b"\0agentd-errors\0";

pub type Env = Arc<BTreeMap<String, String>>;
type TermsIn = dyn Fn(&Path) -> Result<CommandTerms> + Send + Sync;
type SecretsIn = dyn Fn(&Path) -> Result<Secrets> + Send + Sync;
type ProvenanceOf = dyn Fn(&Path, &[PathBuf]) -> Result<Provenance> + Send + Sync;

/// What a session brings to the work on worktrees.
#[derive(Clone)]
pub struct Toolkit {
    /// The user's own, for git outside the sandbox.
    pub env: Env,
    pub processes: Processes,
    /// Commands can read this folder, and not write it.
    pub input_folder: PathBuf,
    /// For the checkout with this root. It may read files.
    pub terms_in: Arc<TermsIn>,
    /// For the worktree with this root, from the files of these sessions. It reads files.
    pub provenance: Arc<ProvenanceOf>,
    /// For the checkout with this root. It reads files.
    pub secrets_in: Arc<SecretsIn>,
    pub is_secret: Arc<dyn Fn(&Path) -> bool + Send + Sync>,
    /// Whether this very file or folder is one that its tool makes again.
    pub is_cache: fn(&Path) -> bool,
}

/// How a worktree's files came to be. Each is named from its root.
#[derive(Default)]
pub struct Provenance {
    /// Those whose text a model wrote out. They are work even in a folder that looks like a cache.
    pub written: BTreeSet<PathBuf>,
    /// Those that only a check has made.
    pub of_checks: BTreeSet<PathBuf>,
    /// Secret files, and their copies.
    pub secrets: BTreeSet<PathBuf>,
}

/// What commands in one checkout are held to. With the sandbox off, both are `None`.
pub struct CommandTerms {
    pub env: Env,
    /// For git itself, which has to read and write every file of the checkout.
    pub for_files: Option<Arc<Confinement>>,
    /// For commit hooks, which get no more than the agent's commands do.
    pub for_hooks: Option<Arc<Confinement>>,
}

#[derive(Clone)]
pub(crate) struct Git {
    folder: PathBuf,
    env: Env,
    variables: Vec<(&'static str, OsString)>,
    sandbox: Option<(Toolkit, Arc<Confinement>)>,
}

pub(crate) struct Invocation<'a> {
    git: &'a Git,
    program: &'static str,
    arguments: Vec<OsString>,
    input: Vec<u8>,
    has_hooks: bool,
    lock: Option<&'a Lock>,
}

pub(crate) struct Output {
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Git {
    pub fn new(folder: &Path, env: &Env) -> Self {
        Self { folder: folder.into(), env: env.clone(), variables: Vec::new(), sandbox: None }
    }

    pub fn confined(self, toolkit: &Toolkit, confinement: Option<Arc<Confinement>>) -> Self {
        Self { sandbox: confinement.map(|confinement| (toolkit.clone(), confinement)), ..self }
    }

    /// The same for the repository in another folder.
    pub fn at(&self, folder: &Path) -> Self {
        Self { folder: folder.into(), variables: Vec::new(), ..self.clone() }
    }

    pub fn with(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name, value.as_ref().into()));
        self
    }

    pub fn run(&self, arguments: &[&str]) -> Invocation<'_> {
        self.program("git", arguments)
    }

    /// Another program, in the same folder and under the same terms.
    pub fn program(&self, program: &'static str, arguments: &[&str]) -> Invocation<'_> {
        Invocation {
            git: self,
            program,
            arguments: arguments.iter().map(Into::into).collect(),
            input: Vec::new(),
            has_hooks: false,
            lock: None,
        }
    }
}

impl<'a> Invocation<'a> {
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.arguments.push(argument.as_ref().into());
        self
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    pub fn with_hooks(self, has_hooks: bool) -> Self {
        Self { has_hooks, ..self }
    }

    /// The process shares the lock, so that it stays taken if the process outlives the daemon.
    pub fn holding(self, lock: &'a Lock) -> Self {
        Self { lock: Some(lock), ..self }
    }

    /// A failure of the command is an error.
    pub async fn bytes(self) -> Result<Vec<u8>> {
        let name = self.name();
        let output = self.output().await?;
        if !output.has_succeeded() {
            return Err(failed(format!("`{name}` failed: {}", output.complaint())));
        }
        Ok(output.stdout)
    }

    pub async fn done(self) -> Result<()> {
        self.bytes().await.map(drop)
    }

    pub async fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes().await?).trim_end().into())
    }

    /// For a command that prints paths, each ended by a NUL.
    pub async fn paths(self) -> Result<Vec<PathBuf>> {
        Ok(fields(&self.bytes().await?).map(path_of).collect())
    }

    /// For a command that fails where there is no answer.
    pub async fn answer(self) -> Result<Option<String>> {
        let output = self.output().await?;
        let text = String::from_utf8_lossy(&output.stdout).trim_end().into();
        Ok(if output.has_succeeded() { Some(text) } else { None })
    }

    pub async fn output(self) -> Result<Output> {
        let name = self.name();
        let git = self.git;
        let running = async {
            match &git.sandbox {
                Some((toolkit, confinement)) => self.inside(toolkit, confinement).await,
                None => self.outside().await,
            }
        };
        agentd_platform::awake::timeout(TIME_LIMIT, running)
            .await
            .ok_or_else(|| failed(format!("`{name}` took over {} s", TIME_LIMIT.as_secs())))?
    }

    /// The daemon does not end this process, so a crash never leaves half of a change to a branch.
    async fn outside(self) -> Result<Output> {
        let cannot_run = |error| self.cannot_run(error);
        let stdin = match self.lock {
            Some(lock) => lock.file().try_clone().map(File::into).map_err(cannot_run)?,
            None => Stdio::piped(),
        };
        let mut command = self.command(Command::new(self.program));
        command.process_group(0).stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(cannot_run)?;
        let stdin = child.stdin.take();
        let writing = async {
            if let Some(mut stdin) = stdin {
                // A command that stops reading says why in its own words.
                let _ = stdin.write_all(&self.input).await;
            }
        };
        let ((), output) = tokio::join!(writing, child.wait_with_output());
        let output = output.map_err(cannot_run)?;
        let stderr = String::from_utf8_lossy(&output.stderr).into();
        Ok(Output { code: output.status.code(), stdout: output.stdout, stderr })
    }

    async fn inside(mut self, toolkit: &Toolkit, confinement: &Arc<Confinement>) -> Result<Output> {
        let mut input_file = None;
        if !self.input.is_empty() {
            let input = std::mem::take(&mut self.input);
            let folder = toolkit.input_folder.clone();
            let write = move || {
                create_private_folder(&folder).map_err(unwritable(&folder))?;
                let mut file = tempfile::NamedTempFile::with_prefix_in("result-git-", &folder)
                    .map_err(unwritable(&folder))?;
                file.write_all(&input).map_err(unwritable(&folder))?;
                Ok(file)
            };
            input_file = Some(blocking(write).await?);
        }
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", THROUGH_ONE_PIPE]);
        shell.arg(input_file.as_ref().map_or("/dev/null".as_ref(), |file| file.path()));
        shell.arg(self.program);
        let cannot_run = |error| self.cannot_run(error);
        let started = toolkit.processes.spawn_in(confinement, self.command(shell)).await;
        let (mut group, mut pipe) = started.map_err(cannot_run)?;
        let mut stdout = Vec::new();
        pipe.read_to_end(&mut stdout).await.map_err(cannot_run)?;
        let code = group.wait().await.map_err(cannot_run)?.code();
        let mark = stdout.windows(ERRORS_FOLLOW.len()).rposition(|part| part == ERRORS_FOLLOW);
        let errors = stdout.split_off(mark.unwrap_or(0));
        let errors = errors.strip_prefix(ERRORS_FOLLOW).unwrap_or(&errors);
        Ok(Output { code, stdout, stderr: String::from_utf8_lossy(errors).into() })
    }

    fn command(&self, mut command: Command) -> Command {
        let Git { folder, env, variables, .. } = self.git;
        command.current_dir(folder).env_clear();
        command.envs(env.iter().filter(|(name, _)| !LOCATING.contains(&name.as_str())));
        command.env("GIT_TERMINAL_PROMPT", "0").env("GIT_EDITOR", "true");
        command.envs(variables.iter().cloned());
        if self.program == "git" {
            for setting in SETTINGS {
                command.args(["-c", setting]);
            }
            if !self.has_hooks {
                command.args(["-c", "core.hooksPath=/dev/null"]);
            }
        }
        command.args(&self.arguments);
        command
    }

    fn name(&self) -> String {
        let mut words = self.arguments.iter().map(|word| word.to_string_lossy());
        let verb = words.find(|word| !word.starts_with('-') && !word.contains('='));
        format!("{} {}", self.program, verb.unwrap_or_default())
    }

    fn cannot_run(&self, error: std::io::Error) -> agentd_protocol::Error {
        let Self { program, git, .. } = self;
        if !git.folder.is_dir() {
            return failed(format!("{} no longer exists; move it back", git.folder.display()));
        }
        failed(format!("cannot run {program} ({error}); check that it is installed"))
    }
}

impl Output {
    pub fn has_succeeded(&self) -> bool {
        self.code == Some(0)
    }

    pub fn complaint(&self) -> String {
        let all = format!("{}\n{}", String::from_utf8_lossy(&self.stdout), self.stderr);
        clip(all.trim(), MAX_SHOWN_BYTES).into()
    }
}

/// The parts of an output that `-z` has ended by NULs.
pub(crate) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

pub(crate) fn path_of(field: &[u8]) -> PathBuf {
    OsStr::from_bytes(field).into()
}

/// As `-z --stdin` takes them.
pub(crate) fn listed(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<u8> {
    let mut list = Vec::new();
    for path in paths {
        list.extend(path.as_ref().as_os_str().as_bytes());
        list.push(0);
    }
    list
}
