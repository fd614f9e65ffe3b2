//! One open session: appending to its tree and reading from it.

use std::{
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_protocol::{
    Entry, EntryBody, History, LogPage, Object, Opened,
    json::{encode, repair_surrogates},
    text::counted,
};
use serde_json::Value;

use crate::{
    Context, Durability, Error, Header,
    index::{Index, Slot},
    migrate,
    outline::Kind,
    store::Store,
};

/// A page of history ends early at this size, though it always holds one entry.
const MAX_PAGE_BYTES: usize = 4 << 20;

/// A clone is a cheap view of the session as it stands, for reading on another thread.
#[derive(Clone)]
pub struct Log {
    header: Header,
    pub(crate) store: Store,
    pub(crate) index: Arc<Index>,
    /// Built on first use, and then kept up with each append.
    context: Option<Arc<Context>>,
    name: Option<String>,
    warnings: Vec<String>,
}

impl Log {
    /// A new session. Its file appears in `folder` with the first message, or with none, never.
    pub fn create(folder: Option<&Path>, cwd: PathBuf) -> Result<Self, Error> {
        Self::begin(folder, Header::new(cwd))
    }

    pub fn begin(folder: Option<&Path>, header: Header) -> Result<Self, Error> {
        Self::begin_at(folder.unwrap_or("".as_ref()).join(header.file_name()), header)
    }

    /// With a relative `path`, it is never saved.
    pub fn begin_at(path: PathBuf, header: Header) -> Result<Self, Error> {
        Self::unsaved(path, encode(&header) + "\n")
    }

    /// Opens a session as its only writer. It writes only to bring an older version up to date.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::load(migrate::in_place(Store::open(path, true)?)?)
    }

    /// Opens a session only to look at it, whoever else has it open. It writes nothing.
    pub fn peek(path: &Path) -> Result<Self, Error> {
        let path = path.canonicalize().unwrap_or(path.into());
        Self::load(migrate::in_memory(Store::open(&path, false)?)?)
    }

    /// Whether neither [`Self::refresh`] nor [`Self::context`] has anything to read.
    pub fn is_current(&self) -> bool {
        self.context.is_some() && self.store.is_unchanged()
    }

    /// Reads the file again if another program has written to it, and says whether one had.
    /// The leaf becomes the file's last entry, unless we `stay` on ours. It may wait for the file's lock.
    pub fn refresh(&mut self, stay: bool) -> Result<bool, Error> {
        let Some(store) = self.store.changed()? else { return Ok(false) };
        let mut fresh = Self::load(migrate::in_place(store)?)?;
        if stay && let Some(ours) = self.leaf().and_then(|id| fresh.index.find(id)) {
            Arc::make_mut(&mut fresh.index).leaf = Some(ours);
        }
        // The session is known by its id, whatever the file now says.
        *self = Self { header: self.header.clone(), ..fresh };
        Ok(true)
    }

    pub fn leaf(&self) -> Option<&str> {
        self.index.leaf.map(|leaf| self.index.id(leaf))
    }

    /// A session that exists only in memory, from the text of a session file.
    pub fn parse(text: String) -> Result<Self, Error> {
        Self::load(Store::in_memory(PathBuf::new(), text.into(), true))
    }

    /// All of a session that has no file, for [`Self::unsaved`].
    pub fn unsaved_text(&self) -> Option<String> {
        self.store.held().map(|held| String::from_utf8_lossy(held).into())
    }

    /// A session with this text, which is not at `path` yet.
    pub fn unsaved(path: PathBuf, text: String) -> Result<Self, Error> {
        let is_ephemeral = path.is_relative();
        Self::load(Store::in_memory(path, text.into(), is_ephemeral))
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    pub fn path(&self) -> &Path {
        &self.store.path
    }

    pub fn is_saved(&self) -> bool {
        self.store.is_saved()
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    pub fn describe(&self) -> Opened {
        Opened {
            session_id: self.header.id.clone(),
            cwd: self.header.cwd.clone(),
            path: self.path().is_absolute().then(|| self.path().into()),
            warnings: self.warnings.clone(),
        }
    }

    /// Appends a chain of entries under the leaf, in one write. On failure nothing has changed.
    pub fn append(&mut self, bodies: Vec<EntryBody>) -> Result<Vec<Arc<Entry>>, Error> {
        self.append_under(self.leaf().map(Into::into), bodies)
    }

    /// The same under any entry, or with none as a new root. That moves the active branch.
    pub fn append_under(
        &mut self,
        mut parent_id: Option<String>,
        bodies: Vec<EntryBody>,
    ) -> Result<Vec<Arc<Entry>>, Error> {
        if parent_id.as_deref() != self.leaf() {
            self.context = None;
        }
        let mut entries: Vec<Arc<Entry>> = Vec::with_capacity(bodies.len());
        let mut lines = String::new();
        for body in bodies {
            let id = self.unused_id(&entries);
            let parent_id = parent_id.replace(id.clone());
            let entry = Entry { id, parent_id, timestamp: crate::timestamp(), body };
            lines.extend([&encode(&entry), "\n"]);
            entries.push(Arc::new(entry));
        }
        if entries.is_empty() {
            return Ok(entries);
        }
        let save = entries.iter().any(|entry| entry.message().is_some());
        let offset = self.store.append(lines.as_bytes(), save)?;
        let index = Arc::make_mut(&mut self.index);
        index
            .scan((offset, lines.as_bytes()), Vec::new())
            .map_err(Error::io("read", &self.store.path))?;
        for entry in &entries {
            self.note_name(entry);
            if self.context.as_mut().is_some_and(|context| !Arc::make_mut(context).extend(entry)) {
                self.context = None;
            }
        }
        Ok(entries)
    }

    /// Appends a chain of entries from another session under `parent_id`. They keep their ids, by
    /// which they refer to each other. The last becomes the leaf.
    pub fn graft(
        &mut self,
        mut parent_id: Option<String>,
        entries: Vec<Entry>,
    ) -> Result<(), Error> {
        let mut lines = String::new();
        for entry in entries {
            if self.index.find(&entry.id).is_some() {
                return Err(Error::NotFound(format!(
                    "the session has an entry {} already",
                    entry.id
                )));
            }
            let parent_id = parent_id.replace(entry.id.clone());
            lines.extend([&encode(&Entry { parent_id, ..entry }), "\n"]);
        }
        self.context = None;
        let offset = self.store.append(lines.as_bytes(), true)?;
        let index = Arc::make_mut(&mut self.index);
        index
            .scan((offset, lines.as_bytes()), Vec::new())
            .map_err(Error::io("read", &self.store.path))?;
        Ok(())
    }

    /// Gives a new session its file now, and not only with its first message.
    pub fn save(&mut self) -> Result<(), Error> {
        if self.is_saved() { Ok(()) } else { self.store.append(&[], true).map(drop) }
    }

    pub fn durability(&mut self) -> Durability {
        self.store.durability()
    }

    /// What the active branch gives the model.
    pub fn context(&mut self) -> Result<Arc<Context>, Error> {
        let context = match self.context.take() {
            Some(context) => context,
            None => Arc::new(self.build_context()?),
        };
        Ok(self.context.insert(context).clone())
    }

    /// What the branch that ends at another entry would give it.
    pub fn context_at(&self, id: Option<&str>) -> Result<Context, Error> {
        let mut view = self.clone();
        Arc::make_mut(&mut view.index).leaf = id.and_then(|id| self.index.find(id));
        view.build_context()
    }

    /// The `data` of every `custom` entry of a type, on any branch, oldest first.
    pub fn custom_data(&self, custom_type: &str) -> Result<Vec<Value>, Error> {
        let mut found = Vec::new();
        for entry in self.custom_entries(custom_type)? {
            if let EntryBody::Custom { data: Some(data), .. } = entry.body {
                found.push(data);
            }
        }
        Ok(found)
    }

    /// Up to `limit` entries that lead to `before`, or that end with the leaf.
    pub fn history(&self, before: Option<&str>, limit: usize) -> Result<History, Error> {
        let end = before.map(|id| self.slot(id)).transpose()?;
        let mut slots =
            self.index.ancestry(end.or(self.index.leaf)).skip(usize::from(end.is_some()));
        let (mut entries, mut bytes) = (Vec::new(), 0);
        while entries.len() < limit
            && bytes < MAX_PAGE_BYTES
            && let Some(slot) = slots.next()
        {
            bytes += self.index.node(slot).length as usize;
            entries.push(Arc::new(self.entry(slot)?));
        }
        entries.reverse();
        Ok(History { entries, has_older: slots.next().is_some() })
    }

    /// The text of the first user message.
    pub fn first_prompt(&self) -> Result<String, Error> {
        let first = self.index.all(Kind::User).next().map(|slot| self.entry(slot)).transpose()?;
        Ok(match first.as_ref().and_then(Entry::message) {
            Some(agentd_protocol::Message::User(user)) => user.content.text().into_owned(),
            _ => String::new(),
        })
    }

    /// An entry that is JSON but beyond decoding still holds its place in the tree.
    pub(crate) fn entry(&self, slot: Slot) -> Result<Entry, Error> {
        Ok(serde_json::from_str(&self.bridged_line(slot)?).unwrap_or_else(|_| Entry {
            id: self.index.id(slot).into(),
            parent_id: self.index.parent_id(slot).map(Into::into),
            timestamp: String::new(),
            body: EntryBody::Other(Object::from_iter([("type".into(), "unreadable".into())])),
        }))
    }

    /// An entry with every member as it is stored, but for those that name a missing entry.
    pub(crate) fn json(&self, slot: Slot) -> Result<Value, Error> {
        match serde_json::from_str(&self.bridged_line(slot)?) {
            Ok(entry) => Ok(entry),
            Err(_) => Ok(agentd_protocol::json::to_value(&self.entry(slot)?)),
        }
    }

    /// Every entry of every branch as it is stored, the leaf last.
    pub fn all_json(&self) -> impl Iterator<Item = Result<Value, Error>> {
        let others = (0..self.index.len()).filter(|&slot| Some(slot) != self.index.leaf);
        others.chain(self.index.leaf).map(|slot| self.json(slot))
    }

    /// The entries from number `from` on, as they are stored.
    pub fn page(&self, from: usize) -> Result<LogPage, Error> {
        let (mut slots, mut entries, mut bytes) = ((0..self.index.len()).skip(from), Vec::new(), 0);
        while bytes < MAX_PAGE_BYTES
            && let Some(slot) = slots.next()
        {
            bytes += self.index.node(slot).length as usize;
            entries.push(self.json(slot)?);
        }
        let (header, leaf_id) =
            (agentd_protocol::json::to_value(&self.header), self.leaf().map(Into::into));
        Ok(LogPage { header, leaf_id, entries, has_more: slots.next().is_some() })
    }

    pub(crate) fn line(&self, slot: Slot) -> Result<String, Error> {
        let node = self.index.node(slot);
        let line = self.store.read(node.offset, node.length)?;
        let line = String::from_utf8(repair_surrogates(&line).into_owned());
        Ok(line.unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
    }

    pub(crate) fn slot(&self, id: &str) -> Result<Slot, Error> {
        let missing = || {
            Error::NotFound(format!(
                "the session has no entry {id:?}; `agentctl session tree` shows them"
            ))
        };
        self.index.find(id).ok_or_else(missing)
    }

    pub(crate) fn load(store: Store) -> Result<Self, Error> {
        let path = &store.path;
        let mut reader = store.reader();
        let (header, offset) = Header::read(&mut reader, path)?;
        let mut index = Index::default();
        let damage = store.later_parts().and_then(|rest| {
            let length = rest.first().map_or(u64::MAX, |(start, _)| start - offset);
            index.scan((offset, reader.take(length)), rest)
        });
        let damage = damage.map_err(Error::io("read", path))?;
        let index = Arc::new(index);
        let warnings = Vec::from_iter(damage.lines.first().map(|(first, _)| {
            let lines = counted(damage.lines.len(), "incomplete or damaged line");
            let path = path.display();
            format!(
                "skipped {lines} of {path}, the first at byte {first}; every whole entry was kept"
            )
        }));
        let mut log = Self { header, store, index, context: None, name: None, warnings };
        if let Some(warning) = log.bridge_gaps(&damage)? {
            log.warnings.push(warning);
        }
        let named = log.index.all(Kind::SessionInfo).next_back();
        if let Some(slot) = named {
            log.note_name(&log.entry(slot)?);
        }
        Ok(log)
    }

    fn note_name(&mut self, entry: &Entry) {
        if let EntryBody::SessionInfo { name } = &entry.body {
            self.name = name.as_deref().map(str::trim).filter(|n| !n.is_empty()).map(Into::into);
        }
    }

    pub(crate) fn unused_id(&self, also_taken: &[Arc<Entry>]) -> String {
        loop {
            let id = format!("{:08x}", uuid::Uuid::new_v4().as_fields().0);
            if self.index.find(&id).is_none() && also_taken.iter().all(|entry| entry.id != id) {
                return id;
            }
        }
    }
}
