//! A session's sandbox, from its choices and the settings.

use std::path::PathBuf;

use agentd_config::Config;
use agentd_harness::{
    permissions::{Places, Rules},
    sandbox::{Layout, Sandbox},
};
use agentd_protocol::{Error, Sandbox as Level, paths::expand_home};

use crate::scope::{SessionScope, shared_git_folder};

/// By the user, for the session or in the settings.
pub fn chosen_level(scope: &SessionScope, config: &Config) -> Option<Level> {
    scope.view.choices.sandbox.or(config.settings.sandbox.default)
}

/// The user's own `allow` rules reach beyond the default sandbox, and not beyond one that they chose.
pub fn widening_rules(scope: &SessionScope, config: &Config) -> Rules {
    if chosen_level(scope, config).is_some() { Rules::default() } else { config.rules_of_homes() }
}

/// `readable` is what this sandbox may read beyond the settings.
pub fn sandbox(
    scope: &SessionScope,
    config: &Config,
    places: &Places,
    widening_rules: &Rules,
    readable: Vec<PathBuf>,
) -> Result<Sandbox, Error> {
    let settings = &config.settings;
    let listed = |paths: &[PathBuf]| -> Vec<_> {
        paths.iter().map(|path| scope.services.homes.ours.join(expand_home(path))).collect()
    };
    let layout = Layout {
        target: scope.worktree().and_then(|worktree| worktree.target().map(Into::into)),
        places: places.clone(),
        env: scope.env(),
        rules: settings.permissions.clone(),
        writable: listed(&settings.sandbox.writable),
        opened: widening_rules.opened_places(places),
        readable: [listed(&settings.sandbox.readable), readable].concat(),
        git_folder: shared_git_folder(&places.project),
        session_file: scope.root_file().map(Into::into),
        socket: scope.services.socket.clone(),
        output_folder: scope.services.output_folder(),
    };
    Sandbox::new(chosen_level(scope, config), layout, &scope.protection.sandboxes)
}
