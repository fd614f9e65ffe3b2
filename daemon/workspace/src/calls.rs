//! The store's table of calls, open and ended. Every daemon that works in the project writes to it,
//! and so each can tell what the others wrote.

use std::collections::BTreeSet;

use rusqlite::{OptionalExtension, params};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Change, Content, Error, Result, Step, Target,
    store::{Store, now},
    tree::Saved,
};

/// Whose call it is.
#[derive(Clone, Default)]
pub struct Caller {
    /// Calls of one owner never dispute a change.
    pub owner: String,
    /// Old steps are collected by the run.
    pub run: String,
    /// Handed back with the step, should a crash keep it from its owner. `None` if it needs no such care.
    pub note: Option<String>,
}

/// Which changes a call takes for its own, beside those to its targets.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Claim {
    #[default]
    None,
    /// It is not meant to change anything, so only changes to these real paths count as proven.
    Only(BTreeSet<String>),
    /// Whatever changes in the project while it runs.
    All,
}

/// What is known of a call when it starts.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Opening {
    pub claim: Claim,
    /// The command, in which file names are looked for.
    pub text: String,
    /// The targets that were saved.
    pub targets: Vec<Target>,
    /// Each path of the targets, with what was there as `before`.
    pub saved: Vec<Change>,
    /// The same for what it copies from.
    pub sources: Vec<Change>,
    pub baseline: Option<Saved>,
    /// Its changes were stored before it made them, as a restore's are.
    pub is_planned: bool,
}

pub(crate) struct Call {
    pub number: i64,
    pub id: String,
    pub holder: String,
    pub owner: String,
    pub started: i64,
    pub state: State,
}

pub(crate) enum State {
    Open(Opening),
    Ended(Vec<Change>),
}

impl Store {
    /// Returns its number, its id and its time.
    pub(crate) fn begin_call(
        &self,
        root: &[u8],
        Caller { owner, run, note }: &Caller,
        opening: &Opening,
    ) -> Result<(i64, String, i64)> {
        let id = Uuid::new_v4().simple().to_string();
        let started = now();
        let opening = postcard::to_stdvec(opening)?;
        let number = self
            .db
            .prepare_cached("INSERT INTO calls VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, NULL, ?, NULL)")?
            .insert(params![id, root, self.holder(), owner, run, note, started, opening])?;
        Ok((number, id, started))
    }

    pub(crate) fn take_call(&self, number: i64) -> Result<()> {
        self.db.execute(
            "UPDATE calls SET holder = ? WHERE number = ?",
            params![self.holder(), number],
        )?;
        Ok(())
    }

    pub(crate) fn set_changes(&self, number: i64, changes: &[Change]) -> Result<()> {
        for file in changes.iter().flat_map(Change::sides) {
            if let Content::Saved(hash) = file.content {
                self.keep(hash)?;
            }
        }
        self.db
            .prepare_cached("UPDATE calls SET changes = ? WHERE number = ?")?
            .execute(params![postcard::to_stdvec(changes)?, number])?;
        Ok(())
    }

    /// A call that has no changes, now or stored ahead, is forgotten.
    pub(crate) fn end_call(&self, number: i64, changes: &[Change]) -> Result<()> {
        if !changes.is_empty() {
            self.set_changes(number, changes)?;
        }
        self.db
            .prepare_cached("DELETE FROM calls WHERE number = ? AND changes IS NULL")?
            .execute([number])?;
        self.db
            .prepare_cached("UPDATE calls SET ended = ?, opening = NULL WHERE number = ?")?
            .execute([now(), number])?;
        Ok(())
    }

    /// Those that ended at or after `since` in that order, and then those that are open.
    pub(crate) fn calls(&self, root: &[u8], since: i64) -> Result<Vec<Call>> {
        let mut query = self.db.prepare_cached(
            "SELECT number, id, holder, owner, started, ended, coalesce(opening, changes)
             FROM calls WHERE (ended IS NULL OR ended >= ?) AND root = ? ORDER BY ended NULLS LAST, number",
        )?;
        let mut calls = Vec::new();
        for row in query.query_map(params![since, root], |row| row.try_into())? {
            let (number, id, holder, owner, started, ended, data): (
                _,
                _,
                _,
                _,
                _,
                Option<i64>,
                Vec<u8>,
            ) = row?;
            let state = match ended {
                Some(_) => State::Ended(postcard::from_bytes(&data)?),
                None => State::Open(postcard::from_bytes(&data)?),
            };
            calls.push(Call { number, id, holder, owner, started, state });
        }
        Ok(calls)
    }

    pub(crate) fn step(&self, id: &str) -> Result<Step> {
        let changes: Vec<u8> = self
            .db
            .prepare_cached("SELECT changes FROM calls WHERE id = ? AND changes IS NOT NULL")?
            .query_row([id], |row| row.get(0))
            .optional()?
            .ok_or(Error::Gone)?;
        Ok(Step { id: id.into(), changes: postcard::from_bytes(&changes)? })
    }

    /// The ids and notes of an owner's steps, oldest first.
    pub(crate) fn notes(&self, owner: &str) -> Result<Vec<(String, String)>> {
        let mut query = self.db.prepare_cached(
            "SELECT id, note FROM calls WHERE owner = ? AND note IS NOT NULL AND ended IS NOT NULL
             ORDER BY number",
        )?;
        Ok(query.query_map([owner], |row| row.try_into())?.collect::<Result<_, _>>()?)
    }
}
