//! A repository with a check, and agents that work on it in worktrees.

use super::{files::*, *};

/// No file may say BROKEN, and each name in `uses/` has to be in `defines/`.
const CHECK: &str = r#"
if grep -l BROKEN *.txt; then exit 1; fi
for used in uses/*; do
  [ -e "defines/$(cat "$used")" ] || { echo "$used: $(cat "$used") is not defined"; exit 1; }
done
"#;

/// A model that runs the command on a prompt's `do:` line, with its own name for `MODEL`. When its
/// work comes back from a landing, it runs the one on the `mend:` line.
pub fn obedient() -> impl Iterator<Item = Reply> {
    (0..500).map(|_| Reply::depending(obey))
}

fn obey(request: &Value) -> Reply {
    let mut command = None;
    let mut mending = None;
    for message in request["messages"].as_array().unwrap() {
        let said = words_of(message);
        if message["role"] == "assistant" {
            command = None;
        } else if message["role"] == "user" {
            mending = after(&said, "mend: ").or(mending);
            command = after(&said, "do: ").or(command);
            if said.contains("could not land") {
                command = mending.clone();
            }
        }
    }
    match command {
        Some(command) => Reply::bash(&command.replace("MODEL", &text(&request["model"]))),
        None => Reply::text("over"),
    }
    .usage(100, 10)
}

fn after(said: &str, mark: &str) -> Option<String> {
    said.lines().find_map(|line| line.trim().strip_prefix(mark)).map(Into::into)
}

pub fn words_of(message: &Value) -> String {
    match message["content"].as_array() {
        Some(parts) => Vec::from_iter(parts.iter().map(|part| text(&part["text"]))).join("\n"),
        None => text(&message["content"]),
    }
}

/// Its files, before they are committed.
pub fn project(script: impl IntoIterator<Item = Reply>) -> World {
    World::new(script)
        .with_writable_home()
        .file("a.txt", numbered(20))
        .file("b.txt", numbered(20))
        .file("defines/old", "")
        .file("uses/first", "old\n")
        .file("check.sh", CHECK)
        .file(".gitignore", ".env\nbuilt/\n")
        .file(".env", "TOKEN=t0ps3cr3t-v4lue-of-the-user\n")
        .file(".agentd/verify.json", json!({ "command": "sh check.sh" }).to_string())
}

/// Committed and trusted.
pub fn ready(world: World) -> World {
    let world = committed(world);
    assert_eq!(world.ctl_with(&[], &["trust"]).code, Some(0));
    world
}

pub fn repository() -> World {
    ready(project(obedient()))
}

impl World {
    /// Runs a prompt in a new worktree, and returns its folder.
    #[track_caller]
    pub fn agent(&self, name: &str, prompt: &str) -> PathBuf {
        self.succeeds(&["run", "--worktree", name, prompt]);
        self.worktree_folder(name)
    }

    #[track_caller]
    pub fn succeeds(&self, arguments: &[&str]) -> Finished {
        let finished = self.ctl(arguments);
        assert_eq!(finished.code, Some(0), "{arguments:?}: {finished:?}");
        finished
    }

    /// Returns what the command said.
    #[track_caller]
    pub fn fails(&self, code: i32, arguments: &[&str]) -> String {
        let finished = self.ctl(arguments);
        assert_eq!(finished.code, Some(code), "{arguments:?}: {finished:?}");
        finished.stderr
    }

    /// `Null` if it is not listed.
    pub fn worktree(&self, name: &str) -> Value {
        let all = json_of(self, &["worktrees"]);
        all.as_array().unwrap().iter().find(|it| it["name"] == name).cloned().unwrap_or_default()
    }

    pub fn worktree_folder(&self, name: &str) -> PathBuf {
        text(&self.worktree(name)["path"]).into()
    }

    /// The subjects of the commits of `main`, the latest first.
    pub fn history(&self) -> Vec<String> {
        self.git(&["log", "--format=%s", "main"]).lines().map(Into::into).collect()
    }

    /// Each item as `reason name`.
    pub fn inbox(&self) -> Vec<String> {
        let items = json_of(self, &["inbox"]);
        let line = |item: &Value| format!("{} {}", text(&item["reason"]), text(&item["name"]));
        items.as_array().unwrap().iter().map(line).collect()
    }

    /// All that the model has been sent.
    pub fn sent_to_model(&self) -> String {
        (0..self.model.count()).map(|number| self.model.request(number).body).collect()
    }

    #[track_caller]
    pub fn assert_every_commit_passes(&self) {
        sh(
            self,
            r#"for commit in $(git rev-list main); do
                mkdir ~/$commit; git archive $commit | tar -xC ~/$commit; (cd ~/$commit; sh check.sh)
            done"#,
        );
    }
}

pub fn read(path: PathBuf) -> String {
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}
