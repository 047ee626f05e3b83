//! The names of a function that a profile or a server gives as text.

/// The digits in the `<0000000000001310>` that pprof appends, to tell namesakes apart.
const START_DIGITS: usize = 16;

pub(crate) struct Names {
    pub long: String,
    pub short: String,
}

fn split_start(name: &str) -> Option<(&str, u64)> {
    let (before, digits) = name.strip_suffix('>')?.rsplit_once('<')?;
    let start = u64::from_str_radix(digits, 16).ok()?;
    (digits.len() == START_DIGITS).then_some((before, start))
}

/// Where a function starts in its binary, if its name in a `--raw` dump says so.
pub fn start_of(name: &str) -> Option<u64> {
    split_start(name).map(|(_, start)| start)
}

/// Demangles a name if it is mangled, and takes off pprof's suffix and any symbol version.
pub(crate) fn of(name: &str) -> Names {
    let name = split_start(name).map_or(name, |(before, _)| before);
    let name = name.split_once("@@").map_or(name, |(before, _)| before);
    let (long, short) = erprof_symbols::names_of(name);
    // `c++filt` prints the return type of a template.
    let has_return_type = long.contains(">(") && !short.starts_with(['<', '(']);
    let name_end = short.find("operator").unwrap_or(short.len());
    let blank = short[..name_end].replace("(anonymous namespace)", "(anonymous-namespace)").rfind(' ');
    let start = blank.filter(|_| has_return_type).map_or(0, |blank| blank + 1);
    Names { short: short[start..].to_owned(), long }
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_are_shortened_whoever_demangled_them() {
        let cases = [
            ("_ZN3Box3getEl", "Box::get"),
            ("leaf(int)<0000000000001310>", "leaf"),
            ("operator new(unsigned long)@@GLIBCXX_3.4<00000000000a9570>", "operator new"),
            ("unsigned long std::vector<int>::grow<long>(long&&)", "std::vector::grow"),
            ("void (anonymous namespace)::run<int>(int)", "(anonymous namespace)::run"),
            ("<alloc::vec::Vec<T> as core::ops::Drop>::drop", "<alloc::vec::Vec as core::ops::Drop>::drop"),
            ("net/http.(*conn).serve.func1", "net/http.(*conn).serve.func1"),
            ("work (app.py:12)", "work (app.py:12)"),
        ];
        for (name, short) in cases {
            assert_eq!(super::of(name).short, short);
        }
    }
}
