//! Tells the user where the page is, and opens it where there is a display.

use std::ffi::OsString;
use std::io::{Write, stdout};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::{env, thread};

use anyhow::Result;

use super::server::Server;
use crate::messages::say;

pub fn announce(server: &Server, may_open: bool) -> Result<()> {
    writeln!(stdout(), "{}", server.url())?;
    match browser().filter(|_| may_open) {
        Some(browser) => open(browser, server.ticket_url()),
        None => say("Open this URL in a browser. Ctrl-C ends the server."),
    }
    Ok(())
}

/// `BROWSER` counts without a display too: an editor's remote session sets it.
fn browser() -> Option<OsString> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    variable("BROWSER")
        .or_else(|| variable("DISPLAY").or(variable("WAYLAND_DISPLAY")).map(|_| "xdg-open".into()))
}

fn open(browser: OsString, url: String) {
    say("Opening this URL in a browser. Ctrl-C ends the server.");
    thread::spawn(move || {
        let mut command = Command::new(&browser);
        // In a group of its own, the browser outlives a Ctrl-C.
        command.arg(url).process_group(0).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        if !command.status().is_ok_and(|status| status.success()) {
            say(&format!("display: {browser:?} could not open a browser; open the URL yourself"));
        }
    });
}
