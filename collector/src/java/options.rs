//! `-j` and `-J`, and what they make of the target's command.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use erprof_trace_protocol::JVM_OPTION_BYTES;

use crate::message::say;

const LAUNCHER: &str = "java";
/// The launcher joins each of these to the next word with `=`, which is how a JVM takes them.
const JOINED: [&str; 9] = [
    "--add-exports",
    "--add-modules",
    "--add-opens",
    "--add-reads",
    "--enable-native-access",
    "--limit-modules",
    "--module-path",
    "--patch-module",
    "--upgrade-module-path",
];
/// Only the launcher knows these.
const LAUNCHERS_OWN: [&str; 8] =
    ["-cp", "-classpath", "--class-path", "-jar", "-m", "--module", "-p", "--source"];

/// The value of `-j`.
#[derive(Clone, Debug, PartialEq)]
pub enum JavaChoice {
    On,
    Off,
    /// On, with this JDK.
    In(PathBuf),
}

impl From<OsString> for JavaChoice {
    fn from(word: OsString) -> Self {
        match word.to_ascii_lowercase().as_bytes() {
            b"on" => Self::On,
            b"off" => Self::Off,
            _ => Self::In(word.into()),
        }
    }
}

impl JavaChoice {
    pub fn describe(&self) -> String {
        match self {
            Self::On => "on".to_owned(),
            Self::Off => "off".to_owned(),
            Self::In(path) => format!("on, with {}", path.display()),
        }
    }

    /// The JDK that the path names: by its folder, its `bin` or its launcher.
    fn home(&self) -> Option<PathBuf> {
        let Self::In(path) = self else { return None };
        let launchers = [path.join("bin").join(LAUNCHER), path.join(LAUNCHER), path.clone()];
        let launcher = launchers
            .iter()
            .flat_map(|path| path.canonicalize())
            .find(|path| path.is_file() && path.ends_with("bin/java"));
        let home = launcher.and_then(|launcher| Some(launcher.parent()?.parent()?.to_owned()));
        if home.is_none() {
            say(format!("-j takes on, off or a JDK, but {path:?} has no bin/java; going on as with -j on"));
        }
        home
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct JvmOptions {
    /// Give the JVM these options, which blanks separate
    #[arg(short = 'J', value_name = "OPTIONS", allow_hyphen_values = true)]
    lists: Vec<OsString>,
}

impl JvmOptions {
    /// As a JVM takes them, each ending in a null.
    fn without_launcher(&self) -> Result<Vec<u8>> {
        let mut options = Vec::new();
        for word in self.words() {
            let text = String::from_utf8_lossy(word);
            let name = text.split('=').next().unwrap_or_default();
            ensure!(
                !LAUNCHERS_OWN.contains(&name),
                "-J can give {name} only where the program is java itself"
            );
            options.extend(word.iter().chain(if JOINED.contains(&&*text) { b"=" } else { b"\0" }));
        }
        Ok(options)
    }

    fn words(&self) -> impl Iterator<Item = &[u8]> {
        self.lists
            .iter()
            .flat_map(|list| list.as_bytes().split(u8::is_ascii_whitespace))
            .filter(|word| !word.is_empty())
    }
}

/// How to start the target.
pub struct Launch {
    pub command: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    /// For the agent to give each JVM, where the command itself is none. Each ends in a null.
    pub jvm_options: Vec<u8>,
}

impl Launch {
    pub fn prepare(choice: &JavaChoice, options: &JvmOptions, mut command: Vec<OsString>) -> Result<Self> {
        let program =
            Path::new(command.first().context("name a program to run, as in: collect app ./a.out")?);
        let start = match program.extension().filter(|_| program.is_file()).and_then(OsStr::to_str) {
            Some("jar") => vec![LAUNCHER.into(), "-jar".into(), program.into()],
            Some("class") => class_command(program)
                .with_context(|| format!("{program:?} is no class file of that name"))?,
            _ => vec![program.into()],
        };
        command.splice(..1, start);
        let mut launch = Self { command, environment: Vec::new(), jvm_options: Vec::new() };
        if let Some(home) = choice.home() {
            launch.use_jdk(home)?;
        }
        if Path::new(&launch.command[0]).ends_with(LAUNCHER) {
            launch.command.splice(1..1, options.words().map(|word| OsStr::from_bytes(word).into()));
        } else {
            launch.jvm_options = options.without_launcher()?;
            ensure!(
                launch.jvm_options.len() < JVM_OPTION_BYTES,
                "-J takes less than {JVM_OPTION_BYTES} bytes"
            );
        }
        Ok(launch)
    }

    /// Scripts and build tools go by one variable or the other.
    fn use_jdk(&mut self, home: PathBuf) -> Result<()> {
        let (tools, path) = (home.join("bin"), std::env::var_os("PATH").unwrap_or_default());
        let tool = tools.join(&self.command[0]);
        if !self.command[0].as_bytes().contains(&b'/') && tool.is_file() {
            self.command[0] = tool.into();
        }
        let folders = std::env::split_paths(&path).filter(|_| !path.is_empty());
        let path = std::env::join_paths([tools].into_iter().chain(folders)).context("-j")?;
        self.environment = vec![("JAVA_HOME".into(), home.into()), ("PATH".into(), path)];
        Ok(())
    }
}

/// The class's name is the longest end of its path that is among its own constants.
fn class_command(file: &Path) -> Option<Vec<OsString>> {
    let (contents, path) = (std::fs::read(file).ok()?, file.canonicalize().ok()?.with_extension(""));
    let is_constant = |name: &Path| {
        let name = name.as_os_str().as_bytes();
        let constant = [&[1], &(name.len() as u16).to_be_bytes()[..], name].concat();
        contents.windows(constant.len()).any(|window| window == constant)
    };
    let splits = path.ancestors().skip(1).filter_map(|root| Some((root, path.strip_prefix(root).ok()?)));
    let (root, name) = splits.filter(|(_, name)| is_constant(name)).last()?;
    let mut class_path = root.as_os_str().to_owned();
    if let Some(more) = std::env::var_os("CLASSPATH") {
        class_path.extend([OsStr::new(":"), &more]);
    }
    Some(vec![LAUNCHER.into(), "-cp".into(), class_path, name.into()])
}
