//! A policy as Landlock's rules. They bind the thread that asks, and all that it starts later.
//!
//! A rule can only allow, and holds for all that is below its folder. So reading is allowed name by
//! name around a hidden place, and a writable place with exceptions is left to the supervisor.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use landlock::{
    ABI, AccessFs, BitFlags, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};

use super::policy::{Access, DEVICES, Policy, accelerators};

/// The first version lets no file move to another folder.
pub fn is_available() -> bool {
    let required = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    required.handle_access(AccessFs::from_write(ABI::V2)).and_then(Ruleset::create).is_ok()
}

/// The outer bound, which holds for the supervisor too.
pub fn confine(policy: &Policy) -> Result<(), RulesetError> {
    let all = writes() | AccessFs::ReadFile | AccessFs::ResolveUnix;
    Ruleset::default()
        .handle_access(all)?
        .scope(Scope::AbstractUnixSocket)?
        .create()?
        .add_rules(path_beneath_rules(readable(policy), AccessFs::ReadFile))?
        .add_rules(path_beneath_rules(&policy.services, AccessFs::ResolveUnix))?
        .add_rules(path_beneath_rules(policy.places_with(Access::Write), all))?
        .add_rules(path_beneath_rules(devices(), all))?
        .restrict_self()
        .map(drop)
}

/// Takes away the writable places that have exceptions. The supervisor writes there on a command's
/// behalf, so a command gains nothing by changing a path after it has been looked at.
pub fn leave_to_supervisor(policy: &Policy) -> Result<(), RulesetError> {
    let folders = policy.places_with(Access::Write).filter(|place| place.is_dir());
    Ruleset::default()
        .handle_access(writes())?
        .create()?
        .add_rules(path_beneath_rules(folders, AccessFs::MakeSock))?
        .add_rules(path_beneath_rules(policy.open_places(), writes()))?
        .add_rules(path_beneath_rules(devices(), writes()))?
        .restrict_self()
        .map(drop)
}

fn writes() -> BitFlags<AccessFs> {
    AccessFs::from_write(ABI::V3)
}

fn devices() -> impl Iterator<Item = PathBuf> {
    DEVICES.into_iter().map(PathBuf::from).chain(accelerators())
}

/// A link is left out, as a rule for it would be one for what it leads to.
fn readable(policy: &Policy) -> BTreeSet<PathBuf> {
    let split = policy.split_folders();
    let listed =
        split.iter().flat_map(|folder| fs::read_dir(folder).into_iter().flatten().flatten());
    let listed = listed.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
    let named = policy.places_with(Access::Read).filter(|path| !path.is_symlink());
    let mut paths: BTreeSet<_> =
        listed.map(|entry| entry.path()).chain(named.map(Into::into)).collect();
    paths.retain(|path| {
        !split.contains(&**path)
            && path != Path::new("/dev")
            && policy.places.get(path) != Some(&Access::Hidden)
    });
    paths
}
