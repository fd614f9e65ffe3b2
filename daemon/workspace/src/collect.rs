//! Keeps the stores from growing for ever.

use std::{fs, path::Path, time::Duration};

use rusqlite::OptionalExtension;

use crate::{
    Ledger, Result, checkpoints,
    store::{DAY_MICROS, Store, now},
    tree::Baseline,
};

const DAY: Duration = Duration::from_secs(24 * 3600);
/// A file in each store, whose time says when the store was last collected, and so last used.
/// It holds the number of days for which its project wants it kept.
const STAMP: &str = "collected";

impl Ledger {
    /// Once a day: drops this project's old steps, and the stores that have long been unused.
    pub fn collect(&self) -> Result<()> {
        let own = self.options.store_folder();
        let keep_days = self.options.settings.keep_days;
        let last = age(&own.join(STAMP));
        if last.is_some_and(|age| age < DAY) || !self.options.is_kept || !Store::exists(&own) {
            return Ok(());
        }
        fs::write(own.join(STAMP), keep_days.to_string())?;
        if last.is_none() {
            return Ok(());
        }
        for (stores, stamp) in
            [(self.options.stores(), STAMP), (checkpoints::stores(&self.options), "manifest")]
        {
            for store in fs::read_dir(stores).into_iter().flatten().flatten() {
                let wanted = fs::read_to_string(store.path().join(STAMP)).unwrap_or_default();
                let lifetime = DAY * wanted.parse().unwrap_or(keep_days) + DAY;
                if age(&store.path().join(stamp)).is_some_and(|age| age > lifetime) {
                    fs::remove_dir_all(store.path())?;
                }
            }
        }
        self.write(|books| {
            self.close_lost_calls(books)?;
            self.drop_old(&books.store)
        })?;
        self.read(|store| {
            for holder in fs::read_dir(own.join("holders"))?.flatten() {
                let death = store.death_of(&holder.file_name().to_string_lossy());
                if death.is_some_and(|death| death < now() - DAY_MICROS) {
                    fs::remove_file(holder.path())?;
                }
            }
            Ok(store.db.execute_batch("PRAGMA incremental_vacuum")?)
        })
    }

    fn drop_old(&self, store: &Store) -> Result<()> {
        let settings = &self.options.settings;
        let by_age = now() - i64::from(settings.keep_days) * DAY_MICROS;
        let by_count: Option<i64> = store
            .db
            .query_row(
                "SELECT min(started) FROM calls GROUP BY owner, run ORDER BY 1 DESC LIMIT 1 OFFSET ?",
                [i64::try_from(settings.keep_count.saturating_sub(1)).unwrap_or(i64::MAX)],
                |row| row.get(0),
            )
            .optional()?;
        let oldest_kept = by_age.max(by_count.unwrap_or(0));
        store.db.execute("DELETE FROM calls WHERE ended < ?", [oldest_kept])?;

        // The latest baseline of each working tree stays, and those that a daemon still uses.
        let mut query = store.db.prepare(
            "SELECT holder, saved, used > ? AND used = max(used) OVER (PARTITION BY root) FROM baselines",
        )?;
        let baselines: Vec<(String, Vec<u8>, bool)> =
            query.query_map([by_age], |row| row.try_into())?.collect::<Result<_, _>>()?;
        for (holder, saved, is_latest) in baselines {
            let is_wanted = is_latest || store.death_of(&holder).is_none();
            if !is_wanted || Baseline::keep(store, postcard::from_bytes(&saved)?).is_err() {
                store.db.execute("DELETE FROM baselines WHERE holder = ?", [holder])?;
            }
        }
        // A call may have begun, and saved its targets, up to a day before its end.
        store.db.execute("DELETE FROM contents WHERE day < ?", [oldest_kept / DAY_MICROS - 2])?;
        Ok(())
    }
}

fn age(path: &Path) -> Option<Duration> {
    path.metadata().ok()?.modified().ok()?.elapsed().ok()
}
