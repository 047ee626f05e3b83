//! Exports, and the recordings of gprofng and perf.
