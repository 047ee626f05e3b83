//! Java and other JIT code.
