//! Real functions: symbols, aliases, clones, stubs, and code without a symbol.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use erprof_symbols::{Binary, Detail};

use crate::peers::{PEERS, assert_agrees};
use crate::support::{STEPS, Workshop, archive, assert_has_chain, function, instructions, open, skip};

/// The first line of this process's map that ends in `name`.
fn own_mapping(name: &str) -> String {
    fs::read_to_string("/proc/self/maps")
        .unwrap()
        .lines()
        .find(|line| line.ends_with(name))
        .unwrap()
        .to_owned()
}

fn libc() -> PathBuf {
    own_mapping("/libc.so.6").rsplit(' ').next().unwrap().into()
}

#[test]
fn clones_have_the_name_of_their_original() {
    let Some(workshop) = Workshop::with(&["gcc"]) else { return };
    workshop.run(&format!("gcc -O3 {STEPS} -o steps"));
    let functions = workshop.open("steps").functions();
    for (mangled, name) in
        [("checked.", "checked"), ("scaled.constprop.0", "scaled"), ("trailing_", "trailing_")]
    {
        let clone = functions.iter().find(|function| function.mangled.starts_with(mangled)).expect(mangled);
        assert_eq!([&clone.name, &clone.short_name, &clone.pairing_key()], [name; 3]);
    }
    for suffix in [".cold", ".isra.0.cold", ".part.3", ".llvm.12345", ".lto_priv.0"] {
        workshop.run(&format!("objcopy --redefine-sym outer=_ZN2ns1fEi{suffix} steps renamed"));
        assert_eq!(function(&workshop.open("renamed"), "ns::f(int)").mangled, format!("_ZN2ns1fEi{suffix}"));
    }
}

#[test]
fn awkward_cpp_symbols_are_demangled() {
    let Some(workshop) = Workshop::with(&["gcc"]) else { return };
    for (symbol, long, short) in [
        ("_Z4swapIcENSt9enable_ifIXsrSt14__is_swappableIT_E5valueEvE4typeERS2_S5_", "swap<char>", "swap"),
        ("_ZN1AIiJEE1fEv", "A<int>::f()", "A::f"),
        ("_ZlsIiEvR1AT_", "operator<< <int>(A&, int)", "operator<<"),
        ("_ZN1A4nameB5cxx11Ev", "A::name[abi:cxx11]()", "A::name"),
        ("_ZNK1AcvPKcEv", "A::operator char const*() const", "A::operator char const*"),
        ("_ZN1AnaEm", "A::operator new[](unsigned long)", "A::operator new[]"),
    ] {
        workshop.run(&format!("gcc {STEPS} -Douter={symbol} -o steps"));
        let found = workshop
            .open("steps")
            .functions()
            .into_iter()
            .find(|function| function.mangled == symbol)
            .unwrap();
        assert_eq!([found.name, found.short_name], [long, short]);
    }
}

#[test]
fn code_without_a_symbol_is_never_charged_to_a_neighbour() {
    let Some(workshop) = Workshop::with(&["gcc"]) else { return };
    for options in ["", "-s", "-Wl,--no-eh-frame-hdr"] {
        workshop.run(&format!("gcc -shared {options} bare.s -o libbare.so"));
        let binary = workshop.open("libbare.so");
        let start = function(&binary, "named").code.unwrap().start;
        let unnamed = |offset: u64| format!("<static>@{:#x} (<libbare.so>)", start + offset);
        for (name, offsets) in
            [("named".into(), 0..2), (unnamed(2), 2..12), ("label".into(), 12..16), (unnamed(16), 16..22)]
        {
            let code = start + offsets.start..start + offsets.end;
            let found = binary.symbolize(&Vec::from_iter(code.clone()), Detail::Functions).functions;
            assert_eq!(found, [function(&binary, &name)]);
            assert_eq!(found[0].code, Some(code));
        }
    }
}

#[test]
fn an_address_outside_the_code_still_gets_a_frame() {
    let symbolized = open(&libc()).symbolize(&[0, u64::MAX], Detail::Lines);
    assert_eq!(symbolized.chains().map(<[_]>::len).collect::<Vec<_>>(), [1, 1]);
    assert!(symbolized.functions.iter().all(|function| function.name.starts_with("<static>@")));
}

#[test]
fn stubs_are_named_as_objdump_names_them() {
    let Some(workshop) = Workshop::with(&["gcc", "objdump", "ld.lld"]) else { return };
    for options in ["", "-no-pie", "-Wl,-z,now", "-fcf-protection -Wl,-z,ibtplt", "-fuse-ld=lld"] {
        workshop.run(&format!("gcc -O2 {options} {STEPS} -o steps"));
        let binary = workshop.open("steps");
        let listing = workshop.run("objdump -d steps | grep '@plt>:'");
        assert!(listing.contains("<puts@plt>"));
        for (address, label) in listing.lines().map(|line| line.split_once(' ').unwrap()) {
            let address = u64::from_str_radix(address, 16).unwrap();
            let found = binary.symbolize(&[address, address + 7], Detail::Functions).functions;
            assert_eq!(
                found.iter().map(|f| format!("<{}>:", f.name)).collect::<Vec<_>>(),
                [label],
                "{options}"
            );
        }
    }
}

#[test]
fn libc_functions_go_by_their_public_names() {
    let binary = open(&libc());
    let functions = binary.functions();
    for name in ["write", "read", "malloc", "free", "puts", "open", "lseek", "pthread_mutex_lock", "strtol"] {
        assert!(functions.iter().any(|function| function.name == name), "{name}");
    }
    assert!(function(&binary, "malloc").aliases.contains(&"__libc_malloc".to_owned()));
    assert!(
        functions.iter().all(|function| !function.name.contains("__GI_") && !function.name.contains("@G"))
    );
}

#[test]
fn libc_s_debug_file_is_found_by_build_id() {
    let Some(workshop) = Workshop::with(&PEERS) else { return };
    if archive(&libc(), &workshop.path("")).is_empty() {
        return skip("libc's debug file is not installed");
    }
    let wanted = ["malloc", "free", "_int_malloc", "puts", "write"];
    assert_agrees(
        &workshop,
        &libc(),
        &instructions(&open(&libc()), |function| wanted.contains(&&*function.name)),
    );
}

#[test]
fn the_vdso_is_an_ordinary_file() {
    let mapping = own_mapping("[vdso]");
    let bounds: Vec<_> =
        mapping.split(['-', ' ']).take(2).map(|hex| u64::from_str_radix(hex, 16).unwrap()).collect();
    let mut image = vec![0; (bounds[1] - bounds[0]) as usize];
    File::open("/proc/self/mem").unwrap().read_exact_at(&mut image, bounds[0]).unwrap();
    let copy = tempfile::NamedTempFile::new().unwrap();
    fs::write(&copy, image).unwrap();
    assert_has_chain(&Binary::open(copy.path(), "[vdso]".as_ref()).unwrap(), "clock_gettime");
}

#[test]
fn variables_are_named_with_an_offset() {
    let Some(workshop) = Workshop::with(&["g++", "nm"]) else { return };
    workshop.run(
        "echo 'namespace db { static volatile long locks[4]; } int main() { return db::locks[1]; }' > v.cpp",
    );
    let address = workshop.run("g++ v.cpp -o v; nm v | grep locks | cut -d' ' -f1");
    let address = u64::from_str_radix(address.trim(), 16).unwrap();
    workshop.run("objcopy --only-keep-debug v v.debug; objcopy -S --add-gnu-debuglink=v.debug v");
    let binary = workshop.open("v");
    assert_eq!(binary.variable(address + 31), Some(("db::locks".into(), 31)));
    assert_eq!(binary.variable(address + 32), None);
    assert_eq!(binary.variable(function(&binary, "main").code.unwrap().start), None);
}

#[test]
fn identity_is_exposed() {
    let Some(workshop) = Workshop::with(&["gcc"]) else { return };
    workshop.run(&format!(
        "gcc -Wl,--build-id=0x0123abcd {STEPS} -o with; gcc -Wl,--build-id=none {STEPS} -o without"
    ));
    assert_eq!(workshop.open("with").build_id(), Some(&[0x01, 0x23, 0xab, 0xcd][..]));
    assert_eq!(workshop.open("without").build_id(), None);
    assert_eq!(workshop.open("with").metadata().len(), workshop.path("with").metadata().unwrap().len());
}
