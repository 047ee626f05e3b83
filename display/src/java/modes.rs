//! The three ways to show the stacks of a JVM.
//!
//! A recorded stack holds everything. Its image in each mode is another stack of the same tree.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::Result;
use erprof_format::{INTERPRETER, JAVA_METHODS, JVM_LIBRARY, JVM_STUBS, Marker, Symbol};
use rustc_hash::FxHashMap;

use crate::interner::Interner;
use crate::load::{Location, Object, UNNAMED_CODE};
use crate::profile::{Key, NodeId, Profile, ROOT, Sample, Tree};

const JVM_SYSTEM: &str = "<JVM-System>";
const NO_JAVA_STACK: &str = "<no Java callstack recorded>";
const LAUNCHER_LIBRARY: &str = "libjli.so";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ViewMode {
    /// Java methods, and the native code that they call.
    #[default]
    User,
    /// Also the JVM's own code.
    Expert,
    /// The frames that the processor ran.
    Machine,
}

impl ViewMode {
    /// Each with the word that `viewmode` takes for it.
    pub const NAMED: [(&str, Self); 3] =
        [("user", Self::User), ("expert", Self::Expert), ("machine", Self::Machine)];
}

/// What a frame is to the modes.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Method {
        is_inlined: bool,
    },
    Interpreter,
    Stub,
    /// Generated code that was not recognised.
    Unnamed,
    Jvm,
    Native,
    Truncation,
}

/// Whose code a stack has come to, on its way from the root.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Neither the JVM's nor Java's yet.
    Outside,
    System,
    /// Generated code, or native code that it has called.
    Java,
    /// The JVM's, on behalf of a method.
    Service,
}

#[derive(Clone, Copy)]
struct Progress {
    stage: Stage,
    /// Until there is a method, what that will be called by: the root, or the mark of a truncated stack.
    base: Option<NodeId>,
    /// In the order of [`ViewMode`].
    images: [NodeId; 3],
}

/// The image of each recorded stack of a JVM, in each mode.
#[derive(Default)]
pub struct Images {
    /// By node. Later nodes are their own images.
    images: Vec<[u32; 3]>,
    known: FxHashMap<(NodeId, Key), NodeId>,
}

fn role(location: Location, objects: &[Object], symbols: &[Symbol]) -> Role {
    let object = location.object().map(|object| objects[object].record.name());
    match (location, object) {
        (Location::Named { is_inlined, .. }, Some(JAVA_METHODS)) => Role::Method { is_inlined },
        (Location::Named { symbol, .. }, Some(JVM_STUBS)) if symbols[symbol].name == INTERPRETER => {
            Role::Interpreter
        }
        (_, Some(JVM_STUBS)) => Role::Stub,
        (_, Some(JVM_LIBRARY | LAUNCHER_LIBRARY)) => Role::Jvm,
        (Location::Synthetic(UNNAMED_CODE), _) => Role::Unnamed,
        (Location::Synthetic(name), _) if name == Marker::TruncatedStack.name() => Role::Truncation,
        _ => Role::Native,
    }
}

impl Images {
    /// Whether the modes agree, since no JVM was recorded.
    pub fn is_empty(&self) -> bool {
        self.images.is_empty()
    }

    /// The stack that a mode shows for a recorded one.
    pub fn of(&self, stack: NodeId, mode: ViewMode) -> NodeId {
        self.images.get(stack).map_or(stack, |images| images[mode as usize] as NodeId)
    }

    /// A profile of recorded stacks, as a mode shows it.
    pub fn apply<'a>(&self, profile: &'a Profile, mode: ViewMode) -> Result<Cow<'a, Profile>> {
        if self.is_empty() {
            return Ok(Cow::Borrowed(profile));
        }
        let moved = |sample: &Sample| Sample { stack: self.of(sample.stack, mode), ..*sample };
        let samples = (0..profile.schema.metrics.len())
            .map(|metric| profile.samples(metric, 0..u32::MAX).map(moved).collect());
        Profile::new(profile.schema.clone(), profile.tree.clone(), samples.collect()).map(Cow::Owned)
    }

    /// Adds the images of one recording's stacks to the tree.
    pub fn add(
        &mut self,
        stacks: Range<NodeId>,
        tree: &mut Tree,
        locations: &mut Interner<Location>,
        (objects, symbols): (&[Object], &[Symbol]),
    ) {
        let rows = [JVM_SYSTEM, NO_JAVA_STACK].map(|name| locations.intern(Location::Synthetic(name)));
        let roles: Vec<_> =
            locations.values.iter().map(|&location| role(location, objects, symbols)).collect();
        self.images.extend((self.images.len()..stacks.start).map(|stack| [stack as u32; 3]));
        let mut progress: Vec<Progress> = Vec::with_capacity(stacks.len());
        for stack in stacks.clone() {
            let (parent, key) = (tree.parent(stack), tree.key(stack));
            let start = Progress { stage: Stage::Outside, base: Some(ROOT), images: [ROOT; 3] };
            let caller = parent.checked_sub(stacks.start).map_or(start, |index| progress[index]);
            let call =
                |parent, key| *self.known.entry((parent, key)).or_insert_with(|| tree.push(parent, key));
            let own = caller.advance(stack, key, roles[key], rows, call);
            self.images.push(own.images.map(|image| image as u32));
            progress.push(own);
        }
    }
}

impl Progress {
    fn advance(
        self,
        stack: NodeId,
        key: Key,
        role: Role,
        [system, no_stack]: [Key; 2],
        mut call: impl FnMut(NodeId, Key) -> NodeId,
    ) -> Self {
        use Stage::{Java, Outside, Service, System};
        let [user, expert, machine] = self.images;
        // Until a method comes, no mode but the user's leaves anything out.
        let (stage, images) = match (self.stage, role) {
            (Outside, Role::Truncation) => return Self { base: Some(stack), images: [stack; 3], ..self },
            (_, Role::Method { is_inlined }) => {
                let [user, expert] =
                    self.base.map_or([user, expert], |base| [base; 2]).map(|caller| call(caller, key));
                let machine = if is_inlined { machine } else { call(machine, key) };
                return Self { stage: Java, base: None, images: [user, expert, machine] };
            }
            (Outside, Role::Native | Role::Unnamed) => (Outside, [stack; 3]),
            (Outside | System, Role::Jvm) | (System, Role::Native | Role::Truncation) => {
                (System, [call(ROOT, system), stack, stack])
            }
            (Outside | System, _) => (Java, [call(ROOT, no_stack), stack, stack]),
            (_, Role::Interpreter) => (Java, [user, expert, call(machine, key)]),
            (Java, Role::Native | Role::Unnamed) if role == Role::Native || self.base.is_none() => {
                (Java, self.images.map(|caller| call(caller, key)))
            }
            (_, Role::Stub | Role::Unnamed) => (Java, [user, call(expert, key), call(machine, key)]),
            _ => (Service, [user, call(expert, key), call(machine, key)]),
        };
        Self { stage, images, ..self }
    }
}
