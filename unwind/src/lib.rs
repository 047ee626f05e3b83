//! A stack walker driven by DWARF call frame information.
