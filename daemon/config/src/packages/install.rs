//! Installing and removing packages. Files, lock and settings change together or not at all.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_platform::blocking;
use agentd_protocol::{
    Changed, Error, ErrorKind, FetchParams, Package, PackageContents, PackageParams,
};
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject};

use super::{Download, LOCK_FILE, LOCK_VERSION, Source};
use crate::{
    Config, Env, Homes,
    edit::{edit, set, unwritable},
    package_list::Selection,
};

/// A package that the user can look at, and has yet to agree to.
pub struct Fetched {
    pub package: Package,
    place: Place,
    download: Option<Download>,
}

/// A source, and the settings that it belongs in.
struct Place {
    source: Source,
    /// As the settings have it.
    text: String,
    base: PathBuf,
}

impl Fetched {
    pub async fn new(
        homes: Arc<Homes>,
        cwd: PathBuf,
        env: Env,
        FetchParams { package: asked, locked }: FetchParams,
    ) -> Result<Self, Error> {
        let local = asked.local;
        let (place, mut config, revision) = blocking(move || {
            let (place, mut config) = Place::of(&homes, &cwd, &asked)?;
            let recorded = config.locked(&place.base, &place.text);
            let revision = if locked { recorded } else { None };
            Ok((place, config, revision))
        })
        .await?;
        let (root, download) = match &place.source {
            Source::Path(path) if path.exists() => (path.clone(), None),
            source => {
                let download =
                    Download::new(&place.base, env)?.fetch(source, revision.as_deref()).await?;
                (download.root(), Some(download))
            }
        };
        blocking(move || {
            let contents = config.contents_of(&root, &Selection::default(), false);
            if contents == PackageContents::default() {
                let problem = format!("{} has no extensions, skills, prompts, agents or profiles, in folders of those names or in its package.json", place.text);
                return Err(Error::new(ErrorKind::InvalidParams, problem));
            }
            let package = Package {
                source: place.text.clone(),
                settings: place.settings(),
                local,
                path: Some(root),
                revision: download.as_ref().map(|download| download.revision.clone()),
                scripts: download.as_ref().map(Download::scripts).unwrap_or_default(),
                contents,
            };
            Ok(Self { package, place, download })
        })
        .await
    }

    pub async fn install(self, runs_scripts: bool) -> Result<Changed, Error> {
        if runs_scripts
            && !self.package.scripts.is_empty()
            && let Some(download) = &self.download
        {
            download.run_scripts().await?;
        }
        blocking(move || {
            let place = &self.place;
            let folder = place.source.folder(&place.base);
            let mut has_moved = false;
            let changed = edit(&place.settings(), None, |settings| {
                let replaced = place.list_in(settings);
                if let Some(download) = &self.download {
                    has_moved = true;
                    move_in(download, &folder).map_err(unwritable(&folder))?;
                    place.lock(replaced.as_deref(), Some(&download.revision))?;
                }
                let at = self.package.revision.as_ref().map(|revision| format!(" at {revision}"));
                Ok(format!("installed {}{}", place.text, at.unwrap_or_default()))
            });
            if has_moved
                && changed.is_err()
                && let Some(download) = &self.download
            {
                move_out(download, &folder);
            }
            changed
        })
        .await
    }
}

pub fn remove(homes: &Arc<Homes>, cwd: &Path, asked: &PackageParams) -> Result<Changed, Error> {
    let (place, _) = Place::of(homes, cwd, asked)?;
    let missing = format!(
        "{} does not name {}; `agentctl list` says where each package is",
        place.settings().display(),
        place.text
    );
    let missing = Error::new(ErrorKind::NotFound, missing);
    if !place.settings().exists() {
        return Err(missing);
    }
    let changed = edit(&place.settings(), None, |settings| {
        let (item, text) = place.find_in(settings).ok_or(missing)?;
        item.remove();
        if place.base.join(LOCK_FILE).exists() {
            place.lock(Some(&text), None)?;
        }
        Ok(format!("removed {text}"))
    })?;
    let folder = place.source.folder(&place.base);
    if folder.exists() {
        fs::remove_dir_all(&folder).map_err(unwritable(&folder))?;
    }
    Ok(changed)
}

impl Place {
    fn of(
        homes: &Arc<Homes>,
        cwd: &Path,
        PackageParams { source, local, .. }: &PackageParams,
    ) -> Result<(Self, Config), Error> {
        let config = Config::load(homes, Some(cwd), Some(true));
        let base = if *local { config.project.root.join(".agentd") } else { homes.ours.clone() };
        let parsed = Source::parse(source, cwd)
            .map_err(|problem| Error::new(ErrorKind::InvalidParams, problem))?;
        let text = match &parsed {
            // What is inside the project goes with it to other checkouts.
            Source::Path(path) | Source::Tarball(path) => {
                match path.strip_prefix(&config.project.root) {
                    Ok(inside) if *local => Path::new("..").join(inside).display().to_string(),
                    _ => path.display().to_string(),
                }
            }
            Source::Git { url, reference } if url.starts_with("file://") => {
                format!(
                    "{url}{}",
                    reference.as_ref().map(|name| format!("@{name}")).unwrap_or_default()
                )
            }
            Source::Npm { .. } | Source::Git { .. } => source.trim().into(),
        };
        Ok((Self { source: parsed, text, base }, config))
    }

    fn settings(&self) -> PathBuf {
        self.base.join("settings.json")
    }

    /// The item for any revision of this package, and its source.
    fn find_in(&self, settings: &CstObject) -> Option<(CstNode, String)> {
        settings.array_value("packages")?.elements().into_iter().find_map(|item| {
            let named = item
                .as_object()
                .and_then(|object| object.get("source")?.value())
                .unwrap_or(item.clone());
            let text = named.as_string_lit()?.decoded_value().ok()?;
            (Source::parse(&text, &self.base).ok()?.identity() == self.source.identity())
                .then_some((item, text))
        })
    }

    /// An earlier item keeps its place and its selection. Returns its source.
    fn list_in(&self, settings: &CstObject) -> Option<String> {
        let text = CstInputValue::from(self.text.clone());
        let Some((item, replaced)) = self.find_in(settings) else {
            settings.array_value_or_set("packages").append(text);
            return None;
        };
        match (item.as_object(), item.as_string_lit()) {
            (Some(object), _) => set(&object, "source", text),
            (_, plain) => drop(plain.and_then(|plain| plain.replace_with(text))),
        }
        Some(replaced)
    }

    fn lock(&self, replaced: Option<&str>, revision: Option<&str>) -> Result<Changed, Error> {
        edit(&self.base.join(LOCK_FILE), None, |lock| {
            set(lock, "version", CstInputValue::Number(LOCK_VERSION.to_string()));
            let revisions = lock.object_value_or_set("revisions");
            if let Some(field) = replaced.and_then(|source| revisions.get(source)) {
                field.remove();
            }
            if let Some(revision) = revision {
                set(&revisions, &self.text, revision.into());
            }
            Ok(String::new())
        })
    }
}

fn move_in(download: &Download, folder: &Path) -> std::io::Result<()> {
    let all = folder.parent().unwrap_or(folder);
    fs::create_dir_all(all)?;
    fs::write(all.join(".gitignore"), "*\n")?;
    if folder.exists() {
        fs::rename(folder, download.attic())?;
    }
    fs::rename(download.folder(), folder)
}

fn move_out(download: &Download, folder: &Path) {
    if !download.folder().exists() {
        let _ = fs::rename(folder, download.folder());
    }
    let _ = fs::rename(download.attic(), folder);
}
