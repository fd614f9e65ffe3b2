//! Reads the records of a file, and runs one query on them. This is all that its process does.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::Path,
};

use jaq_core::{
    Compiler, Ctx, DataT, Lut, Vars, compile,
    data::HasLut,
    load::{self, Arena, Loader},
};
use jaq_json::{Val, read};
use jaq_std::input::{HasInputs, Inputs, RcIter};

use super::{Arguments, outline::Shape};
use crate::MAX_BYTES;

pub(super) const MAX_MEMORY_BYTES: u64 = 4 << 30;
const PAGE_RESULTS: usize = 200;

/// What jq has and jaq lacks.
const PRELUDE: &str = r#"
    def IN(values): any(values == .; .);
    def IN(source; values): any(source == values; .);
    def INDEX(source; key): reduce source as $item ({}; .[$item | key | tostring] = $item);
    def INDEX(key): INDEX(.[]; key);
    def @csv: map(if type == "string" then "\"" + (split("\"") | join("\"\"")) + "\"" elif . == null then "" else tostring end) | join(",");
    def @tsv: map(if . == null then "" else tostring | split("\t") | join("\\t") | split("\n") | join("\\n") end) | join("\t");"#;

type Records = Box<dyn Iterator<Item = Result<Val, String>>>;

struct WithInputs;

#[derive(Clone)]
struct Data<'a>(&'a Lut<WithInputs>, Inputs<'a, Val>);

impl DataT for WithInputs {
    type V<'a> = Val;
    type Data<'a> = Data<'a>;
}

impl<'a> HasLut<'a, WithInputs> for Data<'a> {
    fn lut(&self) -> &'a Lut<WithInputs> {
        self.0
    }
}

impl<'a> HasInputs<'a, Val> for Data<'a> {
    fn inputs(&self) -> Inputs<'a, Val> {
        self.1
    }
}

/// `request` is the tool's arguments as JSON. It limits the whole process.
pub fn answer(request: &str) -> Result<String, String> {
    agentd_platform::limit_resources(MAX_MEMORY_BYTES, crate::output::PATIENCE);
    let Arguments { path, query, offset } =
        serde_json::from_str(request).map_err(|error| error.to_string())?;
    let mut records = records(&path)?;
    let answer = match query {
        Some(query) => evaluate(&query, records, offset.unwrap_or(0)),
        None => records
            .try_fold(Shape::default(), |mut shape, record| {
                record.map(|record| shape.add(&record, 0)).map(|()| shape)
            })
            .map(|shape| shape.outline(offset.unwrap_or(0))),
    };
    answer.map_err(|problem| agentd_protocol::text::clip(&problem, 2000).into_owned())
}

fn records(path: &Path) -> Result<Records, String> {
    let mut file =
        BufReader::with_capacity(1 << 16, File::open(path).map_err(|error| error.to_string())?);
    if file.fill_buf().is_ok_and(|start| start.starts_with("\u{feff}".as_bytes())) {
        file.consume(3);
    }
    if path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml") {
        let text = std::io::read_to_string(file).map_err(|error| error.to_string())?;
        let options = serde_saphyr::options! { budget: None, strict_booleans: true };
        let documents =
            serde_saphyr::from_multiple_with_options::<serde_json::Value>(&text, options);
        let documents = documents
            .map_err(|error| format!("The file is not YAML: {}", error.without_snippet()))?;
        let convert = |document: serde_json::Value| {
            read::parse_single(document.to_string().as_bytes()).map_err(|error| error.to_string())
        };
        return Ok(Box::new(documents.into_iter().map(convert)));
    }
    let explain = |(record, number): (std::io::Result<Val>, usize)| {
        record.map_err(|error| format!("Record {number} of the file is not JSON: {error}"))
    };
    Ok(Box::new(read::read_many(file).zip(1..).map(explain)))
}

fn evaluate(query: &str, records: Records, offset: usize) -> Result<String, String> {
    let query = &format!("{PRELUDE}\n{query}");
    let arena = Arena::default();
    let compile = |without: &str| {
        let definitions = jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs());
        let inputs = jaq_std::input::funs::<WithInputs>()
            .into_iter()
            .map(jaq_core::native::run::<WithInputs>);
        let functions =
            jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs()).chain(inputs);
        let modules =
            Loader::new(definitions).load(&arena, load::File { code: &**query, path: () });
        let modules = modules.map_err(|errors| {
            errors.iter().map(|(_, error)| unreadable(error)).collect::<String>()
        })?;
        Compiler::default()
            .with_funs(functions.filter(|(name, ..)| *name != without))
            .compile(modules)
            .map_err(undefined)
    };
    // A key or a string may have that word too, so it is the compiler that tells.
    let filter = compile("")?;
    let takes_all = compile("inputs").is_err();

    let records = RcIter::new(records);
    let records: Inputs<Val> = &records;
    let subjects: Box<dyn Iterator<Item = _>> =
        if takes_all { Box::new([Ok(Val::Null)].into_iter()) } else { Box::new(records) };
    let mut text = String::new();
    let mut seen = 0;
    for subject in subjects {
        let subject = subject.map_err(|problem| format!("{text}{problem}"))?;
        for result in filter
            .id
            .run((Ctx::<WithInputs>::new(Data(&filter.lut, records), Vars::new([])), subject))
        {
            let failed = |error: jaq_core::Exn<Val>| {
                error.get_err().map_or("it halted".into(), |error| error.to_string())
            };
            let result =
                result.map_err(|error| format!("{text}The query failed: {}", failed(error)))?;
            if seen >= offset {
                let line = result.to_string();
                let is_full = seen - offset == PAGE_RESULTS || text.len() + line.len() > MAX_BYTES;
                match is_full {
                    true if text.is_empty() => {
                        let start = &line[..line.floor_char_boundary(MAX_BYTES / 10)];
                        return Ok(format!(
                            "{start}…\n[This result has {} bytes. Select a part, or slice it as in .[:10].]",
                            line.len()
                        ));
                    }
                    true => {
                        return Ok(format!(
                            "{text}[There is more. Use offset {seen}, or ask for less.]"
                        ));
                    }
                    false => text.extend([&line, "\n"]),
                }
            }
            seen += 1;
        }
    }
    Ok(if text.is_empty() { "No result.".into() } else { text })
}

fn unreadable(error: &load::Error<&str>) -> String {
    let found = match error {
        load::Error::Lex(errors) => {
            errors.first().map(|(expected, rest)| (expected.as_str(), *rest))
        }
        load::Error::Parse(errors) => {
            errors.first().map(|(expected, rest)| (expected.as_str(), *rest))
        }
        load::Error::Io(_) => None,
    };
    match found {
        Some((expected, "")) => format!("query: expected {expected} at its end."),
        Some((expected, rest)) => format!("query: expected {expected} at {rest:?}."),
        None => "query: it cannot import anything.".into(),
    }
}

fn undefined(errors: compile::Errors<&str, ()>) -> String {
    let all = errors.iter().flat_map(|(_, errors)| errors);
    all.map(|(name, kind)| format!("query: there is no {} {name}.\n", kind.as_str())).collect()
}
