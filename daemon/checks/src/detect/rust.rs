//! The checks of a folder with a `Cargo.toml`.

use std::path::Path;

use agentd_protocol::{
    CheckKind::{Static, Tests},
    text::wildcard,
};

use super::{Check, Detector};
use crate::languages::Language::Rust;

/// A change to one crate can break the others, so they are its whole workspace's.
pub(super) fn checks(detector: &Detector, package: &Path) -> Vec<Check> {
    let is_workspace = |folder: &&Path| detector.text(folder, "Cargo.toml").contains("[workspace");
    let (folder, all) = match detector.upwards(package).find(is_workspace) {
        Some(workspace) if is_listed(detector, workspace, package) => (workspace, " --workspace"),
        // From its own folder, cargo finds out where it belongs, or says that it belongs nowhere.
        Some(_) => (package, " --workspace"),
        None => (package, ""),
    };
    let targets = if has_nightly_benches(detector, folder) { "--tests" } else { "--all-targets" };
    vec![
        Check::new(Rust, Static, folder, format!("cargo check{all} {targets}")),
        Check::new(Rust, Tests, folder, format!("cargo test{all} --no-fail-fast")),
    ]
}

fn is_listed(detector: &Detector, workspace: &Path, package: &Path) -> bool {
    let manifest = detector.text(workspace, "Cargo.toml");
    let lines = manifest.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
    let section = lines.skip_while(|line| *line != "[workspace]").collect::<Vec<_>>().join("\n");
    let list = |key: &str| {
        let list = section.split(key).nth(1).and_then(|rest| rest.split(']').next());
        let items = list.unwrap_or_default().split(['"', '\'']).skip(1).step_by(2);
        items.map(|item| workspace.join(item)).collect::<Vec<_>>()
    };
    let fits = |pattern: &Path| {
        let mut parts = pattern.components().zip(package.components());
        pattern.components().count() == package.components().count()
            && parts.all(|(a, b)| {
                wildcard(&a.as_os_str().to_string_lossy(), &b.as_os_str().to_string_lossy())
            })
    };
    package == workspace
        || list("\nmembers").iter().any(|member| fits(member))
            && !list("\nexclude").iter().any(|folder| package.starts_with(folder))
}

/// No stable compiler takes them, so they would fail every check.
fn has_nightly_benches(detector: &Detector, folder: &Path) -> bool {
    let benches = folder.join("benches").read_dir().into_iter().flatten().flatten();
    let mut texts = benches.filter_map(|bench| detector.files.text(&bench.path()));
    texts.any(|text| text.contains("#![feature(test)]"))
}
