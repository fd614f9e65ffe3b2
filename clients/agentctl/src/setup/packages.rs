//! `agentctl install`, `update`, `remove` and `list`.

use std::io::{self, Write};

use agentd_client::Client;
use agentd_protocol::{method::*, *};
use anyhow::{Result, bail};
use clap::{Args, Subcommand};

use crate::{
    Exit, Target, Usage,
    session::here,
    table::table,
    terminal::{self, advise, note, print, visible},
};

#[derive(Subcommand)]
pub enum PackageCommand {
    /// Install a package of extensions, skills, prompts, agents and profiles
    #[command(
        after_help = "Examples:\n  agentctl install git:github.com/acme/agent-kit@v1.2\n  agentctl install npm:@acme/agent-kit --local\n  agentctl install ./kit"
    )]
    Install {
        /// git:HOST/REPO[@TAG], a git URL, npm:NAME[@VERSION], a packed .tgz, or a path. With none,
        /// all that the settings name, at their recorded revisions
        source: Option<String>,
        /// For this project, and not for every one
        #[arg(short, long, requires = "source")]
        local: bool,
        #[command(flatten)]
        consent: Consent,
    },
    /// Fetch packages again. One with a tag or a version stays at it
    #[command(group = clap::ArgGroup::new("which").required(true))]
    Update {
        /// A source as `agentctl list` shows it, with or without its @TAG
        #[arg(group = "which")]
        source: Option<String>,
        /// Every package
        #[arg(long, group = "which")]
        all: bool,
        #[command(flatten)]
        consent: Consent,
    },
    /// Remove a package
    #[command(alias = "uninstall")]
    Remove {
        source: String,
        /// From this project
        #[arg(short, long)]
        local: bool,
    },
    /// List the packages in force
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

#[derive(Args)]
pub struct Consent {
    /// Do not ask on a terminal
    #[arg(short, long)]
    yes: bool,
    /// Only show what would be added
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    /// Run the install scripts that the package and its dependencies have
    #[arg(long)]
    scripts: bool,
}

pub async fn packages(target: &Target, command: PackageCommand) -> Result<Exit> {
    let scope = Scope { cwd: Some(here()?), ..Scope::default() };
    target
        .with(async |client| match command {
            PackageCommand::Install { source: Some(source), local, consent } => {
                let package = PackageParams { scope, source, local };
                install(client, FetchParams { package, locked: false }, None, &consent).await
            }
            PackageCommand::Install { source: None, consent, .. } => {
                again(client, scope, None, true, &consent).await
            }
            PackageCommand::Update { source, consent, .. } => {
                again(client, scope, source.as_deref(), false, &consent).await
            }
            PackageCommand::Remove { source, local } => {
                tell(client.call::<PackagesRemove>(&PackageParams { scope, source, local }).await?)
            }
            PackageCommand::List { json } => {
                let listed = client.call::<PackagesList>(&scope).await?;
                if json { print(&terminal::json(&listed)) } else { show(&listed) }
                    .map(|()| Exit::Done)
            }
        })
        .await
}

/// Those that the settings name. One that fails does not keep the others from their turn.
async fn again(
    client: &Client,
    scope: Scope,
    wanted: Option<&str>,
    locked: bool,
    consent: &Consent,
) -> Result<Exit> {
    let Packages { mut packages, findings } = client.call::<PackagesList>(&scope).await?;
    for finding in &findings {
        if finding.is_about(Topic::Trust) {
            note(&finding.to_string());
        }
    }
    packages.retain(|Package { source, .. }| {
        wanted.is_none_or(|wanted| {
            source.strip_prefix(wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with('@'))
        })
    });
    if packages.is_empty() && wanted.is_some() {
        bail!(Usage("no package has that source; `agentctl list` shows them".into()));
    }
    let mut exit = Exit::Done;
    for Package { source, settings, local, path, revision, .. } in packages {
        let is_path = !source.contains(':');
        let source = if is_path && !source.starts_with('~') {
            settings.with_file_name(source).display().to_string()
        } else {
            source
        };
        if is_path && revision.is_none() && path.is_some() {
            continue;
        }
        let params = FetchParams {
            package: PackageParams { scope: scope.clone(), source: source.clone(), local },
            locked,
        };
        let present = if is_path { None } else { revision };
        if let Err(error) = install(client, params, present, consent).await {
            note(&format!("{source}: {error:#}"));
            exit = Exit::Failed;
        }
    }
    Ok(exit)
}

async fn install(
    client: &Client,
    params: FetchParams,
    present: Option<String>,
    consent: &Consent,
) -> Result<Exit> {
    let Package { source, revision, contents, scripts, .. } =
        client.call::<PackagesFetch>(&params).await?;
    let at = revision.as_ref().map(|revision| format!(" at {revision}")).unwrap_or_default();
    if present.is_some() && present == revision && !consent.scripts {
        return print(&visible(&format!("{source} is{at} already"))).map(|()| Exit::Done);
    }
    let mut lines = vec![format!("{source}{at} adds:")];
    for (kind, paths) in contents.kinds() {
        let name = |path: &std::path::PathBuf| {
            if path.as_os_str().is_empty() { source.clone() } else { path.display().to_string() }
        };
        lines.extend(
            paths.iter().map(|path| format!("  {:<10} {}", kind.trim_end_matches('s'), name(path))),
        );
    }
    if !contents.extensions.is_empty() {
        lines.push("Its extensions will run as you, outside any sandbox.".into());
    }
    let fate = if consent.scripts {
        "These install scripts will run:"
    } else {
        "These install scripts will not run, unless you give --scripts:"
    };
    if !scripts.is_empty() {
        lines.push(fate.into());
    }
    lines.extend(scripts.iter().map(|script| format!("  {script}")));
    lines.iter().try_for_each(|line| print(&visible(&line.replace('\n', " "))))?;
    if consent.dry_run {
        return Ok(Exit::Done);
    }
    if !consent.yes && terminal::is_attended() && !is_agreed().await? {
        bail!("nothing was installed");
    }
    tell(client.call::<PackagesInstall>(&InstallParams { scripts: consent.scripts }).await?)
}

async fn is_agreed() -> Result<bool> {
    terminal::discard_typing();
    write!(io::stderr(), "Install it? [y/N] ")?;
    let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next().transpose()).await??;
    Ok(answer.is_some_and(|answer| matches!(&*answer.trim().to_lowercase(), "y" | "yes")))
}

fn tell(Changed { path, message }: Changed) -> Result<Exit> {
    print(&visible(&format!("{}: {message}", path.display()))).map(|()| Exit::Done)
}

fn show(Packages { packages, findings }: &Packages) -> Result<()> {
    let row = |Package { source, local, path, revision, contents, .. }: &Package| {
        let kinds = contents.kinds().into_iter().filter(|(_, paths)| !paths.is_empty());
        let counts: Vec<_> = kinds
            .map(|(kind, paths)| {
                format!(
                    "{} {}",
                    paths.len(),
                    if paths.len() == 1 { kind.trim_end_matches('s') } else { kind }
                )
            })
            .collect();
        vec![
            source.clone(),
            if *local { "project" } else { "home" }.into(),
            revision.iter().flat_map(|revision| revision.chars().take(12)).collect(),
            if path.is_some() { counts.join(", ") } else { "not installed".into() },
        ]
    };
    match packages.is_empty() {
        true => advise("No package is in force. `agentctl install` adds one.")?,
        false => table(&["PACKAGE", "FOR", "REVISION", "BRINGS"], packages.iter().map(row))?,
    }
    for finding in findings {
        note(&finding.to_string());
    }
    Ok(())
}
