//! The latest scan of the session folders, which is kept for the later pages of its listing.
//!
//! A scan has to `stat` every session, so one for each page would make paging quadratic.

use std::{
    path::PathBuf,
    sync::{Arc, Weak},
    time::Duration,
};

use agentd_protocol::task;
use agentd_session::folder::{Roots, Stored};
use parking_lot::Mutex;

const KEPT_FOR: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct LatestScan(Arc<Mutex<Option<Arc<Scan>>>>);

pub(crate) struct Scan {
    roots: Roots,
    cwd: Option<PathBuf>,
    /// The latest first.
    pub files: Vec<Stored>,
}

impl LatestScan {
    /// For a first page. It reads the folders.
    pub fn renew(&self, roots: Roots, cwd: Option<PathBuf>) -> Arc<Scan> {
        let scan = Arc::new(Scan { files: roots.files(cwd.as_deref()), roots, cwd });
        *self.0.lock() = Some(scan.clone());
        let kept = self.0.clone();
        let ours = Arc::downgrade(&scan);
        task::spawn(async move {
            tokio::time::sleep(KEPT_FOR).await;
            let mut kept = kept.lock();
            if kept.as_ref().map(Arc::as_ptr) == Some(Weak::as_ptr(&ours)) {
                *kept = None;
            }
        });
        scan
    }

    /// For a later page. It reads the folders only if the latest scan is gone, or is of others.
    pub fn reuse(&self, roots: Roots, cwd: Option<PathBuf>) -> Arc<Scan> {
        let kept = self.0.lock().clone();
        match kept {
            Some(scan) if scan.roots == roots && scan.cwd == cwd => scan,
            _ => self.renew(roots, cwd),
        }
    }
}
