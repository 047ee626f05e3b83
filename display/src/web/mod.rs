//! `display gui` and `display html`: the profile in a browser.
//!
//! Both hand out the same `page`, which sends each `query` to an `app`. The `server` answers as it
//! is asked; a `report` holds the answers that were worked out ahead.

mod about;
mod app;
mod events;
mod figures;
mod heap;
mod launch;
mod listing;
mod page;
mod query;
mod report;
mod request;
mod scene;
mod server;
mod timeline;
mod viewer;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::code::SharedSources;
use app::App;

#[derive(clap::Args)]
struct Inputs {
    /// Sum two inputs, and do not compare them
    #[arg(long)]
    sum: bool,
    /// What `display text` takes, or a Mono log. Two are compared; more are summed
    #[arg(required = true, value_name = "INPUT")]
    paths: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub struct GuiOptions {
    /// The port to listen on; 0 takes any that is free
    #[arg(short, long, default_value_t = 0)]
    port: u16,
    /// The address to listen on. Any but a loopback address opens the profile to the network
    #[arg(long, default_value_t = Ipv4Addr::LOCALHOST.into())]
    address: IpAddr,
    /// Only print the URL
    #[arg(long)]
    no_browser: bool,
    #[command(flatten)]
    inputs: Inputs,
}

#[derive(clap::Args)]
pub struct HtmlOptions {
    /// Where to write; `-` is the standard output. Only an earlier report is replaced
    #[arg(short, long, value_name = "FILE", default_value = "report.html")]
    output: PathBuf,
    /// Leave out the source and the instructions of the hottest functions
    #[arg(long)]
    no_source: bool,
    /// Take the source files that the inputs name, even if the inputs may be someone else's
    #[arg(long, conflicts_with = "no_source")]
    trust_inputs: bool,
    #[command(flatten)]
    inputs: Inputs,
}

pub fn serve(options: &GuiOptions) -> Result<()> {
    let server = server::Server::bind(SocketAddr::new(options.address, options.port))?;
    let app = App::open(&options.inputs)?;
    launch::announce(&server, !options.no_browser)?;
    server.run(app)
}

pub fn write_report(options: &HtmlOptions) -> Result<()> {
    report::check_replaceable(&options.output)?;
    let sources = (!options.no_source).then(|| SharedSources::new(options.trust_inputs));
    report::write(App::open(&options.inputs)?, &options.output, sources)
}

/// What `display gui` would reply to each of these queries about an input. Both are JSON.
pub fn replies<'a>(input: &Path, queries: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<Vec<u8>>> {
    let mut app = App::open(&Inputs { sum: false, paths: vec![input.into()] })?;
    Ok(queries.into_iter().map(|query| app.reply(query)).collect())
}
