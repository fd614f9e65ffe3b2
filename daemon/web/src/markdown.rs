//! HTML as Markdown. A small page can take any amount of time to parse, so a child process does it.

use std::{io::Read, process::Stdio, time::Duration};

use agentd_platform::{limit_resources, this_program};
use htmd::{
    Element, HtmlToMarkdown,
    element_handler::{HandlerResult, Handlers},
    node::Node,
    options::{BulletListMarker, NestingDepthLimit, Options},
};
use tokio::{io::AsyncWriteExt, time::timeout};
use url::Url;

use crate::network::MAX_BODY_BYTES;

const PATIENCE: Duration = Duration::from_secs(20);
const MAX_MEMORY_BYTES: u64 = 2 << 30;
/// Elements below this are left out.
const MAX_DEPTH: usize = 200;
const LEFT_OUT: [&str; 8] =
    ["head", "script", "style", "template", "nav", "svg", "iframe", "select"];

/// The child's side. Its input is the page's URL on one line, and then the HTML. It limits the whole process.
pub fn answer(input: impl Read) -> Result<String, String> {
    limit_resources(MAX_MEMORY_BYTES, PATIENCE);
    let input = std::io::read_to_string(input).map_err(|error| error.to_string())?;
    let (url, html) = input.split_once('\n').ok_or("the URL is missing")?;
    let url = Url::parse(url).map_err(|error| error.to_string())?;
    let mut markdown = convert(html, url).map_err(|error| error.to_string())?;
    // The caller cuts it at its own limit, and says so.
    markdown.truncate(markdown.ceil_char_boundary(MAX_BODY_BYTES + 1));
    Ok(markdown)
}

/// Dropping the future ends the child.
pub(crate) async fn of(html: &str, url: &Url) -> Result<String, String> {
    let work = async {
        let mut command = this_program()?;
        command.arg("markdown").env_clear().kill_on_drop(true).process_group(0);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        if let Some(mut stdin) = child.stdin.take() {
            stdin.write_all(format!("{url}\n{html}").as_bytes()).await?;
        }
        child.wait_with_output().await
    };
    match timeout(PATIENCE, work).await {
        Ok(Ok(output)) if output.status.success() => {
            Ok(String::from_utf8_lossy(&output.stdout).into())
        }
        Ok(Err(error)) => Err(format!("The page's converter did not run: {error}")),
        Ok(Ok(_)) | Err(_) => Err(format!(
            "The page takes over {PATIENCE:?} or {} GiB to convert. Try another, or download it with bash.",
            MAX_MEMORY_BYTES >> 30
        )),
    }
}

/// The page's title and its `main` element, or else all of it.
fn convert(html: &str, url: Url) -> std::io::Result<String> {
    let tree = HtmlToMarkdown::builder().scripting_enabled(false).build().html_to_tree(html)?;
    let root = tree.root();
    let first =
        |tag: &str| root.find(|node| node.tag_name() == Some(tag) && node.attr("hidden").is_none());
    let base = first("base").and_then(|base| url.join(&base.attr("href")?).ok()).unwrap_or(url);
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        pad_table_cells: false,
        bare_pre_as_code_block: true,
        nesting_depth_limit: NestingDepthLimit::Omit(MAX_DEPTH),
        ..Options::default()
    };
    let converter = HtmlToMarkdown::builder()
        .options(options)
        .skip_tags(LEFT_OUT.into())
        .add_handler(vec!["a"], move |handlers: &dyn Handlers, element: &Element| {
            link(handlers, element, &base)
        })
        .add_handler(vec!["img"], |_: &dyn Handlers, element: &Element| image(element.node))
        .build();
    let mut markdown = match first("main") {
        Some(main) => converter.convert(&main)?,
        None => String::new(),
    };
    if markdown.trim().is_empty() {
        markdown = converter.convert(&root)?;
    }
    let title =
        first("title").and_then(|title| Some(title.first_child()?.text()?.trim().to_owned()));
    match title {
        Some(title) if !title.is_empty() && !markdown.starts_with("# ") => {
            Ok(format!("# {title}\n\n{markdown}"))
        }
        _ => Ok(markdown),
    }
}

/// A link gets a URL that can be fetched as it stands. One within the page is only its text.
fn link(handlers: &dyn Handlers, element: &Element, base: &Url) -> Option<HandlerResult> {
    let text = handlers.walk_children_content(element.node, element.context);
    let target = match element.node.attr("href") {
        Some(href) if !href.starts_with('#') && !element.context.literal => base.join(&href).ok(),
        _ => None,
    };
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match target {
        Some(target) if matches!(target.scheme(), "http" | "https") && !words.is_empty() => {
            let before = if text.starts_with(' ') { " " } else { "" };
            let after = if text.ends_with(' ') { " " } else { "" };
            Some(format!("{before}[{words}]({target}){after}").into())
        }
        _ => Some(text.into()),
    }
}

/// The model cannot fetch an image, and its source may be megabytes of Base64.
fn image(node: &Node) -> Option<HandlerResult> {
    let description = node.attr("alt")?.trim().to_owned();
    if description.is_empty() { None } else { Some(format!("(image: {description})").into()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn converted(html: &str) -> String {
        convert(html, Url::parse("https://a.example/docs/page").unwrap()).unwrap()
    }

    #[test]
    fn a_page_keeps_its_content_and_loses_its_frame() {
        let html = r##"<title> Guide </title><style>p{}</style><header>Log in</header><main><nav>Menu</nav>
            <h2><a href="#use">Use</a></h2><p>See <a href="../api?x=1">the <b>API</b></a> <img src="data:,x" alt="a plot">
            <script>track()</script><ul><li>one</ul><pre><code class="language-rust">fn <a href="f">f_g</a>() {}</code></pre></main>"##;
        assert_eq!(
            converted(html),
            "# Guide\n\n## Use\n\nSee [the **API**](https://a.example/api?x=1) (image: a plot)\n\n- one\n\n```rust\nfn f_g() {}\n```"
        );
        assert_eq!(
            converted("<base href=/v2/><main></main><a href=b>b</a>"),
            "[b](https://a.example/v2/b)"
        );
        assert_eq!(
            converted("<main hidden>Wait</main><main><h3><button>Why?</button></h3></main>"),
            "### Why?"
        );
    }
}
