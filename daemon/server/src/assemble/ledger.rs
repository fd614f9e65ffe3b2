//! A session's way to its project's ledger.

use std::sync::Arc;

use agentd_agent::Log;
use agentd_harness::{gate::Places, ledger::History};
use agentd_protocol::{Error, ErrorKind};
use agentd_session::folder::is_session_name;
use agentd_workspace::{Ledger, Options, Project};

use super::Basis;
use crate::config::Settings;

/// The variables by which git and its configuration are found.
const FOR_GIT: [&str; 4] = ["PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"];

impl Basis {
    /// Nothing is opened until it is used.
    pub fn ledger(&self, settings: &Settings) -> Arc<Ledger> {
        let Places { cwd, project, mut ours, .. } = self.places();
        // Of the session files, only those with another name than usual have to be listed.
        let is_usual = |file: &&std::path::PathBuf| {
            file.file_name().is_some_and(|name| is_session_name(name.as_encoded_bytes()))
        };
        if let Some(file) =
            self.file.iter().find(|file| !is_usual(file) && file.starts_with(&project))
        {
            ours.push(file.clone());
        }
        let env = self.env();
        let value = |name: &str| {
            Some((name.to_owned(), env.get(name).or(self.daemon.env.get(name))?.clone()))
        };
        self.daemon.ledgers.get(Options {
            home: self.daemon.location.home.clone(),
            project: Project::of(&cwd, &project),
            settings: settings.checkpoints.clone(),
            is_kept: self.file.is_some() && settings.checkpoints.enabled,
            env: FOR_GIT.into_iter().filter_map(value).collect(),
            ours,
            is_our_name: is_session_name,
        })
    }

    pub fn history(&self, log: &Log) -> Result<History, Error> {
        let ledger = self.ledger(&self.config().usable()?.settings);
        if !ledger.is_kept() {
            let off =
                "this session keeps no ledger: it has no file, or checkpoints.enabled is false";
            return Err(Error::new(ErrorKind::NotFound, off));
        }
        History::load(log, ledger)
    }
}
