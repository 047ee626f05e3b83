//! The name of a C++ function that has no symbol, spelled from its entries as a demangler would.

use super::entry::Entry;
use super::outline::is_class;
use super::session::Session;
use crate::names::Names;

/// Types refer to each other freely, so only this bounds the work and the depth for one name.
const MAX_STEPS: usize = 200;

/// gcc's spellings and the demangler's, each before any that it contains.
const RESPELLINGS: [(&str, &str); 7] = [
    ("long long unsigned int", "unsigned long long"),
    ("long long int", "long long"),
    ("long unsigned int", "unsigned long"),
    ("short unsigned int", "unsigned short"),
    ("long int", "long"),
    ("short int", "short"),
    ("__int128 unsigned", "unsigned __int128"),
];

/// `entries` are a function's entry and its origins.
pub(super) fn spell<'s, 'a>(session: &'s Session<'a>, entries: &[Entry<'s, 'a>]) -> Option<Names> {
    let long =
        Speller { session, steps: 0 }.function(entries).or_else(|| entries.iter().find_map(Entry::name))?;
    let long = RESPELLINGS.iter().fold(long, |name, (from, to)| name.replace(from, to));
    Some(Names::shortening(long))
}

struct Speller<'s, 'a> {
    session: &'s Session<'a>,
    steps: usize,
}

impl<'s, 'a> Speller<'s, 'a> {
    fn step(&mut self) -> Option<()> {
        self.steps += 1;
        (self.steps <= MAX_STEPS).then_some(())
    }

    fn function(&mut self, entries: &[Entry<'s, 'a>]) -> Option<String> {
        if let Some(symbol) = entries.iter().find_map(Entry::linkage_name) {
            return Some(Names::of_symbol(&symbol).long);
        }
        let name = entries.iter().find_map(Entry::name)?;
        let declaration = entries.last()?;
        let is_member = declaration.scope().is_some_and(|scope| is_class(scope.tag()));
        let is_extern_c = declaration.has(gimli::DW_AT_external) && !is_member;
        // With line tables only, entries have neither parameters nor a place of declaration.
        let is_bare =
            ![gimli::DW_AT_decl_line, gimli::DW_AT_artificial].iter().any(|&at| declaration.has(at));
        if is_extern_c || is_bare {
            return Some(name);
        }
        Some(format!("{}{name}{}", self.qualifier(declaration)?, self.parameters(declaration)?))
    }

    /// The enclosing scopes, each followed by `::`.
    fn qualifier(&mut self, entry: &Entry<'s, 'a>) -> Option<String> {
        entry.scope().map_or(Some(String::new()), |scope| Some(self.scoped_name(scope)? + "::"))
    }

    fn scoped_name(&mut self, entry: Entry<'s, 'a>) -> Option<String> {
        self.step()?;
        let entries: Vec<_> = entry.with_origins(self.session).collect();
        let declaration = entries.last()?;
        let name = match (declaration.tag(), declaration.name()) {
            (gimli::DW_TAG_subprogram, _) => return self.function(&entries),
            (_, Some(name)) => name,
            (gimli::DW_TAG_namespace, None) => "(anonymous namespace)".to_owned(),
            (_, None) => self.unnamed_class(declaration)?,
        };
        Some(self.qualifier(declaration)? + &name)
    }

    fn unnamed_class(&mut self, class: &Entry<'s, 'a>) -> Option<String> {
        let Some(call) = call_operator(class) else {
            // A structure that only a typedef names has that name for the linker.
            let symbol = class.linkage_name().unwrap_or_default();
            let name = symbol.trim_start_matches(|c: char| c.is_ascii_digit());
            let is_simple = name.len() < symbol.len();
            return Some(if is_simple { name } else { "{unnamed type}" }.to_owned());
        };
        let parameters = self.parameters(&call)?;
        Some(format!("{{lambda{}#{}}}", parameters.trim_end_matches(" const"), lambda_number(class)))
    }

    /// The parameter list, and `const` if `this` is.
    fn parameters(&mut self, function: &Entry<'s, 'a>) -> Option<String> {
        let mut types = Vec::new();
        let mut qualifier = "";
        let unpacked = function.children().flat_map(|child| match child.tag() {
            gimli::DW_TAG_GNU_formal_parameter_pack => child.children().collect(),
            _ => vec![child],
        });
        for parameter in unpacked {
            match parameter.tag() {
                gimli::DW_TAG_unspecified_parameters => types.push("...".to_owned()),
                gimli::DW_TAG_formal_parameter if parameter.has(gimli::DW_AT_artificial) => {
                    let class =
                        self.unqualified(self.type_of(&parameter)).and_then(|this| self.type_of(&this));
                    if types.is_empty() && class.is_some_and(|c| c.tag() == gimli::DW_TAG_const_type) {
                        qualifier = " const";
                    }
                }
                gimli::DW_TAG_formal_parameter => {
                    let declared = self.unqualified(self.type_of(&parameter));
                    types.push(self.type_name(declared, String::new())?);
                }
                _ => {}
            }
        }
        Some(format!("({}){qualifier}", types.join(", ")))
    }

    fn type_of(&self, entry: &Entry<'s, 'a>) -> Option<Entry<'s, 'a>> {
        entry.follow(self.session, gimli::DW_AT_type)
    }

    /// A parameter's own qualifiers are no part of a function's signature.
    fn unqualified(&self, declared: Option<Entry<'s, 'a>>) -> Option<Entry<'s, 'a>> {
        std::iter::successors(declared, |entry| self.type_of(entry)).take(MAX_STEPS).find(|entry| {
            !matches!(
                entry.tag(),
                gimli::DW_TAG_const_type
                    | gimli::DW_TAG_volatile_type
                    | gimli::DW_TAG_restrict_type
                    | gimli::DW_TAG_typedef
            )
        })
    }

    /// The type followed by `declarator`, which holds what was derived from it, such as ` const*`.
    fn type_name(&mut self, entry: Option<Entry<'s, 'a>>, declarator: String) -> Option<String> {
        self.step()?;
        let Some(entry) = entry else { return Some(format!("void{declarator}")) };
        let declarator = match entry.tag() {
            gimli::DW_TAG_typedef | gimli::DW_TAG_restrict_type => declarator,
            gimli::DW_TAG_pointer_type => format!("*{declarator}"),
            gimli::DW_TAG_reference_type => format!("&{declarator}"),
            gimli::DW_TAG_rvalue_reference_type => format!("&&{declarator}"),
            gimli::DW_TAG_const_type if declarator.starts_with(" const") => declarator,
            gimli::DW_TAG_const_type => format!(" const{declarator}"),
            gimli::DW_TAG_volatile_type => format!(" volatile{declarator}"),
            gimli::DW_TAG_subroutine_type => format!(" ({declarator}){}", self.parameters(&entry)?),
            gimli::DW_TAG_ptr_to_member_type => {
                format!(
                    " {}::*{declarator}",
                    self.scoped_name(entry.follow(self.session, gimli::DW_AT_containing_type)?)?
                )
            }
            gimli::DW_TAG_array_type => {
                let bounds = entry.children().map(|range| match range.number(gimli::DW_AT_upper_bound) {
                    Some(last) => format!("[{}]", last.wrapping_add(1)),
                    None => "[]".to_owned(),
                });
                format!(" ({declarator}) {}", bounds.collect::<String>())
            }
            gimli::DW_TAG_base_type | gimli::DW_TAG_unspecified_type => {
                return Some(entry.name()? + &declarator);
            }
            _ => return Some(self.scoped_name(entry)? + &declarator),
        };
        self.type_name(self.type_of(&entry), declarator)
    }
}

fn call_operator<'s, 'a>(class: &Entry<'s, 'a>) -> Option<Entry<'s, 'a>> {
    class.children().find(|member| member.name().is_some_and(|name| name.starts_with("operator()")))
}

/// Its position in the source among the lambdas of its function, from 1.
fn lambda_number(class: &Entry) -> usize {
    let place = |entry: &Entry| [gimli::DW_AT_decl_line, gimli::DW_AT_decl_column].map(|at| entry.number(at));
    let outline = class.unit.outline();
    let classes = outline.scope_of(class.offset()).map_or(&[][..], |function| outline.classes_in(function));
    let classes = classes.iter().filter_map(|&offset| Entry::read(class.unit, offset));
    1 + classes.filter(|other| !other.has(gimli::DW_AT_name) && place(other) < place(class)).count()
}
