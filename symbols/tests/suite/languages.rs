//! Names in C++, Rust, Fortran and Go.

use std::collections::BTreeSet;

use erprof_symbols::{Detail, Function, pairing_key};

use crate::peers::{PEERS, assert_agrees};
use crate::support::{Workshop, assert_has_chain, chains, function, instructions, symbolize_all};

const STRING: &str = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >";

fn names(functions: Vec<Function>) -> BTreeSet<(String, String)> {
    functions.into_iter().map(|function| (function.name, function.short_name)).collect()
}

#[test]
fn cpp_functions_have_the_same_names_inlined_or_not() {
    let Some(workshop) = Workshop::with(&["g++"]) else { return };
    let visit = format!("geo::visit(void (*)(int), Plain&, Colour, {STRING} const&)");
    let hidden = |member: &str| format!("geo::(anonymous namespace)::Hidden::{member}");
    let expected = [
        ("geo::Box<int>::Box<char>(char, long)", "geo::Box::Box"),
        ("geo::Box<int>::operator<(geo::Box<int> const&) const", "geo::Box::operator<"),
        ("geo::Box<int>::scaled<8ul>(int)", "geo::Box::scaled"),
        (&hidden("Hidden(long)"), &hidden("Hidden")),
        (&hidden("~Hidden()"), &hidden("~Hidden")),
        (&hidden("get(unsigned long, char const* const*) const"), &hidden("get")),
        (&hidden("operator()(unsigned short)"), &hidden("operator()")),
        (&visit, "geo::visit"),
        ("nothing()", "nothing"),
        ("c_linkage", "c_linkage"),
        ("main::{lambda(int)#1}::operator()(int) const", "main::{lambda#1}::operator()"),
    ];
    for options in ["-O2", "-O1 -DINLINE", "-O1 -DINLINE -gdwarf-4", "-O1 -DINLINE -flto"] {
        workshop.run(&format!("g++ -g {options} shapes.cpp -o shapes"));
        let mut functions = symbolize_all(&workshop.open("shapes")).functions;
        functions.retain(|function| function.is_inlined() == options.contains("INLINE"));
        let found = names(functions);
        for (long, short) in expected {
            assert!(found.contains(&(long.into(), short.into())), "{options}: no {long} in {found:#?}");
        }
        assert_eq!(found.iter().filter(|(long, _)| long.contains("{lambda")).count(), 3, "{options}");
    }
}

#[test]
fn cpp_agrees_with_addr2line() {
    let Some(workshop) = Workshop::with(&["g++", "clang++", PEERS[0], PEERS[1]]) else { return };
    for compiler in ["g++", "clang++"] {
        workshop.run(&format!("{compiler} -g -O2 -DINLINE shapes.cpp -o shapes"));
        let addresses = instructions(&workshop.open("shapes"), |function| function.name == "main");
        assert_agrees(&workshop, &workshop.path("shapes"), &addresses);
    }
}

#[test]
fn rust_names_have_no_hashes_and_pair_across_builds() {
    let Some(workshop) = Workshop::with(&["rustc", PEERS[0], PEERS[1]]) else { return };
    for (options, argument, twice) in [
        ("-g", "T", "counter::twice"),
        ("-g -Csymbol-mangling-version=v0", "u64", "counter::twice"),
        ("-Cdebuginfo=line-tables-only", "T", "twice"),
    ] {
        let steps = ["first", "second"].map(|build| {
            workshop.run(&format!("rustc -O {options} -Cmetadata={build} counter.rs"));
            let mut functions = workshop.open("counter").functions().into_iter();
            functions
                .find(|function| function.short_name == "<counter::Counter as counter::Step>::step")
                .unwrap()
        });
        // Which mangling is the default depends on the release.
        let argument = if steps[0].mangled.starts_with("_R") { "u64" } else { argument };
        assert_eq!(steps[0].name, format!("<counter::Counter<{argument}> as counter::Step>::step"));
        assert_ne!(steps[0].mangled, steps[1].mangled);
        assert_eq!(steps[0].pairing_key(), steps[1].pairing_key());

        let binary = workshop.open("counter");
        let addresses = instructions(&binary, |function| function.name == steps[1].name);
        let functions = binary.symbolize(&addresses, Detail::Functions).functions;
        let inlined = functions.iter().find(|function| function.short_name == twice).expect(options);
        assert_eq!(inlined.source.as_deref(), workshop.path("counter.rs").to_str());
        assert_agrees(&workshop, &workshop.path("counter"), &addresses);
    }
}

#[test]
fn pairing_ignores_the_numbers_of_closures_and_no_others() {
    assert_eq!(pairing_key("f()::{lambda(int)#12}::g"), pairing_key("f()::{lambda(int)#3}::g"));
    assert_eq!(pairing_key("main.run.func1"), pairing_key("main.run.func2"));
    assert_ne!(pairing_key("sha1"), pairing_key("sha2"));
    assert_ne!(pairing_key("f<1>()"), pairing_key("f<2>()"));
}

#[test]
fn fortran_names_are_those_of_the_source() {
    let Some(workshop) = Workshop::with(&["gfortran"]) else { return };
    workshop
        .run("gfortran -g geo.f90 -o plain; gfortran -g -O3 geo.f90 -o inlined; gfortran geo.f90 -o bare");
    let plain = workshop.open("plain");
    for (name, mangled) in
        [("geo::area", "__geo_MOD_area"), ("ext", "ext_"), ("inner", "inner.0"), ("survey", "MAIN__")]
    {
        assert_eq!(function(&plain, name).mangled, mangled);
        assert_has_chain(&plain, name);
    }
    let calls = plain.disassemble(function(&plain, "survey").code.unwrap());
    assert!(calls.iter().any(|instruction| instruction.text.ends_with("<ext>")));
    assert_has_chain(&workshop.open("inlined"), "ext;inner;geo::area");
    assert_has_chain(&workshop.open("bare"), "geo::area");
}

#[test]
fn go_needs_neither_symbols_nor_dwarf() {
    let Some(workshop) = Workshop::with(&["go", "objcopy", PEERS[0], PEERS[1]]) else { return };
    workshop.run(
        "export GOCACHE=$PWD/cache GOPATH=$PWD/path GOFLAGS=
         go build -o walk walk.go
         go build -ldflags='-s -w' -o stripped walk.go
         objcopy --decompress-debug-sections --rename-section .noptrdata=.a --rename-section .go.module=.b walk dwarf",
    );
    let in_main = |function: &Function| function.name.starts_with("main.");
    let [whole, stripped, dwarf] = ["walk", "stripped", "dwarf"].map(|name| {
        let binary = workshop.open(name);
        assert_eq!(function(&binary, "main.largest[...]").short_name, "main.largest");
        let table = binary.lines_of_source(workshop.path("walk.go").to_str().unwrap());
        let step = table.symbolized.chains().find(|chain| chain.len() == 3).expect(name);
        assert_eq!(step.iter().map(|frame| frame.line.unwrap().number).collect::<Vec<_>>(), [22, 14, 10]);
        assert!(binary.source_files().iter().any(|file| file.ends_with("/runtime/proc.go")));
        chains(&binary.symbolize(&instructions(&binary, in_main), Detail::Functions))
    });
    assert!(whole.contains("main.cold;main.stride;main.(*walker).step"), "{whole:#?}");
    assert_eq!((&stripped, &dwarf), (&whole, &whole));
    assert_agrees(
        &workshop,
        &workshop.path("walk"),
        &instructions(&workshop.open("walk"), |f| f.name == "main.cold"),
    );
}
