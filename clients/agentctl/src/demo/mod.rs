//! `agentctl demo`: the agent fixes a failing test in a scratch project, with one confirmation.

mod model;

use std::{fs, io, num::NonZero, path::Path, process::Command};

use agentd_client::Client;
use agentd_protocol::{method::SessionCreate, *};
use anyhow::Result;

use crate::{
    Exit, Target,
    cli::DemoArguments,
    flags::OnAsk,
    follow::Follower,
    prompt::to_the_end,
    render::Renderer,
    terminal::{self, print},
};

const PROMPT: &str = "`bash test.sh` fails. Find out why, fix the code and run the test again.";
const MAX_TURNS: Option<NonZero<u32>> = NonZero::new(12);

const CODE: &str = "# Prints the price in cents after a discount in percent.
discounted() {
  echo $(( $1 - $2 ))
}
";
const TEST: &str = r#". ./price.sh
got=$(discounted 2000 25)
if [ "$got" != 1500 ]; then
  echo "FAIL: 25% off 2000 should be 1500, got $got"
  exit 1
fi
echo "ok: 25% off 2000 is 1500"
"#;

/// Both ways use a private daemon, so the demo leaves no process behind.
pub async fn demo(DemoArguments { scripted, on_ask }: DemoArguments) -> Result<Exit> {
    let scratch = tempfile::Builder::new().prefix("agentd-demo-").tempdir()?;
    let project = scratch.path().join("shop");
    fs::create_dir(&project)?;
    fs::write(project.join("price.sh"), CODE)?;
    fs::write(project.join("test.sh"), TEST)?;
    if on_ask == Some(OnAsk::Wait) {
        anyhow::bail!(crate::Usage(
            "the demo's daemon is private, so nobody else could answer".into()
        ));
    }
    let policy = on_ask.or((!terminal::is_attended()).then_some(OnAsk::Allow));
    print(&format!(
        "A scratch project with a failing test is in {}.\n> {PROMPT}\n",
        project.display()
    ))?;

    let real = match scripted {
        true => Err(Error::new(ErrorKind::NoModel, "").into()),
        false => {
            fix(Client::standalone(|_| {})?, &project, SessionOptions::default(), policy).await
        }
    };
    let end = match real {
        Err(error) if error.downcast_ref().is_some_and(|e: &Error| e.is(ErrorKind::NoModel)) => {
            let why = if scripted { "As you asked," } else { "No usable model is configured, so" };
            print(&format!(
                "{why} the model's replies are SCRIPTED. The daemon, the tools, the confirmation\n\
                 and the test are real. docs/guides/models.md says how to set a model.\n"
            ))?;
            let home = scratch.path().join("home");
            let client = Client::standalone(|daemon| _ = daemon.env("AGENTD_HOME", home))?;
            let (base_url, model) = (Some(model::serve()?), Some("scripted".into()));
            fix(client, &project, SessionOptions { base_url, model, ..Default::default() }, policy)
                .await?
        }
        other => other?,
    };

    fs::write(project.join("test.sh"), TEST)?;
    let passes =
        Command::new("bash").arg("test.sh").current_dir(&project).output()?.status.success();
    let verdict = if passes { "passes" } else { "still fails" };
    print(&format!(
        "\nChecked outside the agent: the test {verdict}. The scratch project is now removed."
    ))?;
    Ok(if passes || end.outcome != Outcome::Done { end.outcome.into() } else { Exit::Failed })
}

async fn fix(
    client: Client,
    project: &Path,
    options: SessionOptions,
    policy: Option<OnAsk>,
) -> Result<RunEnd> {
    let options = SessionOptions { ask: Some(vec!["edit".into(), "write".into()]), ..options };
    let prompt = PromptParams { text: PROMPT.into(), max_turns: MAX_TURNS, ..Default::default() };
    let target = Target { standalone: true, ..Target::default() };
    target
        .using(client, async |client| {
            let opened = client
                .call::<SessionCreate>(&CreateParams {
                    cwd: project.into(),
                    no_session: true,
                    options,
                    ..Default::default()
                })
                .await?;
            let screen = Renderer::text(io::stdout());
            to_the_end(Follower::new(client, opened.session_id, screen, policy)?, prompt).await
        })
        .await
}
