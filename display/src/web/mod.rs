//! `display gui` and `display html`: the profile in a browser.

use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct GuiOptions {}

#[derive(clap::Args)]
pub struct HtmlOptions {}

pub fn serve(_: &GuiOptions) -> Result<()> {
    bail!("`display gui` is not built yet")
}

pub fn write_report(_: &HtmlOptions) -> Result<()> {
    bail!("`display html` is not built yet")
}
