//! The page's files, which are compiled into the program.

use super::reply::{Problem, reply};
use crate::web::Reply;

macro_rules! files {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("page/", $name)))),*] };
}

const FILES: &[(&str, &str)] = &files![
    "actions.js",
    "api.js",
    "chart.js",
    "dom.js",
    "format.js",
    "icon.svg",
    "layout.css",
    "list.js",
    "main.js",
    "overview.js",
    "parts.js",
    "stored.js",
    "task.js",
    "theme.css",
    "views.css",
];

pub fn find(path: &str) -> Result<Reply, Problem> {
    // The script chooses the view by the address.
    if matches!(path, "/" | "/tasks") || path.starts_with("/tasks/") {
        return Ok(reply("text/html; charset=utf-8", include_str!("page/index.html")));
    }
    let file = FILES.iter().find(|(name, _)| path.strip_prefix("/page/") == Some(name));
    let (name, content) = file.ok_or_else(Problem::not_found)?;
    let content_type = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        _ => "image/svg+xml",
    };
    Ok(reply(content_type, *content))
}
