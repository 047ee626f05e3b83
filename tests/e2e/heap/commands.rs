//! Sets by name, scripts, print modes and mistakes.

use super::native::library;
use super::{columns, refusal};

#[test]
fn sets_form_a_tree_whatever_way_the_commands_come() {
    let scratch = library();
    let script = "# Books\r\nclass Book\r\nas books\r\nallocated_under replace\r\nup\r\nup\r\n\
                  class write at library.cpp:31  # a name with blanks\r\nreferenced_by_set books\r\ndrop\r\n\
                  set books\r\nintersect 1\r\nset 2\r\nclass Book\r\n";
    scratch.write("script", script);
    let tree = [
        "0 1 1209 snapshot 1",
        "0 2 1209 snapshot 2",
        "1 books 100 of class Book",
        "2 2.2 10 allocated under replace()",
        "2 2.5 90 also in snapshot 1",
        "1 2.3 100 of class write at library.cpp:31",
    ];
    for commands in ["-script script -sets a.er", "- -sets a.er < script"] {
        assert_eq!(columns(&scratch, commands, "depth set objects name"), tree);
    }
    let named_twice = "-class Book -as a -up -class Book -as b -up -set a -classes a.er";
    assert_eq!(columns(&scratch, named_twice, "objects"), ["100", "100"]);
}

#[test]
fn reports_take_every_print_mode_and_replace_no_input() {
    let scratch = library();
    let shelves =
        |mode| scratch.ok(&format!("display heap -printmode {mode} -class Shelf -classes a.er")).stdout;
    assert_eq!(shelves("csv"), "objects,bytes,bytes.percent,name\n4,864,100.0,<Total>\n4,864,100.0,Shelf\n");
    assert!(shelves("html").contains("&lt;Total&gt;"));
    assert!(shelves("text").ends_with("4        864 100.00   Shelf\n\n"));
    assert!(refusal(&scratch, "-outfile library -classes a.er").ends_with("it is an input of this report"));
    assert!(scratch.ok("display heap --help").stdout.contains("referenced_by CLASS"));
}

#[test]
fn a_mistake_is_named_and_no_report_on_the_wrong_set_follows() {
    let scratch = library();
    for (commands, message) in [
        ("-class Shelve", "there is no object of class `Shelve`; the nearest is `Shelf`"),
        ("-referencing Link", "`Link` is ambiguous: `chain::Link<1>`, `chain::Link<2>`"),
        ("-allocated_by wirte", "the nearest is `write()`"),
        ("-allocated_by malloc", "use `allocated_under`"),
        ("-snapshot 0", "there is no snapshot `0`; choose from 1 to 2"),
        ("-compare books", "there is no set `books`"),
        ("-class Book -drop -set 2.1", "there is no set `2.1`"),
        ("-stack 99999", "there is no stack `99999`"),
        ("-as 1", "begins with a letter"),
        ("-as all -class Book -as all", "another set is named `all`"),
        ("-drop", "a snapshot cannot be dropped"),
        ("-up", "none is above it"),
        ("a.er", "takes one input"),
    ] {
        let said = refusal(&scratch, &format!("{commands} -classes a.er"));
        assert!(said.contains(message), "{said}");
    }
    assert!(refusal(&scratch, "-object 1210 a.er").contains("from 1 to 1209"));
}
