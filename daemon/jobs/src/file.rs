//! The job file, as people write it.

use std::{
    io,
    path::{Path, PathBuf},
};

use agentd_protocol::{
    Error, ErrorKind, JobLimits, Task, TaskStatus,
    disk::{create_private_folder, replace},
    json::null_as_default,
    socket::digest,
    text::{clip, nearest, read_text},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    backlog::Tracked,
    invalid,
    notes::MAX_SEED_BYTES,
    slug,
    tasks::{MAX_ID_BYTES, MAX_TEXT_BYTES, Name, check_order},
};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_WARNINGS: usize = 20;

const JOB_KEYS: &[&str] = &[
    "$schema",
    "goal",
    "objetivo",
    "tasks",
    "tareas",
    "verify",
    "verifyTimeoutMs",
    "commit",
    "limits",
    "backlog",
];
const TASK_KEYS: &[&str] = &[
    "id",
    "description",
    "descripcion",
    "descripción",
    "verify",
    "dependsOn",
    "status",
    "estado",
    "reason",
    "motivo",
];
const LIMIT_KEYS: &[&str] = &["turns", "sessions", "attempts", "restarts", "cost", "seconds"];

/// A job for `agentctl job run`.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobFile {
    #[serde(alias = "objetivo")]
    pub goal: String,
    /// They are taken in this order, each once those that it depends on are done.
    #[serde(default, alias = "tareas")]
    tasks: Vec<Listed>,
    /// The check of the tasks that have none, in place of the project's.
    pub verify: Option<String>,
    /// For every check: 600000 unless given. One that takes longer has failed.
    pub verify_timeout_ms: Option<std::num::NonZeroU32>,
    /// Make a git commit of each task.
    pub commit: Option<bool>,
    #[serde(default)]
    pub limits: JobLimits,
    /// Its issues are tasks too.
    pub(crate) backlog: Option<Tracked>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Listed {
    /// It ties the task to its progress. Without one, the description does.
    id: Option<Name>,
    #[serde(alias = "descripcion", alias = "descripción")]
    description: String,
    /// A shell command that has to succeed in the job's folder.
    verify: Option<String>,
    #[serde(default, deserialize_with = "null_as_default")]
    depends_on: Vec<Name>,
    #[serde(default, alias = "estado", deserialize_with = "null_as_default")]
    status: Given,
    /// Why it is blocked.
    #[serde(alias = "motivo")]
    reason: Option<String>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Given {
    #[default]
    #[serde(alias = "pendiente")]
    Pending,
    #[serde(alias = "hecha")]
    Done,
    #[serde(alias = "bloqueada")]
    Blocked,
}

/// A job file as it was when it was submitted.
#[derive(Clone, Serialize, Deserialize)]
pub struct Source {
    pub path: PathBuf,
    pub file: JobFile,
    /// The text of the notes beside the file, with which the job's own notes begin.
    pub seed: String,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let unreadable = |error| {
            Error::new(
                ErrorKind::NotFound,
                format!("cannot read the job file {}: {error}", path.display()),
            )
        };
        let real = path.canonicalize().and_then(|real| {
            real.to_str().map(Into::into).ok_or(io::Error::other("its path is not UTF-8"))
        });
        let real: PathBuf = real.map_err(unreadable)?;
        let (text, is_whole) = read_text(&real, MAX_FILE_BYTES).map_err(unreadable)?;
        let mut warnings = Vec::new();
        let file = if is_whole {
            parse(&text, &mut warnings)
        } else {
            Err(format!(": it is over {} MiB; make several jobs of it", MAX_FILE_BYTES >> 20))
        };
        let file = file.map_err(|problem| invalid(format!("{}{problem}", path.display())))?;
        let seed = seed(&real, &mut warnings);
        warnings.truncate(MAX_WARNINGS);
        Ok(Self { path: real, file, seed, warnings })
    }

    /// For a job that comes with no file. It gets one in `folder`, named by its goal and its text.
    pub(crate) fn save(text: &str, folder: &Path) -> Result<PathBuf, Error> {
        if text.len() as u64 > MAX_FILE_BYTES {
            let limit = MAX_FILE_BYTES >> 20;
            return Err(invalid(format!("the job is over {limit} MiB; make several jobs of it")));
        }
        let file = parse(text, &mut Vec::new());
        let file = file.map_err(|problem| invalid(format!("the job{problem}")))?;
        let name = format!("{}-{:08x}.json", slug(&file.goal), digest(text.as_ref()) as u32);
        let path = folder.join(name);
        create_private_folder(folder).and_then(|()| replace(&path, 0o600, text)).map_err(
            |error| {
                Error::new(ErrorKind::Storage, format!("cannot write {}: {error}", path.display()))
            },
        )?;
        Ok(path)
    }
}

impl JobFile {
    pub(crate) fn tasks(&self) -> Vec<Task> {
        let task = |listed: &Listed| {
            let description = listed.description.trim();
            let by_text = || format!("t-{:06x}", digest(description.as_ref()) >> 40);
            Task {
                id: listed.id.as_ref().map_or_else(by_text, Name::to_string),
                description: description.into(),
                verify: filled(&listed.verify),
                depends_on: listed.depends_on.iter().map(Name::to_string).collect(),
                status: match listed.status {
                    Given::Pending => TaskStatus::Pending,
                    Given::Done => TaskStatus::Done,
                    Given::Blocked => TaskStatus::Blocked,
                },
                reason: filled(&listed.reason),
                ..Task::default()
            }
        };
        self.tasks.iter().map(task).collect()
    }

    fn check(&self) -> Result<(), String> {
        let tasks = self.tasks();
        if tasks.is_empty() && self.backlog.is_none() {
            return Err(
                "it has no `tasks` and no `backlog`; `agentctl job plan` drafts some".into()
            );
        }
        fitting("`goal`", &self.goal)?;
        filled(&self.verify).map_or(Ok(()), |command| fitting("`verify`", &command))?;
        for Task { id, description, verify, reason, .. } in &tasks {
            if !(1..=MAX_ID_BYTES).contains(&id.len()) || id.contains(char::is_control) {
                return Err(format!(
                    "the id {:?} must be one line of 1 to {MAX_ID_BYTES} bytes",
                    clip(id, MAX_ID_BYTES)
                ));
            }
            for (key, text) in [
                ("description", Some(description)),
                ("verify", verify.as_ref()),
                ("reason", reason.as_ref()),
            ] {
                text.map_or(Ok(()), |text| fitting(&format!("the `{key}` of {id:?}"), text))?;
            }
        }
        match &self.backlog {
            // Its tasks may depend on issues, which are not known yet.
            Some(backlog) => backlog.check(),
            None => check_order(&tasks),
        }
    }
}

pub(crate) fn filled(text: &Option<String>) -> Option<String> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(Into::into)
}

/// An error starts with what follows the file's name.
fn parse(text: &str, warnings: &mut Vec<String>) -> Result<JobFile, String> {
    let value: Value = jsonc_parser::parse_to_serde_value(text, &Default::default())
        .map_err(|error| format!(":{}: {}", error.line_display(), error.kind()))?;
    if !value.is_object() {
        return Err(r#": it must hold one JSON object, as in {"goal": "…", "tasks": [{"id": "t1", "description": "…"}]}"#.into());
    }
    let tasks = value.get("tasks").or(value.get("tareas")).and_then(Value::as_array);
    let tasks = tasks.into_iter().flatten().map(|task| (task, TASK_KEYS));
    for (object, known) in
        [(&value, JOB_KEYS), (&value["limits"], LIMIT_KEYS)].into_iter().chain(tasks)
    {
        for key in object
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, _)| key)
            .filter(|key| !known.contains(&key.as_str()))
        {
            let warning = format!(
                "`{}` in the job file is not known, and has no effect",
                clip(key, MAX_ID_BYTES)
            );
            // Passing over a slip could leave a task unchecked, or a job with no budget.
            match nearest(key, known.iter().copied()) {
                Some(meant) => {
                    return Err(format!(": `{key}` is not known; did you mean `{meant}`?"));
                }
                None if known == LIMIT_KEYS => {
                    return Err(format!(": `limits` can have only {}", known.join(", ")));
                }
                None if warnings.len() < MAX_WARNINGS && !warnings.contains(&warning) => {
                    warnings.push(warning)
                }
                None => {}
            }
        }
    }
    let file: JobFile = serde_path_to_error::deserialize(value)
        .map_err(|error| format!(": {}", clip(&error.to_string(), 500)))?;
    file.check().map(|()| file).map_err(|problem| format!(": {problem}"))
}

fn fitting(what: &str, text: &str) -> Result<(), String> {
    let fits = (1..=MAX_TEXT_BYTES).contains(&text.trim().len()) && !text.contains('\0');
    if fits { Ok(()) } else { Err(format!("{what} must be a text of 1 to {MAX_TEXT_BYTES} bytes")) }
}

pub(crate) fn notes_beside(file: &Path) -> impl Iterator<Item = PathBuf> {
    ["NOTES.md", "NOTAS.md"].into_iter().map(|name| file.with_file_name(name))
}

fn seed(file: &Path, warnings: &mut Vec<String>) -> String {
    let Some(path) = notes_beside(file).find(|path| path.symlink_metadata().is_ok()) else {
        return String::new();
    };
    // A link in a repository that was just cloned could send any file to the provider.
    let read = if path.is_symlink() {
        Err(io::Error::other("it is a link"))
    } else {
        read_text(&path, MAX_SEED_BYTES as u64)
    };
    match read {
        Ok((text, is_whole)) => {
            if !is_whole {
                warnings.push(format!(
                    "only the first {} KiB of {} are used",
                    MAX_SEED_BYTES >> 10,
                    path.display()
                ));
            }
            text
        }
        Err(error) => {
            warnings.push(format!("{} is left out: {error}", path.display()));
            String::new()
        }
    }
}
