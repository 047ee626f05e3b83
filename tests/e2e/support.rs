//! A scratch folder to build and record programs in, and a way to read the results.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const NOBODY: u32 = 65534;

/// Who runs the commands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum User {
    Root,
    Ordinary,
    /// An ordinary user in a container that refuses `perf_event_open`.
    WithoutPerf,
}

pub fn is_root() -> bool {
    // SAFETY: geteuid has no preconditions.
    unsafe { libc::geteuid() == 0 }
}

/// Says that the current test was skipped. Writes past the harness, which hides `eprintln!`.
pub fn skip(reason: &str) {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    std::io::stderr().write_all(format!("skipped: {test}: {reason}\n").as_bytes()).unwrap();
}

/// Whether all these programs are installed; if not, says that the test is skipped.
pub fn installed(programs: &[&str]) -> bool {
    let path = std::env::var_os("PATH").unwrap();
    let absent = |program: &&&str| !std::env::split_paths(&path).any(|folder| folder.join(program).exists());
    programs.iter().find(absent).map(|program| skip(&format!("{program} is not installed"))).is_none()
}

/// A path within the project.
pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The figures that a program has printed.
pub fn numbers(text: &str) -> Vec<f64> {
    text.split_whitespace().map(|number| number.parse().unwrap()).collect()
}

/// A finished command.
#[derive(Debug)]
pub struct Run {
    /// As a shell gives it: 128 + N for signal N.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A temporary folder, in which commands find `collect`, `display` and `erprof` on the PATH.
pub struct Scratch {
    folder: tempfile::TempDir,
    user: User,
}

impl Scratch {
    /// For an ordinary user: `nobody` when the tests run as root.
    pub fn new() -> Self {
        Self::of(User::Ordinary).unwrap()
    }

    /// Gives nothing, and says that the test is skipped, if that user is out of reach.
    pub fn of(user: User) -> Option<Self> {
        if user == User::Root && !is_root() {
            skip("needs root");
            return None;
        }
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o777)).unwrap();
        let scratch = Self { folder, user };
        // The build folder may be closed to an ordinary user.
        fs::create_dir(scratch.path(".bin")).unwrap();
        let built =
            [env!("CARGO_BIN_EXE_collect"), env!("CARGO_BIN_EXE_display"), env!("CARGO_BIN_EXE_erprof")];
        let place =
            |flag| Command::new("cp").arg(flag).args(built).arg(scratch.path(".bin")).output().unwrap();
        assert!(place("--link").status.success() || place("--force").status.success());
        if user == User::WithoutPerf {
            let source = project("bench/workloads/without_perf.c");
            let compiler =
                Command::new("cc").arg(source).arg("-o").arg(scratch.path(".bin/without_perf")).status();
            assert!(compiler.unwrap().success());
        }
        Some(scratch)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    /// Copies a file of the project here.
    pub fn copy(&self, source: &str) {
        self.write(source.rsplit('/').next().unwrap(), fs::read(project(source)).unwrap());
    }

    /// Copies a source file of the project here, and runs its `// build:` line.
    pub fn build(&self, source: &str) {
        self.copy(source);
        let text = fs::read_to_string(project(source)).unwrap();
        self.ok(text.lines().find_map(|line| line.strip_prefix("// build: ")).unwrap());
    }

    /// A shell script, ready to run here as the scratch folder's user.
    pub fn command(&self, script: &str) -> Command {
        let mut command = if self.user == User::WithoutPerf {
            let mut wrapper = Command::new(self.path(".bin/without_perf"));
            wrapper.arg("/bin/bash");
            wrapper
        } else {
            Command::new("/bin/bash")
        };
        let path = format!("{}:{}", self.path(".bin").display(), std::env::var("PATH").unwrap());
        command.args(["-c", script]).current_dir(self.folder.path()).stdin(Stdio::null());
        command.env("PATH", path).env("HOME", self.folder.path()).env_remove("LD_LIBRARY_PATH");
        if self.user != User::Root && is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    /// Runs a shell script.
    pub fn run(&self, script: &str) -> Run {
        let output = self.command(script).output().unwrap();
        Run {
            status: output.status.code().unwrap_or_else(|| 128 + output.status.signal().unwrap()),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    /// Runs a shell script that must succeed.
    #[track_caller]
    pub fn ok(&self, script: &str) -> Run {
        let run = self.run(script);
        assert_eq!(run.status, 0, "{script}\n{}{}", run.stdout, run.stderr);
        run
    }

    /// One metric of an experiment, through `display export -f folded`.
    #[track_caller]
    pub fn folded(&self, experiment: &str, metric: &str) -> Folded {
        let text = self.ok(&format!("display export -f folded -m {metric} {experiment}")).stdout;
        let parse = |line: &str| {
            let (stack, value) = line.rsplit_once(' ').unwrap();
            (stack.split(';').map(str::to_owned).collect(), value.parse().unwrap())
        };
        Folded(text.lines().map(parse).collect())
    }
}

/// Stacks, outermost function first, with their values.
#[derive(Debug)]
pub struct Folded(pub Vec<(Vec<String>, u64)>);

impl Folded {
    /// The value of the stacks that hold these functions in this order, with any others between.
    pub fn under(&self, functions: &[&str]) -> u64 {
        let holds = |stack: &[String]| {
            let mut frames = stack.iter();
            functions.iter().all(|function| frames.any(|frame| frame == function))
        };
        self.0.iter().filter(|(stack, _)| holds(stack)).map(|(_, value)| value).sum()
    }

    pub fn total(&self) -> u64 {
        self.under(&[])
    }

    /// [`under`](Self::under), for a metric that is a time.
    pub fn seconds(&self, functions: &[&str]) -> f64 {
        self.under(functions) as f64 / 1e9
    }

    /// Checks a time to within 25%.
    #[track_caller]
    pub fn assert_about(&self, functions: &[&str], expected: f64) {
        let seconds = self.seconds(functions);
        assert!(
            (seconds / expected - 1.).abs() <= 0.25,
            "{functions:?}: {seconds} s, not {expected}\n{self:?}"
        );
    }
}
