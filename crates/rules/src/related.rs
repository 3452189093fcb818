//! Patterns that probably share a cause. Only ever a suggestion: it changes no count.

use std::{collections::HashMap, sync::LazyLock};

use regex::Regex;

/// With fewer words in common, one differing word is too much of a template.
const SHARED_WORDS_MIN: usize = 3;
const RELATED_MAX: usize = 6;

static MISSING: LazyLock<Regex> = LazyLock::new(|| {
    crate::regex(
        r#"(?i:no module named|cannot find (?:module|package)|command not found:|satisfies the requirement) ['"]?([\w@-]+)|([\w-]+): (?:command )?not found"#,
    )
});

#[derive(PartialEq, Eq, Hash)]
enum Trait<'a> {
    Misses(&'a str),
    /// What stands before one word, and after it.
    Around(&'a str, &'a str),
}

/// Templates, indexed by what they may have in common with another.
pub struct Kin<'a> {
    templates: Vec<&'a str>,
    by_trait: HashMap<Trait<'a>, Vec<usize>>,
}

impl<'a> Kin<'a> {
    /// `templates` are in the order in which to suggest them.
    pub fn among(templates: impl IntoIterator<Item = &'a str>) -> Self {
        let mut kin = Self { templates: templates.into_iter().collect(), by_trait: HashMap::new() };
        for (index, template) in kin.templates.iter().enumerate() {
            traits(template).for_each(|shared| kin.by_trait.entry(shared).or_default().push(index));
        }
        kin
    }

    /// Indexes of the related templates: first those that miss the same thing, then those that differ in one word.
    pub fn of(&self, template: &str) -> Vec<usize> {
        let mut related = Vec::new();
        for index in traits(template).filter_map(|shared| self.by_trait.get(&shared)).flatten() {
            if related.len() == RELATED_MAX {
                break;
            }
            if self.templates[*index] != template && !related.contains(index) {
                related.push(*index);
            }
        }
        related
    }
}

fn traits(template: &str) -> impl Iterator<Item = Trait<'_>> {
    let missing = MISSING
        .captures(template)
        .and_then(|found| Some(Trait::Misses(found.iter().skip(1).flatten().next()?.as_str())));
    let is_long = template.split(' ').nth(SHARED_WORDS_MIN).is_some();
    let gaps = template.split(' ').filter(move |_| is_long).scan(0, move |next, word| {
        let (start, end) = (*next, *next + word.len());
        *next = end + 1;
        Some(Trait::Around(&template[..start], &template[end..]))
    });
    missing.into_iter().chain(gaps)
}
