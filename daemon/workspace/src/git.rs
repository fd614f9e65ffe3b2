//! Runs git to read a repository's index and objects, and to renew the times in the index. No program
//! that a repository's configuration names is run, and nothing is fetched.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::ffi::OsStrExt,
    path::PathBuf,
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
    thread,
};

use memchr::memmem;

/// The mode that an index gives another repository's checkout.
const CHECKOUT_MODE: u32 = 0o160_000;
/// The name of the extension by which an index says that most of it is in another file.
const SPLIT_INDEX: &[u8] = b"link\0";
/// A larger index is not searched, and git is asked.
const MAX_SEARCHED_BYTES: u64 = 64 << 20;

#[derive(Clone)]
pub(crate) struct Git {
    pub directory: PathBuf,
    pub work_tree: Option<PathBuf>,
    /// The variables by which git and its configuration are found.
    pub env: BTreeMap<String, String>,
}

/// Reads objects one after another, from one process.
pub(crate) struct Objects {
    git: Child,
    questions: Option<ChildStdin>,
    answers: BufReader<ChildStdout>,
}

impl Git {
    pub fn run(&self, arguments: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
        let mut git = self.spawn(arguments)?;
        let mut stdin = git.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let output = thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            git.wait_with_output()
        })?;
        if !output.status.success() {
            return Err(io::Error::other(format!("git {} failed", arguments[0])));
        }
        Ok(output.stdout)
    }

    /// Every filter is switched off, as one would be given the files, and may store them anywhere.
    pub fn refresh_index(mut self) -> io::Result<()> {
        if !self.directory.join("index").symlink_metadata()?.is_file() {
            return Err(io::Error::other("git's index is no file"));
        }
        let names = self.run(&["config", "--list", "--name-only", "-z"], &[])?;
        let names = String::from_utf8(names).map_err(io::Error::other)?;
        let of_filters = names.split('\0').filter(|name| name.starts_with("filter."));
        let mut settings: Vec<_> = of_filters.map(|name| (name, "")).collect();
        settings.push(("core.hooksPath", "/dev/null"));
        self.env.insert("GIT_CONFIG_COUNT".into(), settings.len().to_string());
        for (number, (name, value)) in settings.into_iter().enumerate() {
            self.env.insert(format!("GIT_CONFIG_KEY_{number}"), name.into());
            self.env.insert(format!("GIT_CONFIG_VALUE_{number}"), value.into());
        }
        self.run(&["update-index", "-q", "--ignore-submodules", "--refresh"], &[]).map(drop)
    }

    /// Their names within the work tree.
    pub fn recorded_checkouts(&self) -> io::Result<Vec<PathBuf>> {
        if !self.may_record_checkouts()? {
            return Ok(Vec::new());
        }
        let listed = self.run(&["ls-files", "--stage", "-z"], &[])?;
        let mode = format!("{CHECKOUT_MODE:o} ");
        let entries = listed.split(|&byte| byte == 0).filter(|it| it.starts_with(mode.as_bytes()));
        let names = entries.filter_map(|entry| entry.splitn(2, |&byte| byte == b'\t').nth(1));
        Ok(names.map(|name| OsStr::from_bytes(name).into()).collect())
    }

    /// Most repositories record none, and a search of the index costs far less than running git.
    fn may_record_checkouts(&self) -> io::Result<bool> {
        let path = self.directory.join("index");
        let Ok(found) = path.metadata() else { return Ok(false) };
        if !found.is_file() {
            return Err(io::Error::other("git's index is no file"));
        }
        if found.len() > MAX_SEARCHED_BYTES {
            return Ok(true);
        }
        let index = fs::read(path)?;
        let has = |bytes: &[u8]| memmem::find(&index, bytes).is_some();
        Ok(has(&CHECKOUT_MODE.to_be_bytes()) || has(SPLIT_INDEX))
    }

    pub fn objects(&self) -> io::Result<Objects> {
        let mut git = self.spawn(&["cat-file", "--batch"])?;
        let answers = BufReader::new(git.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        Ok(Objects { questions: git.stdin.take(), git, answers })
    }

    fn spawn(&self, arguments: &[&str]) -> io::Result<Child> {
        let mut command = Command::new("git");
        command.env_clear().envs(&self.env).env("GIT_DIR", &self.directory);
        command.envs([
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_NO_LAZY_FETCH", "1"),
            ("GIT_NO_REPLACE_OBJECTS", "1"),
            ("GIT_ALLOW_PROTOCOL", ""),
            ("GIT_FLUSH", "0"),
        ]);
        match &self.work_tree {
            Some(root) => command.env("GIT_WORK_TREE", root).current_dir(root),
            None => command.current_dir("/"),
        };
        command.args(["-c", "core.fsmonitor=false"]).args(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        command
            .spawn()
            .map_err(|error| io::Error::other(format!("cannot run git ({error}); install it")))
    }
}

impl Objects {
    /// `None` if the repository lacks it.
    pub fn read(&mut self, name: &str) -> io::Result<Option<Vec<u8>>> {
        let questions = self.questions.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        questions.write_all(format!("{name}\n").as_bytes())?;
        let mut header = String::new();
        self.answers.read_line(&mut header)?;
        let length = header.split_whitespace().nth(2).and_then(|size| size.parse::<usize>().ok());
        let Some(length) = length else { return Ok(None) };
        let mut content = vec![0; length + 1];
        self.answers.read_exact(&mut content)?;
        content.pop();
        Ok(Some(content))
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        self.questions = None;
        let _ = self.git.wait();
    }
}
