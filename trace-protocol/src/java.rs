//! How the Java agent's stacks share the lanes with native ones.

/// Room for the options of `-J`.
pub const JVM_OPTION_BYTES: usize = 4096;
/// Stands between the parts of a method's text. No name that javac writes has it.
pub const TEXT_SEPARATOR: u8 = 1;
/// The ids of methods and classes are below this.
pub const JAVA_IDS: u64 = 1 << 47;

/// No address in user space has this bit.
const MARK: u64 = 1 << 63;
/// No bytecode has this index.
const NEW: u16 = u16::MAX;

/// A frame of a Java stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JavaFrame {
    /// A method that a [`Record::JavaMethod`](crate::Record::JavaMethod) has named. The id 0 stands
    /// for no frame at all.
    Method {
        /// Its id.
        id: u64,
        /// The index of the bytecode that it is at.
        bytecode: u16,
    },
    /// The allocation of an object.
    New {
        /// The id that a [`Record::JavaClass`](crate::Record::JavaClass) has named.
        class: u64,
    },
}

impl JavaFrame {
    /// What takes the place of an address.
    pub fn word(self) -> u64 {
        let (id, bytecode) = match self {
            Self::Method { id, bytecode } => (id, bytecode),
            Self::New { class } => (class, NEW),
        };
        MARK | id << 16 | u64::from(bytecode)
    }

    /// The frame that a word stands for, unless that is an address.
    pub fn of(word: u64) -> Option<Self> {
        let id = word.checked_sub(MARK)? >> 16;
        Some(if word as u16 == NEW {
            Self::New { class: id }
        } else {
            Self::Method { id, bytecode: word as u16 }
        })
    }
}
