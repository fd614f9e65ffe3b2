//! The facts of all projects, in one SQLite file. Each use opens it, so it belongs on a blocking
//! thread, and any number of sessions and daemons can share it.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use agentd_protocol::{
    Error, ErrorKind, Fact, Facts,
    disk::{create_private_folder, private_file},
};
use rusqlite::{Connection, OptionalExtension, Row, Transaction, TransactionBehavior, params};

const VERSION: i32 = 1;
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_FACTS: i64 = 10_000;
const MAX_WORDS: usize = 32;
const SCHEMA: &str = "
    CREATE TABLE facts (
        id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL, why TEXT, place TEXT, open TEXT,
        session TEXT NOT NULL, created TEXT NOT NULL, superseded_by INTEGER, project TEXT NOT NULL
    );
    CREATE INDEX by_project ON facts (project);
    CREATE VIRTUAL TABLE words USING fts5 (text, why, place, open, content = facts, content_rowid = id, tokenize = porter);
    INSERT INTO words (words, rank) VALUES ('secure-delete', 1);
    CREATE TRIGGER added AFTER INSERT ON facts BEGIN
        INSERT INTO words (rowid, text, why, place, open) VALUES (new.id, new.text, new.why, new.place, new.open);
    END;
    CREATE TRIGGER removed AFTER DELETE ON facts BEGIN
        INSERT INTO words (words, rowid, text, why, place, open) VALUES ('delete', old.id, old.text, old.why, old.place, old.open);
    END;";

/// One project's facts.
#[derive(Clone)]
pub struct Memory {
    path: PathBuf,
    project: String,
}

/// The work has either failed, or been refused.
type Outcome<T> = rusqlite::Result<Result<T, Error>>;

impl Memory {
    pub fn new(home: &Path, project: &Path) -> Self {
        Self { path: home.join("memory.db"), project: project.to_string_lossy().into() }
    }

    /// Returns its id. A fact that is there already is not added twice.
    pub(super) fn add(&self, fact: &Fact, supersedes: Option<i64>) -> Result<i64, Error> {
        let Fact { text, why, r#where, open, session_id, created, .. } = fact;
        self.with(TransactionBehavior::Immediate, |db| {
            let later = "SELECT superseded_by FROM facts WHERE project = ? AND id = ?";
            let later: Option<Option<i64>> = db.query_row(later, params![self.project, supersedes], |row| row.get(0)).optional()?;
            match (supersedes, later) {
                (Some(old), None) => return Ok(Err(missing(old))),
                (Some(old), Some(Some(later))) => {
                    return Ok(Err(Error::new(ErrorKind::InvalidParams, format!("fact {old} was already superseded by {later}; look at that one"))));
                }
                _ => {}
            }
            let same = "SELECT id FROM facts WHERE project = ? AND superseded_by IS NULL AND text = ? AND why IS ? AND place IS ? AND open IS ?";
            let mut id = db.query_row(same, params![self.project, text, why, r#where, open], |row| row.get(0)).optional()?;
            if id.is_none() {
                if db.query_row("SELECT count(*) FROM facts WHERE project = ?", [&self.project], |row| row.get::<_, i64>(0))? >= MAX_FACTS {
                    return Ok(Err(Error::new(ErrorKind::Limit, format!("the project has {MAX_FACTS} facts; the user has to forget some"))));
                }
                let insert = "INSERT INTO facts VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL, ?)";
                db.execute(insert, params![text, why, r#where, open, session_id, created, self.project])?;
                id = Some(db.last_insert_rowid());
            }
            db.execute("UPDATE facts SET superseded_by = ?1 WHERE id = ?2 AND id != ?1", params![id, supersedes])?;
            Ok(Ok(id.unwrap_or_default()))
        })
    }

    /// Those with any of the words, the best first. With no query, the latest first.
    pub fn search(
        &self,
        query: Option<&str>,
        all: bool,
        offset: u32,
        limit: u32,
    ) -> Result<Facts, Error> {
        // In quotes, no word is an operator.
        let words = query
            .iter()
            .flat_map(|query| query.split(|c: char| !c.is_alphanumeric()))
            .filter(|word| !word.is_empty());
        let words = words
            .take(MAX_WORDS)
            .map(|word| format!("\"{word}\"*"))
            .collect::<Vec<_>>()
            .join(" OR ");
        if !self.path.exists() || query.is_some() && words.is_empty() {
            return Ok(Facts { facts: Vec::new(), next_offset: None });
        }
        let by_words =
            ("facts JOIN words ON words.rowid = id WHERE words MATCH ?1", "rank, id DESC", &*words);
        // It finds what is only part of a word, as in camelCase or in Chinese. Every fact has "".
        let by_text = (
            "facts WHERE instr(lower(concat_ws(' ', text, why, place, open)), lower(?1))",
            "id DESC",
            query.unwrap_or_default(),
        );
        self.with(TransactionBehavior::Deferred, |db| {
            let mut facts = Vec::new();
            for (source, order, wanted) in query.map(|_| by_words).into_iter().chain([by_text]) {
                let select = format!("SELECT facts.* FROM {source} AND project = ?2 AND (?3 OR superseded_by IS NULL) ORDER BY {order} LIMIT ?4 OFFSET ?5");
                if facts.is_empty() {
                    facts = db.prepare(&select)?.query_map(params![wanted, self.project, all, limit + 1, offset], fact)?.collect::<Result<_, _>>()?;
                }
            }
            let next_offset = (facts.len() > limit as usize).then(|| offset.saturating_add(limit));
            facts.truncate(limit as usize);
            Ok(Ok(Facts { facts, next_offset }))
        })
    }

    /// Its text is overwritten in the file. What it superseded stays so.
    pub fn forget(&self, id: i64) -> Result<Fact, Error> {
        self.with(TransactionBehavior::Immediate, |db| {
            let delete = "DELETE FROM facts WHERE project = ? AND id = ? RETURNING *";
            Ok(db.query_row(delete, params![self.project, id], fact).optional()?.ok_or(missing(id)))
        })
    }

    fn with<T>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Transaction) -> Outcome<T>,
    ) -> Result<T, Error> {
        let unusable = |problem: &dyn std::fmt::Display| {
            Error::new(ErrorKind::Storage, format!("cannot use {}: {problem}", self.path.display()))
        };
        // Closing a file drops every lock that this process has on it, so one that exists is not opened.
        static CREATING: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
        let creating = CREATING.lock();
        if let Some(folder) = self.path.parent() {
            let _ = create_private_folder(folder);
        }
        let _ = private_file().write(true).create_new(true).open(&self.path);
        drop(creating);
        let attempt = || {
            let mut db = Connection::open(&self.path)?;
            db.busy_timeout(PATIENCE)?;
            db.pragma_update(None, "secure_delete", true)?;
            let version = |db: &Connection| {
                db.pragma_query_value(None, "user_version", |row| row.get::<_, i32>(0))
            };
            let behavior =
                if version(&db)? == 0 { TransactionBehavior::Immediate } else { behavior };
            let db = db.transaction_with_behavior(behavior)?;
            match version(&db)? {
                0 => db.execute_batch(&format!("{SCHEMA} PRAGMA user_version = {VERSION};"))?,
                VERSION => {}
                _ => return Ok(Err(unusable(&"a later release wrote it; upgrade agentd"))),
            }
            let outcome = work(&db)?;
            db.commit().map(|()| outcome)
        };
        attempt().unwrap_or_else(|error| Err(unusable(&error)))
    }
}

fn fact(row: &Row) -> rusqlite::Result<Fact> {
    Ok(Fact {
        id: row.get("id")?,
        text: row.get("text")?,
        why: row.get("why")?,
        r#where: row.get("place")?,
        open: row.get("open")?,
        session_id: row.get("session")?,
        created: row.get("created")?,
        superseded_by: row.get("superseded_by")?,
    })
}

fn missing(id: i64) -> Error {
    Error::new(ErrorKind::NotFound, format!("this project has no fact {id}; search for its id"))
}
