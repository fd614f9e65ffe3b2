//! One call from its start to its end: saving what it may destroy, and finding what it changed.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use crate::{
    Caller, Change, Claim, Content, File, Ledger, Result, Step, Target, Version,
    attribution::{Claimant, Evidence},
    calls::{Call, Opening, State},
    disk,
    ledger::Books,
    neighbours, origins,
    store::Store,
    tree::{Baseline, Differences, Tree},
};

/// A call that is running.
pub struct Recording {
    ledger: Arc<Ledger>,
    /// `None` once it has ended.
    call: Option<Call>,
    pulse: Pulse,
    /// Why changes beyond the call's targets cannot be seen.
    blindness: Option<String>,
}

/// Says that a call still runs. After a crash, only its changes up to the last beat are proven.
#[derive(Clone)]
pub struct Pulse(Option<Arc<fs::File>>);

/// What a file tool knows of its change to one of its targets.
pub struct Exact {
    pub path: PathBuf,
    /// `None` for a new file, and for a removed one that the tool has not read.
    pub before: Option<Vec<u8>>,
    /// `None` for a removed file.
    pub after: Option<Vec<u8>>,
}

pub struct Recorded {
    /// It may have no changes, and is then not in the ledger.
    pub step: Step,
    /// Why changes beyond the call's targets were not seen.
    pub blindness: Option<String>,
}

impl Ledger {
    /// Saves the targets, and with a claim the state of the whole project. `text` is the command.
    pub fn record(
        self: &Arc<Self>,
        caller: &Caller,
        targets: Vec<Target>,
        claim: Claim,
        text: String,
    ) -> Result<Recording> {
        let mut opening = Opening { claim, text, ..Opening::default() };
        let mut paths = BTreeSet::new();
        let mut removes_repository = false;
        let (sources, targets): (Vec<_>, Vec<_>) = targets
            .into_iter()
            .flat_map(Target::in_both_spellings)
            .partition(|target| target.is_source);
        let sources: Vec<_> = sources.iter().filter_map(Target::paths).flatten().collect();
        for target in targets {
            let git_folder = self.options.project.git_folder.as_ref();
            removes_repository |=
                git_folder.is_some_and(|git| target.is_deep && target.covers(git));
            match target.paths() {
                Some(below) => {
                    paths.extend(below);
                    let missing = target.path.ancestors().skip(1).take_while(|up| !up.exists());
                    paths.extend(missing.map(PathBuf::from));
                    opening.targets.push(target);
                }
                // The project's tree has as much of it as is not ignored.
                None if opening.claim == Claim::None => opening.claim = Claim::All,
                None => {}
            }
        }
        let options = &self.options;
        paths.retain(|path| self.may_restore(path));
        let (call, blindness) = self.write(|books| {
            self.close_lost_calls(books)?;
            let Books { store, watch, .. } = books;
            let mut blindness = None;
            if opening.claim != Claim::None {
                blindness = watch.look(store, options)?;
                if let Some(tree) = &mut watch.tree {
                    if removes_repository {
                        tree.stop_borrowing(store, options)?;
                    }
                    opening.baseline = tree.baseline.save(store, options)?;
                }
            }
            for path in paths {
                let before = self.present_in(store, &path)?;
                opening.saved.push(Change::new(options.project.name_of(&path), before, None));
            }
            for path in sources {
                let before = self.present_in(store, &path)?;
                opening.sources.push(Change::new(options.project.name_of(&path), before, None));
            }
            let is_observer = opening.claim != Claim::None && blindness.is_none();
            let call = self.begin(store, caller, opening)?;
            if is_observer {
                watch.observers.insert(call.number, Differences::default());
            }
            Ok((call, blindness))
        })?;
        let mut recording = Recording::new(self, call);
        recording.blindness = blindness;
        self.read(|store| {
            if let Some(place) = &store.place {
                recording.pulse = Pulse(Some(place.pulse.clone()));
            }
            if store.has_unsynced_files.get() { store.sync() } else { Ok(()) }
        })?;
        Ok(recording)
    }

    /// Goes on with a call that this daemon began before its restart. `None` if the call has ended.
    pub fn take_up(self: &Arc<Self>, id: &str) -> Result<Option<Recording>> {
        self.write(|Books { store, watch }| {
            let open = store.calls(self.options.root_key(), i64::MAX)?;
            let Some(call) = open.into_iter().find(|call| call.id == id) else {
                if store.place.is_none() {
                    return Err(io::Error::other("the daemon was restarted meanwhile").into());
                }
                return Ok(None);
            };
            store.take_call(call.number)?;
            let mut blindness = None;
            if let State::Open(opening) = &call.state
                && opening.claim != Claim::None
            {
                blindness = watch.look(store, &self.options)?;
                if let Some(so_far) = self.differences_since(store, opening) {
                    watch.observers.insert(call.number, so_far);
                }
            }
            let mut recording =
                Recording::new(self, Call { holder: store.holder().into(), ..call });
            recording.blindness = blindness;
            recording.pulse = Pulse(store.place.as_ref().map(|place| place.pulse.clone()));
            Ok(Some(recording))
        })
    }

    /// By a scan, against the project as it was saved when the call began.
    pub(crate) fn differences_since(
        &self,
        store: &Store,
        opening: &Opening,
    ) -> Option<Differences> {
        let mut tree = Tree::new(Some(Baseline::load(store, opening.baseline?).ok()?), false);
        tree.look(store, &self.options).ok()
    }

    /// Bringing back one of git's locks would stop git.
    fn may_restore(&self, path: &Path) -> bool {
        let is_lock = path.extension().is_some_and(|extension| extension == "lock")
            && path.iter().any(|name| name == ".git");
        !is_lock && !path.starts_with(self.options.stores())
    }

    pub(crate) fn begin(&self, store: &Store, caller: &Caller, opening: Opening) -> Result<Call> {
        let (number, id, started) = store.begin_call(self.options.root_key(), caller, &opening)?;
        let holder = store.holder().into();
        let owner = caller.owner.clone();
        Ok(Call { number, id, holder, owner, started, state: State::Open(opening) })
    }

    pub(crate) fn own_changes(
        &self,
        store: &Store,
        call: &Call,
        in_project: Differences,
    ) -> Result<Vec<Change>> {
        let State::Open(opening) = &call.state else { return Ok(Vec::new()) };
        let project = &self.options.project;
        let mut named: BTreeMap<PathBuf, Version> =
            opening.saved.iter().map(|saved| (saved.path.clone(), saved.before)).collect();
        for path in opening.targets.iter().filter_map(Target::paths).flatten() {
            if self.may_restore(&path) {
                named.entry(project.name_of(&path)).or_default();
            }
        }
        let mut differences =
            in_project.into_changes(store, &self.options, |path| named.contains_key(path))?;
        for (path, before) in named {
            let after = self.present_in(store, &path)?;
            differences.push(Change::new(path, before, after));
        }
        let mut others = store.calls(self.options.root_key(), call.started)?;
        others.retain(|other| other.number != call.number);
        let claimant =
            Claimant { root: &project.root, number: call.number, owner: &call.owner, opening };
        let mut changes = claimant.own(differences, &others, disk::changed_at);
        let is_unnamed = |change: &&mut Change| {
            opening.evidence(&project.root.join(&change.path)) != Evidence::Targets
        };
        let mut unnamed: Vec<_> = changes.iter_mut().filter(is_unnamed).collect();
        neighbours::doubt(&self.options, call.started, &mut unnamed);
        let saved = [&opening.saved[..], &opening.sources].concat();
        origins::find(&mut changes, &saved, Content::Saved(store.hash(&[])));
        Ok(changes)
    }

    /// The tool's own account holds for the content. The disk has the rest, and the folders made.
    fn exact_changes(&self, store: &Store, call: &Call, exact: &[Exact]) -> Result<Vec<Change>> {
        let State::Open(opening) = &call.state else { return Ok(Vec::new()) };
        let with = |bytes: &[u8], file: File| -> Result<File> {
            if self.options.content_limit() < Some(bytes.len() as u64) {
                return Ok(file);
            }
            Ok(File { content: Content::Saved(store.put(bytes)?.0), ..file })
        };
        let mut changes = Vec::new();
        for saved in &opening.saved {
            let after = self.present_in(store, &saved.path)?;
            let mut change = Change { after, order: call.number, ..saved.clone() };
            let own =
                exact.iter().find(|own| self.options.project.name_of(&own.path) == saved.path);
            match (own, after.filter(|file| !file.is_folder())) {
                (Some(Exact { before, after: Some(written), .. }), Some(file)) => {
                    let was = saved.before.unwrap_or(file);
                    change.before = before.as_ref().map(|bytes| with(bytes, was)).transpose()?;
                    change.after = Some(with(written, file)?);
                }
                (Some(Exact { before, after: None, .. }), _) => {
                    if let (Some(bytes), Some(was)) = (before, saved.before) {
                        change.before = Some(with(bytes, was)?);
                    }
                    change.after = None;
                }
                // The tool has left this file alone, so any change is someone else's.
                (None, Some(_)) => continue,
                (None, None) if after.is_none() => continue,
                (_, None) => {}
            }
            if change.before != change.after {
                changes.push(change);
            }
        }
        origins::find(&mut changes, &[], Content::Saved(store.hash(&[])));
        Ok(changes)
    }
}

impl Recording {
    pub(crate) fn new(ledger: &Arc<Ledger>, call: Call) -> Self {
        Self { ledger: ledger.clone(), call: Some(call), pulse: Pulse(None), blindness: None }
    }

    /// That of its step.
    pub fn id(&self) -> &str {
        self.call.as_ref().map_or("", |call| &call.id)
    }

    pub fn pulse(&self) -> Pulse {
        self.pulse.clone()
    }

    pub fn finish(mut self, exact: Option<Vec<Exact>>) -> Result<Recorded> {
        let ledger = self.ledger.clone();
        let mut blindness = self.blindness.take();
        let step = self.end_with(|Books { store, watch, .. }, call| {
            let mut in_project = Differences::default();
            if matches!(&call.state, State::Open(opening) if opening.claim != Claim::None)
                && blindness.is_none()
            {
                blindness = watch.look(store, &ledger.options)?;
                match watch.observers.remove(&call.number) {
                    Some(differences) => in_project = differences,
                    None => _ = blindness.get_or_insert("the ledger failed meanwhile".into()),
                }
            }
            match exact {
                Some(exact) => ledger.exact_changes(store, call, &exact),
                None => ledger.own_changes(store, call, in_project),
            }
        })?;
        Ok(Recorded { step, blindness })
    }

    /// For a call that is known to have changed nothing, or whose changes are stored already.
    pub fn dismiss(mut self) -> Result<()> {
        self.end_with(|_, _| Ok(Vec::new())).map(drop)
    }

    fn end_with(
        &mut self,
        find: impl FnOnce(&mut Books, &Call) -> Result<Vec<Change>>,
    ) -> Result<Step> {
        let call = self.call.as_ref().ok_or(crate::Error::Gone)?;
        let step = self.ledger.write(|books| {
            if call.holder != books.store.holder() {
                return Err(io::Error::other("its store was deleted during the call").into());
            }
            let changes = find(books, call)?;
            books.watch.observers.remove(&call.number);
            books.store.end_call(call.number, &changes)?;
            Ok(Step { id: call.id.clone(), changes })
        })?;
        self.call = None;
        Ok(step)
    }
}

impl Pulse {
    /// Its lock says that the daemon lives.
    pub fn file(&self) -> Option<&fs::File> {
        self.0.as_deref()
    }

    pub fn beat(&self) {
        if let Some(file) = &self.0 {
            let _ = file.set_modified(SystemTime::now());
        }
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        if let Some(call) = self.call.take() {
            self.ledger.abandoned.lock().push(call.id);
        }
    }
}
