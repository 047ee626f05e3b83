//! The one page, with every script and style sheet in it, so that it never fetches a file.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Map, json};

include!(concat!(env!("OUT_DIR"), "/web_files.rs"));

/// How every page begins. Only a file that begins so is ever replaced.
pub const SIGNATURE: &str = "<!DOCTYPE html>\n<!-- erprof report -->\n";

const ICON: &str = include_str!("../../web/icon.svg");

pub struct Page {
    pub html: String,
    /// Its content security policy, which the page holds too.
    pub policy: String,
}

/// 128 random bits, as letters that any URL may hold.
pub fn secret() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

fn data_url(kind: &str, text: &str) -> String {
    format!("data:{kind};charset=utf-8;base64,{}", BASE64_STANDARD.encode(text))
}

impl Page {
    /// Without the compressed answers of a `report`, the page asks the server that it came from.
    pub fn new(report: Option<&[u8]>) -> Result<Self> {
        let nonce = secret()?;
        let reach = if report.is_some() { "'none'" } else { "'self'" };
        let policy = format!(
            "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:; \
             connect-src {reach}; base-uri 'none'; form-action 'none'"
        );
        let import = |(path, text): &(&str, &str)| {
            let named = format!("{text}//# sourceURL=erprof/{path}\n");
            (format!("erprof/{path}"), data_url("text/javascript", &named).into())
        };
        let imports = json!({ "imports": MODULES.iter().map(import).collect::<Map<_, _>>() });
        let style: String = STYLE_SHEETS.iter().map(|(_, text)| *text).collect();
        let icon = data_url("image/svg+xml", ICON);
        let report = report.map(|bytes| BASE64_STANDARD.encode(bytes)).unwrap_or_default();
        let html = format!(
            r#"{SIGNATURE}<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="referrer" content="no-referrer">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>erprof</title>
<link rel="icon" href="{icon}">
<style nonce="{nonce}">{style}</style>
<body><p class="notice unstarted">This page cannot draw its profile: its scripts are blocked, or the file is cut short.</p>
<script type="application/gzip" id="report">{report}</script>
<script type="importmap" nonce="{nonce}">{imports}</script>
<script type="module" nonce="{nonce}">import "erprof/main.js";</script>
</html>
"#
        );
        Ok(Self { html, policy })
    }
}
