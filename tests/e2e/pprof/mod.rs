//! pprof's and jeprof's files and command line.
