//! The reports on configuration, for a person.

use agentd_protocol::{text::counted, *};
use anyhow::Result;

use crate::{
    table::{count, table},
    terminal::{advise, content, note, one_line, print, visible},
    word,
};

const VALUE_CHARS: usize = 60;
const DESCRIPTION_CHARS: usize = 70;

pub fn models(Models { models, current, health, catalog }: &Models, hidden: usize) -> Result<()> {
    let row = |model: &ModelInfo| {
        let name = format!("{}/{}", model.provider, model.id);
        let price = |of: fn(Prices) -> f64| {
            model.prices.map_or("unknown".into(), |prices| format!("${}", of(prices)))
        };
        let levels = match &model.thinking_levels[..] {
            [first, .., last] => format!("{first} to {last}"),
            only => only.iter().map(ToString::to_string).collect(),
        };
        vec![
            format!("{} {name}", if current.as_ref() == Some(&name) { '*' } else { ' ' }),
            count(model.context_window),
            model.max_tokens.map(count).unwrap_or_default(),
            price(|prices| prices.input),
            price(|prices| prices.output),
            if model.images { "yes" } else { "no" }.into(),
            levels,
            model
                .problem
                .as_deref()
                .and_then(|problem| problem.split(';').next())
                .unwrap_or_default()
                .into(),
        ]
    };
    if !models.is_empty() {
        table(
            &["  MODEL", ">WINDOW", ">REPLY", ">INPUT", ">OUTPUT", "IMAGES", "THINKING", ""],
            models.iter().map(row),
        )?;
        print(&visible(&format!(
            "\nPrices are for a million tokens. Built-in figures: {catalog}."
        )))?;
    }
    match (models.len(), hidden) {
        (0, 0) => print("No model matches.")?,
        (_, 0) => {}
        _ => advise(&format!(
            "{} cannot be used yet; --all says why, and `agentctl auth set PROVIDER` stores a key.",
            counted(hidden, "model")
        ))?,
    }
    health.iter().try_for_each(|health| print(&visible(&health.to_string())))
}

pub fn skills(Skills { skills, findings }: &Skills) -> Result<()> {
    let row = |SkillInfo { name, description, path, offered }: &SkillInfo| {
        let use_ = if *offered { "" } else { "(by command only) " };
        vec![
            name.clone(),
            one_line(&format!("{use_}{description}"), DESCRIPTION_CHARS),
            path.display().to_string(),
        ]
    };
    match &skills[..] {
        [] => advise("no skill is in force; add one with `agentctl skills add PATH`")?,
        skills => table(&["SKILL", "DESCRIPTION", "FILE"], skills.iter().map(row))?,
    }
    warn(findings)
}

pub fn context(breakdown: &Breakdown, full: bool) -> Result<()> {
    let Breakdown { model, context_window, tokens, counted_tokens, parts, findings, .. } =
        breakdown;
    for Part { kind, name, text, .. } in parts.iter().filter(|part| full && part.text.is_some()) {
        content(&format!("── {kind} {name}\n{}\n\n", text.as_deref().unwrap_or_default().trim()))?;
    }
    let row = |part: &Part| {
        let share = format!("{:.0}%", part.tokens as f64 * 100.0 / (*tokens).max(1) as f64);
        vec![count(part.tokens), share, part.kind.clone(), part.name.clone()]
    };
    let mut parts: Vec<_> = parts.iter().collect();
    parts.sort_by_key(|part| std::cmp::Reverse(part.tokens));
    let fixed = parts.iter().filter(|part| part.kind != "history").map(|part| part.tokens).sum();
    table(&[">TOKENS", ">SHARE", "KIND", "NAME"], parts.into_iter().map(row))?;
    let window = model
        .as_ref()
        .zip(*context_window)
        .map(|(model, window)| format!(" of the {} that {model} takes", count(window)));
    print(&visible(&format!(
        "\nAbout {} tokens{}; {} go out before any work.",
        count(*tokens),
        window.unwrap_or_default(),
        count(fixed)
    )))?;
    counted_tokens.iter().try_for_each(|&counted| {
        print(&format!("By the provider's last count it is {}.", count(counted)))
    })?;
    warn(findings)
}

pub fn config(EffectiveConfig { values, setup, findings }: &EffectiveConfig) -> Result<()> {
    let row = |EffectiveValue { key, value, sources }: &EffectiveValue| {
        let sources: Vec<_> = sources.iter().map(|path| path.display().to_string()).collect();
        let width = if values.len() == 1 { usize::MAX - 1 } else { VALUE_CHARS };
        let value = if value.is_null() { "-".into() } else { one_line(&value.to_string(), width) };
        vec![
            key.clone(),
            value,
            if sources.is_empty() { "default".into() } else { sources.join(" + ") },
        ]
    };
    table(&["KEY", "VALUE", "FROM"], values.iter().map(row))?;
    setup.iter().try_for_each(|setup| {
        print(&visible(&format!("\nIn force: {setup}, tools [{}]", setup.tools.join(", "))))
    })?;
    warn(findings)
}

/// The first line is the verdict alone, for scripts.
pub fn ruling(Ruling { verdict, points }: &Ruling) -> Result<()> {
    print(&word(verdict))?;
    points
        .iter()
        .try_for_each(|point| print(&visible(&format!("  {:<6} {point}", word(&point.verdict)))))
}

pub fn approvals(Approvals { approvals }: &Approvals) -> Result<()> {
    if approvals.is_empty() {
        return print("nothing is always allowed here");
    }
    let row = |Approval { id, holds_for, tool, subject, is_prefix, reasons }: &Approval| {
        let more = if *is_prefix { " …" } else { "" };
        vec![
            id.clone(),
            word(holds_for),
            tool.clone(),
            format!("{subject}{more}"),
            reasons.join("; "),
        ]
    };
    table(&["ID", "FOR", "ALLOWS", "WHAT", "EVEN IF IT"], approvals.iter().map(row))
}

pub fn revoked(Approvals { approvals }: &Approvals) -> Result<()> {
    approvals
        .iter()
        .try_for_each(|it| print(&visible(&format!("revoked: {} {}", it.tool, it.subject))))
}

/// What is wrong comes last, where it is seen.
pub fn doctor(Findings { findings }: &Findings) -> Result<()> {
    let mut findings: Vec<_> = findings.iter().collect();
    findings.sort_by_key(|finding| finding.status);
    for finding in &findings {
        advise(&format!("{:<8} {:<12} {finding}", word(&finding.status), finding.kind))?;
    }
    let number = |status| findings.iter().filter(|finding| finding.status == status).count();
    print(&format!(
        "\n{}, {}",
        counted(number(FindingStatus::Error), "error"),
        counted(number(FindingStatus::Warning), "warning")
    ))
}

fn warn(findings: &[Finding]) -> Result<()> {
    for finding in findings {
        note(&finding.to_string());
    }
    Ok(())
}

pub fn extensions(ExtensionList { extensions, findings }: &ExtensionList) -> Result<()> {
    if extensions.is_empty() {
        print("No extension is in force. Put one in ~/.agentd/extensions, or try one with -e.")?;
    }
    for ExtensionInfo { path, is_pi, hooks, tools, commands, flags, error } in extensions {
        let kinds = [("tools", tools), ("commands", commands), ("flags", flags), ("hooks", hooks)];
        let named = kinds.into_iter().filter(|(_, names)| !names.is_empty());
        let lines: String = match error {
            Some(error) => format!("\n  not loaded: {}", error.replace('\n', "\n    ")),
            None => {
                named.map(|(kind, names)| format!("\n  {kind:<9} {}", names.join(", "))).collect()
            }
        };
        print(&visible(&format!(
            "{} ({}){lines}",
            path.display(),
            if *is_pi { "Pi" } else { "native" }
        )))?;
    }
    for finding in findings {
        note(&finding.to_string());
    }
    Ok(())
}
