//! The user's own configuration folders, and changes to the files that only they hold.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_protocol::{
    Changed, Error, ErrorKind,
    disk::{PRIVATE_MODE, create_private_folder},
};
use agentd_worktrees::Worktrees;
use jsonc_parser::cst::{CstInputValue, CstObject};

use crate::{
    edit::{edit, set, unwritable},
    layers::LastGood,
};

const MAX_KEY_BYTES: usize = 16 * 1024;

pub struct Homes {
    pub ours: PathBuf,
    /// Pi's agent folder, if it is read.
    pub pi: Option<PathBuf>,
    /// Claude Code's and Codex's folders, which are read whenever Pi's is.
    pub(crate) claude: Option<PathBuf>,
    pub(crate) codex: Option<PathBuf>,
    pub(crate) last_good: LastGood,
    /// What has been learnt about the models that are set up here.
    pub(crate) models: Arc<agentd_llm::Memory>,
}

impl Homes {
    pub fn new(ours: PathBuf, pi: Option<PathBuf>) -> Self {
        let of_other_agent = |variable: &str, usual: &str| {
            pi.as_ref()?;
            let moved = std::env::var_os(variable).map(PathBuf::from);
            moved.filter(|path| path.is_absolute()).or(Some(std::env::home_dir()?.join(usual)))
        };
        let claude = of_other_agent("CLAUDE_CONFIG_DIR", ".claude");
        let codex = of_other_agent("CODEX_HOME", ".codex");
        Self { ours, pi, claude, codex, last_good: LastGood::default(), models: Arc::default() }
    }

    /// Ours, and then Pi's.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = &PathBuf> {
        [&self.ours].into_iter().chain(&self.pi)
    }

    pub fn worktrees(&self) -> Worktrees {
        Worktrees::new(&self.ours)
    }

    pub fn set_trust(&self, folder: &Path, trusted: Option<bool>) -> Result<Changed, Error> {
        let real = folder.canonicalize().ok().filter(|real| real.is_dir());
        let missing =
            || Error::new(ErrorKind::NotFound, format!("{} is not a folder", folder.display()));
        let folder = real.as_deref().and_then(Path::to_str).ok_or_else(missing)?;
        self.edit_own("trust.json", |decisions| {
            // `null` also hides a decision in Pi's file.
            set(decisions, folder, trusted.map_or(CstInputValue::Null, Into::into));
            Ok(match trusted {
                Some(true) => format!("{folder} is trusted"),
                Some(false) => format!("{folder} is not trusted"),
                None => format!("{folder} has no decision of its own"),
            })
        })
    }

    pub fn set_key(&self, provider: &str, key: &str) -> Result<Changed, Error> {
        let key = key.trim().trim_start_matches('\u{feff}');
        let is_reference = key.starts_with(['$', '!']);
        if key.is_empty()
            || key.len() > MAX_KEY_BYTES
            || !is_reference && !key.bytes().all(|b| b.is_ascii_graphic())
        {
            let problem = format!(
                "a key is one word of at most {MAX_KEY_BYTES} ASCII characters, `$VARIABLE` or `!command`"
            );
            return Err(Error::new(ErrorKind::InvalidParams, problem));
        }
        self.edit_own("auth.json", |logins| {
            let login = logins.object_value_or_set(provider);
            set(&login, "type", "api_key".into());
            set(
                &login,
                "key",
                if is_reference { key.into() } else { key.replace('$', "$$").into() },
            );
            Ok(format!("stored the key for {provider}"))
        })
    }

    pub fn remove_key(&self, provider: &str) -> Result<Changed, Error> {
        self.edit_own("auth.json", |logins| {
            let missing = format!("our auth.json has no key for {provider:?}; `agentctl auth list` says where each comes from");
            logins.get(provider).ok_or(Error::new(ErrorKind::NotFound, missing))?.remove();
            Ok(format!("removed the key for {provider}"))
        })
    }

    fn edit_own(
        &self,
        name: &str,
        change: impl FnOnce(&CstObject) -> Result<String, Error>,
    ) -> Result<Changed, Error> {
        let path = self.ours.join(name);
        create_private_folder(&self.ours).map_err(unwritable(&path))?;
        edit(&path, Some(PRIVATE_MODE), change)
    }
}
