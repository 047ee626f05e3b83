//! Names for code addresses, from ELF and DWARF.
