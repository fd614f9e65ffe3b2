//! Claude Code's names for tools, as ours.

/// A tool with an empty list has no counterpart here.
const NAMES: [(&str, &[&str]); 27] = [
    ("Agent", &["subagent"]),
    ("AskUserQuestion", &["ask_user"]),
    ("Bash", &["bash"]),
    ("BashOutput", &[]),
    ("Edit", &["edit"]),
    ("EnterPlanMode", &[]),
    ("ExitPlanMode", &[]),
    ("Glob", &["search_files"]),
    ("Grep", &["search_content"]),
    ("KillBash", &[]),
    ("KillShell", &[]),
    ("LS", &["search_files"]),
    ("LSP", &[]),
    ("MultiEdit", &["edit"]),
    ("NotebookEdit", &[]),
    ("NotebookRead", &[]),
    ("PowerShell", &[]),
    ("Read", &["read"]),
    ("Skill", &[]),
    ("SlashCommand", &[]),
    ("Task", &["subagent"]),
    ("TaskOutput", &[]),
    ("TodoRead", &[]),
    ("TodoWrite", &["plan"]),
    ("WebFetch", &[agentd_web::FETCH]),
    ("WebSearch", &[agentd_web::SEARCH]),
    ("Write", &["write"]),
];

/// `None` if the name is not known to be Claude Code's.
pub(crate) fn counterparts(name: &str) -> Option<&'static [&'static str]> {
    NAMES.iter().find(|(theirs, _)| *theirs == name).map(|(_, ours)| *ours)
}

/// The server in `mcp__SERVER__TOOL`, and the tool, which is `*` if none is named.
pub(crate) fn of_server(name: &str) -> Option<(&str, &str)> {
    let rest = name.strip_prefix("mcp__")?;
    Some(rest.split_once("__").unwrap_or((rest, "*")))
}
