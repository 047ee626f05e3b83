//! The call graph: its nodes and edges, and pictures of them.
