//! One open session: appending to its tree and reading from it.

use std::{
    io::BufReader,
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_protocol::{
    Entry, EntryBody, History, Object,
    json::{encode, repair_surrogates},
};
use serde_json::Value;

use crate::{
    Context, Durability, Error, Header,
    header::VERSION,
    index::{Index, Kind, Slot},
    store::Store,
};

/// A page of history ends early at this size, though it always holds one entry.
const MAX_PAGE_BYTES: usize = 4 << 20;

pub struct Log {
    header: Header,
    store: Store,
    pub(crate) index: Index,
    /// Built on first use, and then kept up with each append.
    context: Option<Arc<Context>>,
    name: Option<String>,
    warnings: Vec<String>,
}

impl Log {
    /// A new session. Its file appears in `folder` with the first message.
    pub fn create(folder: &Path, cwd: PathBuf) -> Self {
        let header = Header::new(cwd);
        let store = Store::unsaved(folder.join(header.file_name()), encode(&header));
        Self { header, store, index: Index::default(), context: None, name: None, warnings: vec![] }
    }

    /// Opens a session as its only writer. Opening itself writes nothing.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::load(path, true)
    }

    /// Opens a session only to look at it, whoever else has it open.
    pub fn peek(path: &Path) -> Result<Self, Error> {
        Self::load(path, false)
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

    /// What was wrong with the file when it was opened.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Appends a chain of entries under the leaf, in one write. On failure nothing has changed.
    pub fn append(&mut self, bodies: Vec<EntryBody>) -> Result<Vec<Arc<Entry>>, Error> {
        let mut entries: Vec<Arc<Entry>> = Vec::with_capacity(bodies.len());
        let mut parent_id = self.index.leaf.map(|leaf| self.index.id(leaf).to_owned());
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
        self.index.scan(lines.as_bytes(), offset).map_err(Error::io("read", &self.store.path))?;
        for entry in &entries {
            self.note_name(entry);
            if self.context.as_mut().is_some_and(|context| !Arc::make_mut(context).extend(entry)) {
                self.context = None;
            }
        }
        Ok(entries)
    }

    pub fn durability(&mut self) -> Durability {
        self.store.durability()
    }

    /// What the active branch gives the model.
    pub fn context(&mut self) -> Result<Arc<Context>, Error> {
        let context = match self.context.take() {
            Some(context) => context,
            None => Arc::new(Context::rebuild(self)?),
        };
        Ok(self.context.insert(context).clone())
    }

    /// The `data` of every `custom` entry of a type, on any branch, oldest first.
    pub fn custom_data(&self, custom_type: &str) -> Result<Vec<Value>, Error> {
        let mut found = Vec::new();
        for &slot in self.index.customs(custom_type) {
            if let EntryBody::Custom { data: Some(data), .. } = self.entry(slot)?.body {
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
        let node = self.index.node(slot);
        let line = self.store.read(node.offset, node.length)?;
        let line = repair_surrogates(&line);
        Ok(serde_json::from_str(&String::from_utf8_lossy(&line)).unwrap_or_else(|_| Entry {
            id: self.index.id(slot).into(),
            parent_id: self.index.ancestry(Some(slot)).nth(1).map(|p| self.index.id(p).into()),
            timestamp: String::new(),
            body: EntryBody::Other(Object::from_iter([("type".into(), "unreadable".into())])),
        }))
    }

    fn slot(&self, id: &str) -> Result<Slot, Error> {
        let missing = || Error::NotFound(format!("the session has no entry {id:?}; check the id"));
        self.index.find(id).ok_or_else(missing)
    }

    fn load(path: &Path, writer: bool) -> Result<Self, Error> {
        let (store, file) = Store::open(path, writer)?;
        let mut reader = BufReader::with_capacity(64 * 1024, &*file);
        let (header, offset) = Header::read(&mut reader, path)?;
        if header.version < VERSION {
            let problem =
                format!("it has version {}; open it once in Pi to update it", header.version);
            return Err(Error::NotASession { path: path.into(), problem });
        }
        let mut index = Index::default();
        let damaged = index.scan(reader, offset).map_err(Error::io("read", path))?;
        let warnings = Vec::from_iter(damaged.first().map(|first| {
            let (count, path) = (damaged.len(), path.display());
            format!("skipped {count} incomplete or damaged line(s) of {path}, the first at byte {first}; every whole entry was kept")
        }));
        let mut log = Self { header, store, index, context: None, name: None, warnings };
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

    fn unused_id(&self, also_taken: &[Arc<Entry>]) -> String {
        loop {
            let id = format!("{:08x}", uuid::Uuid::new_v4().as_fields().0);
            if self.index.find(&id).is_none() && also_taken.iter().all(|entry| entry.id != id) {
                return id;
            }
        }
    }
}
