//! What a session's commands may write, read and connect to, as a policy for the sandbox.

use std::{
    collections::BTreeMap,
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_platform::{Access, PathPattern, Planner, Policy, ignores_case, resolve, resolve_from};
use agentd_protocol::{disk::create_private_folder, git_folders, socket::digest};
use agentd_secrets::files::{AGENT_HOMES, DEVICES, PUBLIC_IN_SSH, stores};
use agentd_shell::Repository;

use super::toolchains::Toolchains;
use crate::permissions::{Places, Rules};

/// In a project: what makes agents, editors and git run something, outside any sandbox.
const CONFIGURATION: [&str; 19] = [
    ".agentd",
    ".pi",
    ".agents",
    ".claude",
    ".codex",
    ".cursor",
    ".gemini",
    ".opencode",
    "opencode.json",
    "opencode.jsonc",
    ".mcp.json",
    ".vscode",
    ".idea",
    ".zed",
    ".devcontainer",
    ".husky",
    ".pre-commit-config.yaml",
    "lefthook.yml",
    ".lefthook.yml",
];
/// In a home that is itself the project, they stay read-only even while they do not exist.
const STARTUP_FILES: [&str; 11] = [
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".profile",
    ".zshrc",
    ".zshenv",
    ".zprofile",
    ".gitconfig",
    ".config",
    ".local",
    "Library/LaunchAgents",
];
/// Of our home and Pi's, all the rest is hidden: it has keys, conversations and copies of files.
const SHOWN_IN_HOME: [&str; 11] = [
    "output",
    "skills",
    "prompts",
    "agents",
    "extensions",
    "packages",
    "npm",
    "git",
    "bin",
    "AGENTS.md",
    "CLAUDE.md",
];
const DECIDING_IN_HOME: [&str; 6] =
    ["settings.json", "trust.json", "verify.json", "mcp.json", "approvals", DEVICES];
/// The sockets of databases, and those by which names are looked up and lines are logged.
const DATABASES: [&str; 6] = [
    "/run/postgresql",
    "/run/mysqld",
    "/run/redis",
    "/run/valkey",
    "/run/memcached",
    "/var/lib/mysql",
];
const SYSTEM_SERVICES: [&str; 7] = [
    "/run/nscd",
    "/run/systemd/resolve",
    "/run/systemd/userdb",
    "/run/systemd/journal",
    "/run/avahi-daemon",
    "/var/lib/sss/pipes",
    "/nix/var/nix/daemon-socket",
];
/// These name a socket through which a command could act outside, or use the user's keys.
const SOCKET_VARIABLES: [&str; 9] = [
    "AGENTD_SOCKET",
    "DOCKER_HOST",
    "CONTAINER_HOST",
    "SSH_AUTH_SOCK",
    "DBUS_SESSION_BUS_ADDRESS",
    "TMUX",
    "NVIM",
    "VSCODE_IPC_HOOK_CLI",
    "KITTY_LISTEN_ON",
];
const SOCKETS: [&str; 4] = [
    "/run/docker.sock",
    "/run/podman/podman.sock",
    "/run/dbus/system_bus_socket",
    "/run/systemd/private",
];
/// Such sockets in a temporary folder, where they would otherwise be open.
const SOCKET_NAMES: [&str; 19] = [
    "agentd-*",
    "agentd.sock",
    "docker*.sock",
    "podman*.sock",
    "containerd*.sock",
    "ssh-*",
    "S.gpg-agent*",
    "tmux-*",
    "uscreens",
    ".screen",
    "com.apple.launchd.*",
    "zellij-*",
    "dbus-*",
    ".X11-unix",
    ".ICE-unix",
    "wayland-*",
    "vscode-*",
    "nvim*",
    "emacs*",
];

/// In macOS's temporary folder. It says which program `/usr/bin/git` and the like start, outside too.
const XCRUN_CACHE: &str = "xcrun_db";

/// Its paths need not be real ones, but for those in `places`.
pub struct Layout {
    pub places: Places,
    pub env: Arc<BTreeMap<String, String>>,
    /// For their `deny` rules.
    pub rules: Rules,
    /// What the user has opened up.
    pub writable: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    /// By `allow` rules, which are not meant to open the credentials in a folder.
    pub opened: Vec<PathBuf>,
    /// The git folder of a worktree or a submodule, which lies outside the project.
    pub git_folder: Option<PathBuf>,
    /// The branch that the project lands on, if it is a worktree of ours.
    pub target: Option<String>,
    /// It records what the user has allowed.
    pub session_file: Option<PathBuf>,
    pub socket: PathBuf,
    /// Where output is saved for the model to read.
    pub output_folder: PathBuf,
}

pub(super) struct Plan {
    layout: Arc<Layout>,
    purpose: Purpose,
    has_network: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Working,
    Reading,
    /// Working on a copy of the project, in a temporary folder.
    Copying,
    /// Git's own work on a worktree, which takes in every file of it and shows the model none.
    Merging,
    /// The commit of a landing, with its hooks. Those may use the stash, as landings take turns.
    Committing,
}

/// A policy that is being put together. Of two calls for one path, the later holds.
struct Draft<'a> {
    policy: Policy,
    places: &'a Places,
}

impl Layout {
    pub(super) fn for_working(self: &Arc<Self>, has_network: bool) -> Plan {
        Plan { layout: self.clone(), purpose: Purpose::Working, has_network }
    }

    pub(super) fn for_reading(self: &Arc<Self>) -> Plan {
        Plan { layout: self.clone(), purpose: Purpose::Reading, has_network: false }
    }

    pub(super) fn for_copies(self: &Arc<Self>, has_network: bool) -> Plan {
        Plan { layout: self.clone(), purpose: Purpose::Copying, has_network }
    }

    pub(super) fn for_merging(self: &Arc<Self>) -> Plan {
        Plan { layout: self.clone(), purpose: Purpose::Merging, has_network: false }
    }

    pub(super) fn for_committing(self: &Arc<Self>, has_network: bool) -> Plan {
        Plan { layout: self.clone(), purpose: Purpose::Committing, has_network }
    }

    /// A copy shares what cargo has built.
    fn close_project(&self, draft: &mut Draft) {
        let project = &self.places.project;
        for (place, access) in &mut draft.policy.places {
            let is_within = place.starts_with(project) || Some(place) == self.git_folder.as_ref();
            if is_within && *access == Access::Write {
                *access = Access::Read;
            }
        }
        draft.policy.git_settings = None;
        let built = project.join("target");
        if built.join("CACHEDIR.TAG").exists() && !built.is_symlink() {
            draft.set([built], Access::Write);
        }
    }

    fn open_for_work(&self, draft: &mut Draft) {
        let Places { project, home, .. } = &self.places;
        draft.set(self.places.temporary_folders(), Access::Write);
        if cfg!(target_os = "macos") {
            draft.protect(self.places.temporary_folders().map(|folder| folder.join(XCRUN_CACHE)));
        }
        // A home may lie in a temporary folder, as in CI.
        draft.set(home, Access::Read);
        if let Some(toolchains) = self.toolchains() {
            draft.set(toolchains.caches(), Access::Write);
            draft.set(toolchains.scripts_in_cache(), Access::Read);
        }
        draft.set([project].into_iter().chain(&self.git_folder).chain(&self.opened), Access::Write);
        if let Some(home) = home.as_ref().filter(|&home| home == project) {
            let names =
                home.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
            let dotted = names.filter(|name| name.as_encoded_bytes().starts_with(b"."));
            for path in dotted.chain(STARTUP_FILES.map(Into::into)).map(|name| home.join(name)) {
                draft.policy.places.entry(path).or_insert(Access::Read);
            }
        }
    }

    fn protect_configuration(&self, draft: &mut Draft) {
        let Places { cwd, project, origin, .. } = &self.places;
        let folders = cwd.ancestors().take_while(|folder| folder.starts_with(project));
        for folder in folders {
            draft.protect(CONFIGURATION.map(|name| folder.join(name)));
        }
        // It may lie in a temporary folder.
        draft.protect(origin.clone());
    }

    fn protect_git_and_home(&self, draft: &mut Draft) {
        let project = &self.places.project;
        // While there is none, `git init` may make it. Once it is there, the sandbox is set up anew.
        let dot_git = project.join(".git");
        let is_folder = dot_git.symlink_metadata().map_or(true, |found| found.is_dir());
        draft
            .policy
            .places
            .insert(dot_git.clone(), if is_folder { Access::Write } else { Access::Read });
        if dot_git.exists()
            && let Some(repository) = Repository::around(project)
        {
            draft.protect(repository.configuration());
            draft.policy.git_settings = Some(resolve(&repository.settings_file()));
        }
        draft.protect(self.session_file.iter().chain([&self.socket]).cloned());
        // These may be links into the project, as with a repository of dotfiles.
        for home in &self.places.ours {
            draft.protect(DECIDING_IN_HOME.map(|name| home.join(name)));
        }
    }

    /// A worktree of ours shares its repository with the user. Its target moves only by a landing, and
    /// the stash is one stack for all checkouts, from which an agent would pop someone else's work.
    fn protect_shared_git(&self, draft: &mut Draft, purpose: Purpose) {
        let (Some(origin), Some(shared)) = (&self.places.origin, &self.git_folder) else { return };
        let mut files = Vec::new();
        if let Some(target) = &self.target {
            files.push(shared.join("refs/heads").join(target));
        }
        if purpose != Purpose::Committing {
            files.extend(["refs/stash", "logs/refs/stash"].map(|name| shared.join(name)));
        }
        if let Some(users) = git_folders::own(origin) {
            files.extend(["HEAD", "index"].map(|name| users.join(name)));
        }
        for file in files.iter().map(|file| resolve(file)) {
            let lock = file.with_added_extension("lock");
            draft.policy.unwritable.extend([PathPattern::new(&file), PathPattern::new(&lock)]);
        }
    }

    fn hide_credentials(&self, draft: &mut Draft) {
        if let (Some(home), Some(toolchains)) = (&self.places.home, self.toolchains()) {
            let has_npm_login = toolchains.npm_settings_without_login().is_some();
            let stores = stores().filter(|&store| store != ".npmrc" || has_npm_login);
            for store in stores {
                draft.hide(&home.join(store));
            }
            draft.set([toolchains.cargo_home().join("credentials.toml")], Access::Hidden);
            let ssh = home.join(".ssh");
            let in_ssh = ssh.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
            let is_public = |path: &PathBuf| {
                path.extension().is_some_and(|it| it == "pub")
                    || PUBLIC_IN_SSH.iter().any(|it| path.ends_with(it))
            };
            draft.show(in_ssh.filter(is_public));
        }
        let usual = self.places.home.iter().flat_map(|home| AGENT_HOMES.map(|it| home.join(it)));
        for home in self.places.ours.iter().cloned().chain(usual) {
            draft.hide(&home);
            draft.show(SHOWN_IN_HOME.map(|name| home.join(name)));
        }
        for place in [&self.places.project, &self.places.cwd] {
            if draft.policy.places.get(place) == Some(&Access::Hidden) {
                draft.set([place], Access::Read);
            }
        }
    }

    /// A rule for a bare name is about the user's files, and not about the system's or a cache's.
    fn apply_denials(&self, draft: &mut Draft) {
        let Places { project, home, .. } = &self.places;
        for denial in self.rules.denied_files() {
            let within = |folder: &Path| denial.path(&self.places, folder);
            let own = within(project);
            for path in self.places.twin(&own).into_iter().chain([own]) {
                let is_plain = !path.as_os_str().as_encoded_bytes().contains(&b'*');
                if denial.reads && is_plain && !draft.policy.may_write(&path) {
                    draft.set([&path], Access::Hidden);
                } else if denial.reads {
                    let folders = self.places.temporary_folders().chain(home.as_deref());
                    let paths = folders.map(within).chain([path.clone()]);
                    draft.policy.unreadable.extend(paths.map(|it| PathPattern::new(&it)));
                }
                if denial.writes {
                    draft.policy.unwritable.push(PathPattern::new(&path));
                }
            }
        }
        draft.policy.unreadable.dedup();
        let Policy { git_settings, unwritable, .. } = &mut draft.policy;
        git_settings.take_if(|file| unwritable.iter().any(|pattern| pattern.covers(file)));
    }

    fn closed_sockets(&self) -> Vec<PathBuf> {
        // As in `unix:///run/x`, `unix:path=/run/x,guid=1` and `/tmp/x,12,0`.
        let path_in = |value: &'_ String| -> Option<PathBuf> {
            Some(value[value.find('/')?..].split(',').next()?.into())
        };
        let named =
            SOCKET_VARIABLES.iter().filter_map(|name| self.env.get(*name)).filter_map(path_in);
        let all = named.chain(SOCKETS.map(Into::into)).chain([self.socket.clone()]);
        all.map(|socket| resolve(&socket)).collect()
    }

    fn toolchains(&self) -> Option<Toolchains<'_>> {
        Some(Toolchains { home: self.places.home.as_ref()?, env: &self.env })
    }

    /// For a sandbox that only reads. It is the same for every session of a project.
    fn own_temp(&self) -> PathBuf {
        let user = rustix::process::geteuid().as_raw();
        self.places.temp.join(format!("agentd-{user}-{:016x}", digest(&self.places.project)))
    }
}

impl Planner for Plan {
    fn policy(&self) -> Policy {
        let layout = &*self.layout;
        let mut draft = Draft { policy: Policy::default(), places: &layout.places };
        let only_reads = self.purpose == Purpose::Reading;
        if only_reads {
            // The project may lie in a folder that is hidden.
            draft.set([&layout.places.project], Access::Read);
            draft.policy.places.insert(layout.own_temp(), Access::Write);
        } else {
            layout.open_for_work(&mut draft);
            if self.purpose != Purpose::Merging {
                layout.protect_configuration(&mut draft);
            }
            layout.protect_git_and_home(&mut draft);
            layout.protect_shared_git(&mut draft, self.purpose);
        }
        layout.hide_credentials(&mut draft);
        draft.show(&layout.readable);
        draft.set(&layout.writable, if only_reads { Access::Read } else { Access::Write });
        if self.purpose == Purpose::Copying {
            layout.close_project(&mut draft);
        }
        if self.purpose != Purpose::Merging {
            layout.apply_denials(&mut draft);
        }
        let databases = if self.has_network { &DATABASES[..] } else { &[] };
        let services =
            SYSTEM_SERVICES.iter().filter(|it| self.has_network || it.ends_with("journal"));
        Policy {
            services: databases.iter().chain(services).map(Into::into).collect(),
            closed_sockets: layout.closed_sockets(),
            closed_socket_names: SOCKET_NAMES.map(Into::into).into(),
            has_network: self.has_network,
            ignores_case: ignores_case(&layout.places.project.join(".git")),
            ..draft.policy
        }
    }

    fn prepare(&self) -> io::Result<Vec<(String, String)>> {
        let layout = &*self.layout;
        if self.purpose == Purpose::Reading {
            let temp = layout.own_temp();
            make_own_folder(&temp)?;
            return Ok(vec![("TMPDIR".into(), temp.to_string_lossy().into())]);
        }
        // A folder that does not exist yet could not be given to the sandbox. A rule may as well name a file.
        let listed = layout.writable.iter().filter(|place| place.extension().is_none());
        let has_dot = |place: &&PathBuf| {
            place.file_name().is_some_and(|it| it.as_encoded_bytes().contains(&b'.'))
        };
        for place in listed.chain(layout.opened.iter().filter(|place| !has_dot(place))) {
            let _ = std::fs::create_dir_all(place);
        }
        let mut variables = Vec::new();
        if !layout.env.contains_key("TMPDIR") {
            variables.push(("TMPDIR".into(), layout.places.temp.to_string_lossy().into()));
        }
        if let Some(toolchains) = layout.toolchains() {
            toolchains.make_caches();
            variables.extend(toolchains.variables(&layout.output_folder)?);
        }
        Ok(variables)
    }
}

impl Draft<'_> {
    fn set(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>, access: Access) {
        for path in paths {
            let real = self.real(path.as_ref());
            self.policy.places.insert(real, access);
        }
    }

    /// A store may link into the project. Under an empty mount there, git would take its files for deleted.
    fn hide(&mut self, path: &Path) {
        let real = self.real(path);
        if real != path && real.starts_with(&self.places.project) && real != self.places.project {
            self.policy.unreadable.push(PathPattern::new(&real));
            self.policy.unwritable.push(PathPattern::new(&real));
        } else {
            self.policy.places.insert(real, Access::Hidden);
        }
    }

    /// Makes them readable, and takes no right away.
    fn show(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) {
        for path in paths {
            let real = self.real(path.as_ref());
            if !self.policy.may_write(&real) {
                self.policy.places.insert(real, Access::Read);
            }
        }
    }

    /// Makes them read-only, and what they link to as well. It opens nothing that is hidden.
    fn protect(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        for path in paths {
            let Some((folder, name)) = path.parent().zip(path.file_name()) else { continue };
            let folder = self.real(folder);
            for real in [folder.join(name), resolve_from(folder, name.as_ref())] {
                if self.policy.may_write(&real) && !self.places.cwd.starts_with(&real) {
                    self.policy.places.insert(real, Access::Read);
                }
            }
        }
    }

    fn real(&self, path: &Path) -> PathBuf {
        let known = [&self.places.project].into_iter().chain(&self.places.home);
        let mut starts = known.filter_map(|folder| Some((folder, path.strip_prefix(folder).ok()?)));
        starts
            .next()
            .map_or_else(|| resolve(path), |(folder, rest)| resolve_from(folder.clone(), rest))
    }
}

/// Its name is known in advance, so someone else may have put something there.
fn make_own_folder(path: &Path) -> io::Result<()> {
    create_private_folder(path)?;
    let found = path.symlink_metadata()?;
    if found.is_dir() && found.uid() == rustix::process::geteuid().as_raw() {
        return Ok(());
    }
    Err(io::Error::other(format!("{} is not a folder of yours; set TMPDIR", path.display())))
}
