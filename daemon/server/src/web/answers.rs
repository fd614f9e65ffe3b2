//! The listener's HTTP responses, and the files of the page that they carry.

use http_body_util::Full;
use hyper::{
    Response, StatusCode,
    body::Bytes,
    header::{self, HeaderName, HeaderValue},
};

pub type Answer = Response<Full<Bytes>>;

const PAGE: &str = include_str!("../../../../clients/web/dist/index.html");
const SCRIPT: &[u8] = include_bytes!("../../../../clients/web/dist/app.js");
const STYLES: &[u8] = include_bytes!("../../../../clients/web/dist/app.css");
const MANIFEST: &[u8] = include_bytes!("../../../../clients/web/app/manifest.json");
const SMALL_ICON: &[u8] = include_bytes!("../../../../clients/web/app/icon-192.png");
const LARGE_ICON: &[u8] = include_bytes!("../../../../clients/web/app/icon-512.png");

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; \
         connect-src 'self'; manifest-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    // The address holds the token.
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-opener-policy", "same-origin"),
];

/// One of the page's files. The page asks for the others with `query`, which is empty or starts with `?`.
pub fn file(name: &str, query: &str) -> Answer {
    match name {
        "" => content("text/html; charset=utf-8", PAGE.replace("__QUERY__", query)),
        "app.js" => content("text/javascript; charset=utf-8", SCRIPT),
        "app.css" => content("text/css; charset=utf-8", STYLES),
        "manifest.json" => content("application/manifest+json", MANIFEST),
        "icon-192.png" => content("image/png", SMALL_ICON),
        "icon-512.png" => content("image/png", LARGE_ICON),
        _ => refusal(StatusCode::NOT_FOUND, "There is no such page."),
    }
}

pub fn content(kind: &'static str, body: impl Into<Bytes>) -> Answer {
    let mut answer = Response::new(Full::new(body.into()));
    answer.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
    answer
}

pub fn refusal(status: StatusCode, why: impl Into<Bytes>) -> Answer {
    let mut answer = content("text/plain; charset=utf-8", why);
    *answer.status_mut() = status;
    answer
}

/// Every answer passes here.
pub fn guarded(mut answer: Answer) -> Answer {
    for (name, value) in HEADERS {
        answer.headers_mut().insert(HeaderName::from_static(name), HeaderValue::from_static(value));
    }
    answer
}
