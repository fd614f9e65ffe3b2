//! `apply_patch`: changes to several files, all of them or none, in the format that some models were
//! trained on. It stands in for `edit`.

mod placing;
mod step;
mod syntax;
mod transaction;

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_agent::{Call, Effect, FileUse, FileWrite, Output, Tool};
use agentd_platform::blocking;
use agentd_protocol::{
    Content, Object, ToolDefinition,
    patch::{ARGUMENT, OTHER_NAMES, TOOL},
    text::clip,
};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use self::{
    step::{Located, Obstacle, Report, Step},
    syntax::{Action, Hunk, Section},
    transaction::Transaction,
};
use crate::{MAX_BYTES, Workspace, arguments, editor::Target, write};

/// Of all the files of one patch, which are held in memory until the last is written.
const MAX_TOTAL_BYTES: usize = 64 << 20;
/// The diffs of the files past this are not stored.
const MAX_STORED_BYTES: usize = 4 * MAX_BYTES;
/// How much of a file that is to be deleted a dialog shows.
const MAX_DELETED_BYTES: usize = 2000;
/// How many files an error tells of.
const MAX_PROBLEMS: usize = 5;
const UNCHANGED: &str = "No file was changed.";

pub(crate) struct ApplyPatch(pub Arc<Workspace>);

#[derive(Serialize, Deserialize)]
struct Arguments {
    input: String,
}

#[async_trait]
impl Tool for ApplyPatch {
    fn name(&self) -> &str {
        TOOL
    }

    fn definition(&self) -> ToolDefinition {
        arguments::definition(
            self.name(),
            "Edit files, all or none. A hunk must match one place.\n\
             *** Begin Patch\n\
             *** Update File: PATH\n\
             *** Move to: PATH (optional)\n\
             @@ a line above (optional)\n kept\n-old\n+new\n\
             *** Add File: PATH\n+line\n\
             *** Delete File: PATH\n\
             *** End Patch",
            &[ARGUMENT],
            json!({ ARGUMENT: { "type": "string" } }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Writes
    }

    fn prepare(&self, mut arguments: Object) -> Result<Object, String> {
        for other_name in OTHER_NAMES {
            if !arguments.contains_key(ARGUMENT)
                && let Some(text) = arguments.shift_remove(other_name)
            {
                arguments.insert(ARGUMENT.into(), text);
            }
        }
        let arguments = arguments::normalise::<Arguments>(self, &arguments)?;
        syntax::parse(arguments::text(&arguments, ARGUMENT))?;
        Ok(arguments)
    }

    fn preview(&self, arguments: &Object) -> String {
        let sections = locate(&self.0, arguments);
        sections.iter().map(|located| describe(&self.0, located)).collect::<Vec<_>>().join("\n\n")
    }

    fn files(&self, arguments: &Object) -> Vec<PathBuf> {
        locate(&self.0, arguments).iter().flat_map(Located::paths).map(Into::into).collect()
    }

    /// Whatever makes or removes a file counts as `write`. A move also reads its file, as `edit` does.
    fn file_writes(&self, arguments: &Object) -> Vec<FileWrite> {
        let mut writes = Vec::new();
        for Located { section: Section { path, action }, real, moved_to } in
            locate(&self.0, arguments)
        {
            let own =
                |tool, text| FileWrite { tool, named: path.clone(), real: real.clone(), text };
            match action {
                Action::Add { content, .. } => writes.push(own("write", content)),
                Action::Delete => writes.push(own("write", String::new())),
                Action::Update { move_to, hunks } => {
                    writes.push(own("edit", text_of(&hunks)));
                    if let Some((named, real)) = move_to.zip(moved_to) {
                        writes.push(FileWrite { tool: "write", named, real, text: String::new() });
                    }
                }
            }
        }
        writes
    }

    async fn run(&self, call: Call<'_>) -> Output {
        let workspace = self.0.clone();
        let arguments = call.arguments.clone();
        let cancel = call.run.cancel.clone();
        let work = move || Ok(apply(&workspace, &arguments, &cancel).unwrap_or_else(Output::error));
        let output = blocking(work).await.unwrap_or_else(|crash| Output::error(crash.message));
        let files = output.details.as_ref().and_then(|details| details["files"].as_array());
        for file in files.into_iter().flatten() {
            write::warn_of_unseen(call.run, file["path"].as_str().unwrap_or_default(), file);
        }
        output
    }
}

fn text_of(hunks: &[Hunk]) -> String {
    hunks.iter().map(Hunk::text).collect::<Vec<_>>().join("\n")
}

/// One section, for a person who is asked to allow it. It shows no file that may not be read.
fn describe(workspace: &Workspace, Located { section, real, moved_to }: &Located) -> String {
    let path = real.display();
    let is_withheld = real.exists() && !(workspace.may_show)(real);
    let description = match (&section.action, moved_to) {
        (Action::Add { content, .. }, _) if is_withheld => {
            let lines: String = content.lines().map(|line| format!("\n+{line}")).collect();
            format!("Write {path}{lines}")
        }
        (Action::Add { content, .. }, _) => {
            format!("Write {path}\n{}", write::preview(real, content))
        }
        (Action::Delete, _) if real.is_symlink() => format!("Delete the link {path}"),
        (Action::Delete, _) if is_withheld => format!("Delete {path}"),
        (Action::Delete, _) => {
            format!("Delete {path}\n{}", clip(&write::preview(real, ""), MAX_DELETED_BYTES))
        }
        (Action::Update { hunks, .. }, Some(to)) => {
            format!("Move {path} to {}\n{}", to.display(), text_of(hunks))
        }
        (Action::Update { hunks, .. }, None) => format!("Update {path}\n{}", text_of(hunks)),
    };
    description.trim_end().into()
}

/// The sections of a patch that has been validated.
fn locate(workspace: &Workspace, arguments: &Object) -> Vec<Located> {
    let real_path = |path: &Path| workspace.real_path(&arguments::object(&json!({ "path": path })));
    let unfollowed = |named: &str| {
        let named = Path::new(named);
        let itself =
            named.parent().zip(named.file_name()).map(|(up, name)| real_path(up).join(name));
        itself.filter(|itself| itself.is_symlink()).unwrap_or_else(|| real_path(named))
    };
    let locate = |section: Section| {
        let (real, moved_to) = match &section.action {
            Action::Delete | Action::Add { follows_delete: true, .. } => {
                (unfollowed(&section.path), None)
            }
            Action::Update { move_to: Some(to), .. }
                if real_path(to.as_ref()) != real_path(section.path.as_ref()) =>
            {
                (unfollowed(&section.path), Some(unfollowed(to)))
            }
            Action::Add { .. } | Action::Update { .. } => (real_path(section.path.as_ref()), None),
        };
        Located { section, real, moved_to }
    };
    let sections = syntax::parse(arguments::text(arguments, ARGUMENT)).unwrap_or_default();
    sections.into_iter().map(locate).collect()
}

fn apply(
    workspace: &Arc<Workspace>,
    arguments: &Object,
    cancel: &CancellationToken,
) -> Result<Output, String> {
    // Writing would otherwise bring a deleted project back as an empty one.
    if !workspace.cwd.is_dir() {
        return Err(format!("The working folder {} is gone.", workspace.cwd.display()));
    }
    let sections = locate(workspace, arguments);
    let mut named = HashSet::new();
    let mut targets = Vec::new();
    let mut to_lock = Vec::new();
    for located in &sections {
        if !located.paths().all(|path| named.insert(path)) {
            let path = &located.section.path;
            return Err(format!(
                "{path}: the patch has two sections for one file. Merge them. {UNCHANGED}"
            ));
        }
        let file = Target::new(located.real.clone(), workspace, cancel.clone());
        if !located.is_written_by_editor(&file) {
            to_lock.extend(located.paths());
        }
        targets.push(file);
    }
    let mut transaction =
        Transaction::begin(workspace, &to_lock).map_err(|why| format!("{why}. {UNCHANGED}"))?;
    let mut steps = match plan(&sections, &targets) {
        Ok(steps) => steps,
        Err(refusal) => return Ok(*refusal),
    };
    if cancel.is_cancelled() {
        return Err(format!("The run was aborted. {UNCHANGED}"));
    }
    let mut in_order: Vec<_> = steps.iter_mut().collect();
    in_order.sort_by_key(|step| step.is_by_editor());
    for step in in_order {
        if let Err(why) = step.carry_out(&mut transaction) {
            return Ok(failure(format!("{}: {why}", step.path()), transaction.roll_back()));
        }
    }
    drop(transaction);
    Ok(success(steps.into_iter().map(Step::report).collect()))
}

/// The error tells of every file that is in the way, so that one more try can be enough.
fn plan<'a>(sections: &'a [Located], targets: &'a [Target]) -> Result<Vec<Step<'a>>, Box<Output>> {
    let mut steps = Vec::new();
    let mut problems = Vec::new();
    let mut file_uses = Vec::new();
    let mut total_bytes = 0;
    for (located, file) in sections.iter().zip(targets) {
        match Step::plan(located, file) {
            Ok(step) => {
                total_bytes += step.old_size();
                steps.push(step);
            }
            Err(Obstacle::Problem(why)) => {
                problems.push(format!("{}: {why}", located.section.path))
            }
            Err(Obstacle::Outdated(refusal)) => {
                problems.push(Content::Blocks(refusal.content).text().into());
                file_uses.extend(refusal.file_use.map(|used| (located.real.clone(), used)));
            }
        }
        if total_bytes > MAX_TOTAL_BYTES {
            let limit = MAX_TOTAL_BYTES >> 20;
            problems
                .push(format!("The files are over {limit} MiB together. Patch fewer at a time."));
            break;
        }
        if problems.len() == MAX_PROBLEMS {
            break;
        }
    }
    if problems.is_empty() {
        return Ok(steps);
    }
    Err(Box::new(Output {
        file_uses,
        ..Output::error(format!("{}\n{UNCHANGED}", problems.join("\n")))
    }))
}

/// `left` has the changes that could not be taken back, each with the cause.
fn failure(why: String, left: Vec<(PathBuf, String)>) -> Output {
    if left.is_empty() {
        return Output::error(format!("{why}\nThe other files of the patch are as they were."));
    }
    let mut output =
        Output::error(format!("{why}\nThese could not be put back, so look at them again:"));
    for (path, why) in left {
        output.append(&format!("\n{}: {why}", path.display()));
        // With no account of the change, the ledger looks at the files itself.
        output.file_uses.push((path, FileUse::Written { is_whole: false, change: None }));
    }
    output
}

/// `details` has each file's own in `files`, and all the diffs where frontends look for an edit's.
fn success(reports: Vec<Report>) -> Output {
    let mut lines = Vec::new();
    let mut file_uses = Vec::new();
    let mut files = Vec::new();
    let mut diffs = Vec::new();
    let mut patch = String::new();
    for Report { said, mut details, uses } in reports {
        let diff = details.as_object_mut().and_then(|fields| fields.shift_remove("diff"));
        diffs.push(said.lines().next().unwrap_or_default().to_owned());
        let own = details["patch"].as_str().unwrap_or_default();
        if patch.len() + own.len() <= MAX_STORED_BYTES {
            patch.push_str(own);
            diffs.extend(
                diff.as_ref().and_then(Value::as_str).filter(|it| !it.is_empty()).map(Into::into),
            );
        } else if let Some(fields) = details.as_object_mut() {
            fields.shift_remove("patch");
        }
        lines.push(said);
        file_uses.extend(uses);
        files.push(details);
    }
    let details = json!({ "diff": diffs.join("\n"), "patch": patch, "files": files });
    Output { details: Some(details), file_uses, ..Output::text(clip(&lines.join("\n"), MAX_BYTES)) }
}
