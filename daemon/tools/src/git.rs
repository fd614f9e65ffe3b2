//! `git`: looking at a repository. No argument of the model's can become an option, so none can write.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_agent::{Call, Effect, Output, Tool};
use agentd_platform::blocking;
use agentd_protocol::{Object, ToolDefinition};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::process::Command;

use crate::{
    Workspace,
    arguments::{self, count, flag, optional},
    output::{MAX_CAPTURED_BYTES, page},
};

const PAGE_LINES: usize = 400;
const PAGE_COMMITS: usize = 30;
/// They keep git from writing its index, and from running what a repository's settings name.
const INERT: &str = "--no-optional-locks --literal-pathspecs -c core.fsmonitor=false -c diff.autoRefreshIndex=false \
                     -c log.showSignature=false -c core.quotePath=false -c color.ui=false";
/// To tell whether a submodule is dirty, git would run the filters that the submodule's own settings name.
const PATCH: &str = "--no-color --no-ext-diff --no-textconv --no-relative --no-renames \
                     --ignore-submodules=dirty --submodule=short --src-prefix=a/ --dst-prefix=b/";

pub(crate) struct Git(pub Arc<Workspace>);

#[derive(Serialize, Deserialize)]
struct Arguments {
    action: Action,
    #[serde(default, deserialize_with = "optional")]
    revision: Option<String>,
    #[serde(default, deserialize_with = "optional")]
    path: Option<String>,
    #[serde(default, deserialize_with = "flag")]
    staged: bool,
    #[serde(default, deserialize_with = "flag")]
    stat: bool,
    #[serde(default, deserialize_with = "count")]
    offset: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Status,
    Diff,
    Log,
    Show,
    Branches,
    Blame,
}

#[async_trait]
impl Tool for Git {
    fn name(&self) -> &str {
        "git"
    }

    fn definition(&self) -> ToolDefinition {
        let actions = ["status", "diff", "log", "show", "branches", "blame"];
        arguments::definition(
            self.name(),
            "Look at the git repository; it changes nothing. show gives a commit, or with path \
             that file as it was.",
            &["action"],
            json!({
                "action": { "type": "string", "enum": actions },
                "revision": { "type": "string", "description": "A commit or range, as main...HEAD" },
                "path": { "type": "string" },
                "staged": { "type": "boolean" },
                "stat": { "type": "boolean", "description": "Only which files changed" },
                "offset": { "type": "number" },
            }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        let arguments = arguments::normalise::<Arguments>(self, &arguments)?;
        let revision = arguments::text(&arguments, "revision");
        if revision.starts_with('-') || revision.contains(':') {
            return Err(
                "revision: must be a commit or a range, with no options. Give a file as path"
                    .into(),
            );
        }
        Ok(arguments)
    }

    fn files(&self, arguments: &Object) -> Vec<PathBuf> {
        let path = self.0.real_path(arguments);
        if path.is_dir() { Vec::new() } else { vec![path] }
    }

    async fn run(&self, call: Call<'_>) -> Output {
        self.look(&call).await.map_or_else(Output::error, Output::text)
    }
}

impl Git {
    async fn look(&self, call: &Call<'_>) -> Result<String, String> {
        let arguments: Arguments = arguments::parse(call.arguments)?;
        let top = self.git(call, &["rev-parse".into(), "--show-toplevel".into()]).await?;
        let top = PathBuf::from(top.trim_end_matches('\n'));
        let real = arguments.path.as_ref().map(|_| self.0.real_path(call.arguments));
        let path = real.as_ref().map(|real| real.strip_prefix(&top)).transpose();
        let path =
            path.map_err(|_| "path: is outside the repository")?.map(|path| path.to_string_lossy());
        // Looking at a changed file would run its filter, which may write. With none set, this fails.
        let filters = ["config", "--name-only", "--get-regexp", r"^filter\."].map(Into::into);
        let filters = self.git(call, &filters).await.unwrap_or_default();
        let unset = filters.lines().flat_map(|name| ["-c".into(), format!("{name}=")]).collect();
        let words = [
            unset,
            vec!["-C".into(), top.to_string_lossy().into()],
            arguments.words(path.as_deref()),
        ];
        let text = self.git(call, &words.concat()).await?;

        let workspace = self.0.clone();
        let named = self.files(call.arguments);
        let paged = blocking(move || {
            let may_show =
                |file: &Path| named.iter().any(|named| named == file) || (workspace.may_show)(file);
            let lines = without_secrets(&text, |file| may_show(&top.join(file)));
            let limit = if arguments.action == Action::Log && !arguments.stat {
                PAGE_COMMITS
            } else {
                PAGE_LINES
            };
            Ok(page(lines.iter().copied(), arguments.offset.unwrap_or(0), limit, lines.len()))
        });
        paged.await.map_err(|crash| crash.message)
    }

    async fn git(&self, call: &Call<'_>, words: &[String]) -> Result<String, String> {
        let mut command = Command::new("git");
        command.args(INERT.split_whitespace()).args(words).env_clear().envs(self.0.env.iter());
        command.env("GIT_NO_LAZY_FETCH", "1");
        match self.0.capture(command, &call.run.cancel).await? {
            (text, None) => {
                Ok(format!("{text}\n[Cut at {} MiB. Give a path.]", MAX_CAPTURED_BYTES >> 20))
            }
            (text, Some(status)) if status.success() => Ok(text),
            (text, Some(_)) => Err(page(text.lines(), 0, PAGE_COMMITS, 0)),
        }
    }
}

impl Arguments {
    /// `path` counts from the repository's root.
    fn words(&self, path: Option<&str>) -> Vec<String> {
        let path = path.filter(|path| !path.is_empty());
        let stat = if self.stat { "--stat=160" } else { "" };
        let staged = if self.staged { "--cached" } else { "" };
        let mut revision = self.revision.clone();
        let fixed = match (self.action, path) {
            (Action::Branches, _) => {
                return ["branch", "--all", "-vv", "--no-color"].map(Into::into).into();
            }
            (Action::Status, _) => {
                revision = None;
                "status --short --branch --ignore-submodules=dirty".into()
            }
            (Action::Show, Some(path)) => {
                let file = format!("{}:{path}", revision.as_deref().unwrap_or("HEAD"));
                return vec!["show".into(), "--no-textconv".into(), file];
            }
            // The id of a file's content would otherwise show it with no word to the gate.
            (Action::Show, None) => format!(
                "log -1 --format=medium --diff-merges=first-parent {PATCH} {}",
                if self.stat { stat } else { "--patch" }
            ),
            (Action::Diff, _) => format!("diff {PATCH} {stat} {staged}"),
            (Action::Log, _) => {
                format!("log --max-count=10000 --format=%h%x20%as%x20%an:%x20%s {PATCH} {stat}")
            }
            (Action::Blame, _) => "blame --no-textconv --date=short".into(),
        };
        let fixed = fixed.split_whitespace().map(String::from);
        fixed.chain(revision).chain(["--".into()]).chain(path.map(Into::into)).collect()
    }
}

/// A patch's lines, but for those of files that may not be shown.
fn without_secrets(text: &str, may_show: impl Fn(&str) -> bool) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut is_shown = true;
    for line in text.lines() {
        // With no renames, the header has one name twice.
        let names = line.strip_prefix("diff --git ").and_then(|names| names.get(..names.len() / 2));
        let file = names.map(|name| name.trim_matches('"').trim_start_matches("a/"));
        let file = file.or(line.strip_prefix("diff --cc "));
        is_shown = file.map_or(is_shown, &may_show);
        match (is_shown, file) {
            (true, _) => lines.push(line),
            (false, Some(_)) => {
                lines.extend([line, "[Left out: reading this file needs approval.]"])
            }
            (false, None) => {}
        }
    }
    lines
}
