//! The one change that a command may make to git's settings: which branch follows which.
//!
//! Checking out a remote's branch, and renaming or deleting one, would otherwise fail half-way.

/// Whether `new` differs from `old` only in its branches, and gives none anything but an upstream.
pub fn changes_only_tracking(old: &str, new: &str) -> bool {
    let (old_branches, old_rest) = split(old);
    let (new_branches, new_rest) = split(new);
    let is_upstream = |line: &str| match line.trim().split_once(" = ") {
        Some(("remote", name)) => {
            name == "." || old_rest.contains(&&*format!("[remote \"{name}\"]"))
        }
        Some(("merge", name)) => name.starts_with("refs/") && is_plain(name),
        Some(("rebase", value)) => value == "true",
        _ => false,
    };
    // A line that goes on in the next could swallow a header.
    !new.lines().any(|line| line.trim_end().ends_with('\\'))
        && old_rest == new_rest
        && new_branches.iter().all(|line| is_upstream(line) || old_branches.contains(line))
}

/// The lines within branches' sections, and all others.
fn split(settings: &str) -> (Vec<&str>, Vec<&str>) {
    let mut branches = Vec::new();
    let mut rest = Vec::new();
    let mut is_in_branch = false;
    for line in settings.lines() {
        let name = line.strip_prefix("[branch \"").and_then(|line| line.strip_suffix("\"]"));
        if name.is_some_and(is_plain) {
            is_in_branch = true;
            continue;
        }
        is_in_branch &= !line.trim_start().starts_with('[');
        if is_in_branch {
            branches.push(line);
        } else {
            rest.push(line);
        }
    }
    (branches, rest)
}

fn is_plain(name: &str) -> bool {
    !name.contains(|it: char| it.is_whitespace() || it.is_control() || "\"\\[]".contains(it))
}
