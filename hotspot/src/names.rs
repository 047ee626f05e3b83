//! From the JVM's descriptors to the names that people wrote.

use erprof_format::{ObjectId, Symbol};

use crate::numbers::Numbers;

/// Says that the steps of a line table's entry did not fit in one byte.
const LONG_STEPS: u8 = 0xff;

/// Where each line of a method begins: the index of a bytecode, and the line.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LineTable(pub Vec<(u32, u32)>);

impl LineTable {
    /// From the JVM's own form: steps in both numbers, up to a byte of 0.
    pub(crate) fn decode(mut numbers: Numbers<'_>) -> Self {
        let (mut index, mut line) = (0u32, 0u32);
        let entry = || {
            let steps = match numbers.byte().filter(|&byte| byte != 0)? {
                LONG_STEPS => (numbers.signed()?, numbers.signed()?),
                both => ((both >> 3).into(), (both & 7).into()),
            };
            (index, line) = (index.wrapping_add_signed(steps.0), line.wrapping_add_signed(steps.1));
            Some((index, line))
        };
        Self(std::iter::from_fn(entry).collect())
    }

    /// The line of a bytecode, or 0.
    pub fn line_at(&self, index: u32) -> u32 {
        let earlier = self.0.iter().filter(|(start, _)| *start <= index);
        earlier.max_by_key(|(start, _)| start).map_or(0, |&(_, line)| line)
    }
}

/// A method as the JVM spells it.
#[derive(Clone, Copy, Debug)]
pub struct MethodText<'a> {
    /// Such as `java/lang/String`.
    pub class: &'a str,
    /// Such as `charAt`.
    pub name: &'a str,
    /// Such as `(I)C`.
    pub descriptor: &'a str,
    /// Such as `String.java`, or empty.
    pub file: &'a str,
}

impl MethodText<'_> {
    /// The method as its source has it.
    pub fn symbol(self, object: ObjectId, lines: &LineTable) -> Symbol {
        let class = lasting_name(self.class);
        let short_name = format!("{}.{}", class.replace('/', "."), self.name);
        let mut rest = self.descriptor.trim_start_matches('(');
        let parameters: Vec<_> = std::iter::from_fn(|| take_type(&mut rest)).collect();
        let package = class.rfind('/').map_or("", |slash| &class[..=slash]);
        // A class file may claim any name, and reports would list whatever file that is.
        let is_plain = !self.file.is_empty()
            && !self.file.contains('/')
            && !package.starts_with('/')
            && !package.contains('.');
        let mut lines: Vec<_> = lines.0.iter().map(|&(_, line)| line).collect();
        lines.sort_unstable();
        lines.dedup();
        Symbol {
            object,
            name: format!("{short_name}({})", parameters.join(", ")),
            short_name,
            mangled: format!("{class}.{}{}", self.name, self.descriptor),
            source: is_plain.then(|| format!("{package}{}", self.file)),
            lines,
        }
    }
}

/// The classes that a JVM makes for lambdas end in an address, and some releases number them. Both
/// differ from run to run.
fn lasting_name(class: &str) -> &str {
    const LAMBDA: &str = "$$Lambda";
    if let Some(start) = class.find(LAMBDA) {
        return &class[..start + LAMBDA.len()];
    }
    let is_address =
        |digits: &str| digits.len() >= 8 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    let unnumbered = class.rsplit_once("0x").filter(|(_, digits)| is_address(digits));
    unnumbered.and_then(|(name, _)| name.strip_suffix(['+', '.', '/'])).unwrap_or(class)
}

/// The type that a descriptor such as `[Ljava/lang/String;` stands for.
pub fn type_name(mut descriptor: &str) -> String {
    take_type(&mut descriptor).unwrap_or_default()
}

fn take_type(descriptors: &mut &str) -> Option<String> {
    let element = descriptors.trim_start_matches('[');
    let brackets = "[]".repeat(descriptors.len() - element.len());
    let (letter, rest) = element.split_at_checked(1)?;
    let (name, rest) = match letter {
        "B" => ("byte", rest),
        "C" => ("char", rest),
        "D" => ("double", rest),
        "F" => ("float", rest),
        "I" => ("int", rest),
        "J" => ("long", rest),
        "S" => ("short", rest),
        "Z" => ("boolean", rest),
        "L" => rest.split_once(';')?,
        _ => return None,
    };
    *descriptors = rest;
    Some(lasting_name(name).replace('/', ".") + &brackets)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn symbol(class: &str, descriptor: &str, file: &str) -> Symbol {
        MethodText { class, name: "run", descriptor, file }.symbol(ObjectId(0), &LineTable::default())
    }

    #[test]
    fn a_method_reads_as_in_its_source() {
        let method = symbol("a/b/Main$Inner", "(I[[JLjava/lang/String;Z)[B", "Main.java");
        assert_eq!(method.name, "a.b.Main$Inner.run(int, long[][], java.lang.String, boolean)");
        assert_eq!(
            (&*method.short_name, method.source.as_deref()),
            ("a.b.Main$Inner.run", Some("a/b/Main.java"))
        );
    }

    #[test]
    fn made_up_classes_have_one_name_in_every_run() {
        for class in
            ["A$$Lambda$14+0x0000000800c01000", "A$$Lambda.0x00007f0000001000", "A$$Lambda$3/0x00001000"]
        {
            assert_eq!(symbol(class, "()V", "").name, "A$$Lambda.run()");
        }
        assert_eq!(type_name("[Lp/Form$MH+0x0000000800c01000;"), "p.Form$MH[]");
        assert_eq!(type_name("Lp/Op0x12345678;"), "p.Op0x12345678");
    }

    #[test]
    fn a_source_never_lies_outside_its_package() {
        for (class, file) in
            [("A", "/etc/passwd"), ("A", "../x"), ("/etc/A", "passwd"), ("../A", "x"), ("A", "")]
        {
            assert_eq!(symbol(class, "()V", file).source, None);
        }
    }

    #[test]
    fn a_line_table_reads_in_both_encodings() {
        // Line 300 at 0, then steps of (4, 1) and (40, -2).
        let old: &[u8] = &[0xff, 0, 216, 6, 4 << 3 | 1, 0xff, 80, 3, 0, 9];
        let new: &[u8] = &[0xff, 1, 217, 7, 4 << 3 | 1, 0xff, 81, 4, 0, 9];
        for (bytes, excess) in [(old, 0), (new, 1)] {
            let table = LineTable::decode(Numbers { bytes, excess });
            assert_eq!(
                [0, 3, 4, 43, 44, 999].map(|index| table.line_at(index)),
                [300, 300, 301, 301, 299, 299]
            );
        }
    }

    proptest! {
        #[test]
        fn any_text_gives_a_name(class in "[a/$.+0xé]{0,20}", descriptor in "[()\\[LIJ;/aé]{0,20}", bytes: Vec<u8>) {
            let lines = LineTable::decode(Numbers { bytes: &bytes, excess: 1 });
            let method = MethodText { class: &class, name: "m", descriptor: &descriptor, file: "F" };
            let symbol = method.symbol(ObjectId(0), &lines);
            prop_assert!(symbol.name.starts_with(&symbol.short_name) && symbol.lines.len() <= bytes.len());
        }
    }
}
