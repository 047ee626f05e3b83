//! Java, and other code that is generated at run time.

mod agent;
mod jit;
mod launching;
mod stacks;
mod views;

use crate::support::{Folded, Scratch, User, installed, numbers};

const JAVA_ROWS: [&str; 3] = ["<JVM-System>", "<no Java callstack recorded>", "<Unnamed JIT code>"];

/// A scratch folder in which a program has been built, unless there is no JDK.
fn with(user: User, source: &str) -> Option<Scratch> {
    let scratch = installed(&["java", "javac"]).then(|| Scratch::of(user))??;
    scratch.build(source);
    Some(scratch)
}

fn with_shapes() -> Option<Scratch> {
    with(User::Ordinary, "tests/e2e/java/programs/Shapes.java")
}

/// The rows of a report, without its headings.
fn rows(scratch: &Scratch, commands: &str) -> Vec<Vec<String>> {
    let text = scratch.ok(&format!("display text -printmode '|' {commands}")).stdout;
    text.lines()
        .skip(1)
        .map(|line| line.split('|').map(|field| field.trim_matches('"').to_owned()).collect())
        .collect()
}

/// Each function's exclusive and inclusive seconds, after these commands.
struct Functions(Vec<Vec<String>>);

impl Functions {
    fn of(scratch: &Scratch, commands: &str) -> Self {
        Self(rows(scratch, &format!("-metrics e.totalcpu:i.totalcpu:name {commands} -functions a.er")))
    }

    fn column(&self, index: usize, is_wanted: impl Fn(&str) -> bool) -> f64 {
        self.0.iter().filter(|row| is_wanted(&row[2])).map(|row| row[index].parse::<f64>().unwrap()).sum()
    }

    fn exclusive(&self, name: &str) -> f64 {
        self.column(0, |own| own == name)
    }

    fn inclusive(&self, name: &str) -> f64 {
        self.column(1, |own| own == name)
    }

    /// The share of the sampled time that has no whole Java stack.
    fn share_without_java_stack(&self) -> f64 {
        let lacking = self.column(1, |name| JAVA_ROWS.contains(&name) || name == "<Truncated-stack>");
        lacking
            / (self.inclusive("<Total>") - self.exclusive("<System time>") - self.exclusive("<Unsampled>"))
    }
}

/// A filter for the thread whose name holds this text.
fn thread_filter(scratch: &Scratch, name: &str) -> String {
    let threads = scratch.ok("display text -threads a.er").stdout;
    let row =
        threads.lines().find(|line| line.contains(name)).unwrap_or_else(|| panic!("no {name} in {threads}"));
    format!("-filters THRID=={}", row.split_once("Thread ").unwrap().1.split_once(' ').unwrap().0)
}

#[track_caller]
fn assert_within(measured: f64, expected: f64, tolerance: f64) {
    assert!((measured - expected).abs() <= tolerance, "{measured}, not {expected} to within {tolerance}");
}

/// Records Shapes, and gives its CPU time.
fn profile(scratch: &Scratch, options: &str, arguments: &str) -> Folded {
    scratch.ok(&format!("collect app -a off -p hi -O a.er {options} java Shapes {arguments}"));
    scratch.folded("a.er", "totalcpu")
}
