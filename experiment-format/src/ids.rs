//! Typed indexes into a recording's tables. Each counts definitions in the order of the log.

use serde::{Deserialize, Serialize};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u32);

        impl $name {
            /// The position in the table.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    /// Names a [`LoadObject`](crate::LoadObject).
    ObjectId,
    /// Names a [`Process`](crate::Process).
    ProcessId,
    /// Names a [`Thread`](crate::Thread).
    ThreadId,
    /// Names a [`Frame`](crate::Frame).
    FrameId,
    /// Names a call stack by its innermost [`StackNode`](crate::StackNode).
    StackId,
    /// Names a series of events of one [`EventKind`](crate::EventKind).
    StreamId,
    /// Names a [`Descriptor`](crate::Descriptor).
    DescriptorId,
    /// Names a [`Lock`](crate::Lock).
    LockId,
    /// Names a [`Symbol`](crate::Symbol).
    SymbolId
}

impl StackId {
    /// The stack without frames: the parent of every outermost frame.
    pub const EMPTY: Self = Self(0);
}
