//! What a Java virtual machine adds to a recording.
//!
//! A Java frame is a [`Frame::Named`](crate::Frame::Named) in the object [`JAVA_METHODS`]. One that
//! was interpreted counts as inlined into an [`INTERPRETER`] frame, so the frames that are not
//! inlined are those of the machine's own stack.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::ProcessId;

/// The path of the nominal object that holds all Java methods. Only a recording of a JVM has it.
pub const JAVA_METHODS: &str = "[java]";
/// The same for the other code that a JVM generates.
pub const JVM_STUBS: &str = "[jvm stubs]";
/// The name of the bytecode interpreter among [`JVM_STUBS`].
pub const INTERPRETER: &str = "Interpreter";
/// The file name of a JVM's own code.
pub const JVM_LIBRARY: &str = "libjvm.so";

/// Where projects keep the packages of their sources, best first.
const SOURCE_ROOTS: [&str; 7] =
    ["", "src", "src/main/java", "src/test/java", "src/main/kotlin", "src/test/kotlin", "src/main/scala"];

/// Pauses of a garbage collector that followed one another too closely to be told apart; mostly one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Collection {
    /// The JVM.
    pub process: ProcessId,
    /// As the JVM names it.
    pub collector: String,
    /// When the last pause ended.
    pub end: u64,
    /// The sum of their lengths.
    pub duration: u64,
    /// How many there were.
    pub pauses: u64,
}

/// Finds a source such as `pkg/Main.java` in a project's folder, or in one of its modules. A class
/// file does not say where it was compiled.
pub fn find_java_source(project: &Path, source: &Path) -> Option<PathBuf> {
    let within = |module: &Path| {
        SOURCE_ROOTS.iter().map(|root| module.join(root).join(source)).find(|path| path.is_file())
    };
    within(project).or_else(|| {
        let modules = project.read_dir().ok()?.flatten();
        modules.filter_map(|module| within(&module.path())).min()
    })
}
