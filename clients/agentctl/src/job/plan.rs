//! `agentctl job plan`: a run that can only read, and ends in a job file.

use std::{
    fs::File,
    io::{self, Write},
    num::NonZeroU32,
    path::PathBuf,
};

use agentd_cli::far_side;
use agentd_protocol::{
    method::{JobSave, SessionCreate},
    *,
};
use anyhow::{Context, Result, bail};
use serde_json::json;

use crate::{
    Choices, Exit, Target, Usage,
    flags::OnAsk,
    follow::Follower,
    prompt::to_the_end,
    render::Renderer,
    session,
    terminal::{self, note},
};

const MAX_TURNS: Option<NonZeroU32> = NonZeroU32::new(40);
const REQUEST: &str = "Look at this project, and break the goal below into tasks. Do not start on them. Each task \
    will be given to a fresh agent that sees only the goal, that task and the files, so make it specific and small \
    enough for one sitting. Order them so that the project works after each. Give each a `verify`: a shell command \
    that fails now and passes once the task is really done, or an empty string if there can be none. List in \
    `dependsOn` only the ids of earlier tasks that it cannot do without.";

pub async fn plan(
    target: &Target,
    goal: String,
    out: Option<PathBuf>,
    choices: Choices,
) -> Result<Exit> {
    if goal.trim().is_empty() {
        bail!(Usage("the goal is empty; say what the job is to achieve".into()));
    }
    if target.remote.is_some() && out.is_some() {
        bail!(Usage("`job run` would not find a file of this machine; leave --out out, and the draft is printed and saved there".into()));
    }
    if let Some(taken) = out.as_ref().filter(|out| out.exists()) {
        bail!(Usage(format!("{} exists; choose another name", taken.display())));
    }
    let (text, name) = (json!({ "type": "string" }), json!({ "type": "string", "minLength": 1 }));
    let task = json!({
        "type": "object",
        "properties": { "id": name, "description": name, "verify": text, "dependsOn": { "type": "array", "items": text } },
        "required": ["id", "description"],
        "additionalProperties": false,
    });
    let schema = json!({ "type": "object", "properties": { "tasks": { "type": "array", "minItems": 1, "items": task } }, "required": ["tasks"] });
    let prompt = PromptParams {
        text: format!("{REQUEST}\n\n<goal>\n{goal}\n</goal>"),
        max_turns: MAX_TURNS,
        output_schema: schema.as_object().cloned(),
        ..PromptParams::default()
    };
    let mut options = choices.options();
    options.tools.get_or_insert(vec!["read".into(), "search".into()]);
    let end = target.with(async |client| {
        let create = CreateParams { cwd: session::here()?, options, ..CreateParams::default() };
        let session_id = client.call::<SessionCreate>(&create).await?.session_id;
        to_the_end(
            Follower::new(client, session_id, Renderer::text(io::stderr()), Some(OnAsk::Deny))?,
            prompt,
        )
        .await
    });
    let RunEnd { outcome, output, .. } = end.await?;
    let Some(output) = output else { return Ok(outcome.into()) };
    let draft = terminal::pretty_json(&json!({ "goal": goal, "tasks": output["tasks"] }));
    match &out {
        Some(path) => {
            let written = File::create_new(path).and_then(|mut file| writeln!(file, "{draft}"));
            written.with_context(|| {
                format!("cannot write {}; `agentctl attach` shows the plan", path.display())
            })?;
        }
        None => terminal::print(&draft)?,
    }
    let mut file = out.unwrap_or("FILE".into());
    if target.remote.is_some() {
        let params = SaveJobParams { text: draft };
        file = target.with(async |client| Ok(client.call::<JobSave>(&params).await?)).await?.file;
    }
    note(&format!(
        "read it first, as its `verify` commands will run without asking. Then: {} job run {}",
        far_side::agentctl(),
        file.display()
    ));
    Ok(Exit::Done)
}
