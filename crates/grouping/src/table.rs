//! A list of expressions, each with what it means. The first that matches decides.

use std::sync::OnceLock;

use regex::{Captures, Regex, RegexSet};

/// The automaton of a larger set has more states than its cache holds, and is built over and over.
const SET_ROWS: usize = 16;

pub(crate) struct Table<T: 'static> {
    rows: &'static [(T, &'static str)],
    compiled: OnceLock<Compiled>,
}

/// Each is built when first needed: most runs meet few of them.
struct Compiled {
    sets: Vec<OnceLock<RegexSet>>,
    rows: Vec<OnceLock<Regex>>,
}

impl<T: Copy> Table<T> {
    pub(crate) const fn new(rows: &'static [(T, &'static str)]) -> Self {
        Self { rows, compiled: OnceLock::new() }
    }

    pub(crate) fn find<'t>(&self, text: &'t str) -> Option<(T, Captures<'t>)> {
        let (index, meaning) = self.row(text)?;
        Some((meaning, self.regex(index).captures(text)?))
    }

    /// The first row that matches, with its place.
    pub(crate) fn row(&self, text: &str) -> Option<(usize, T)> {
        let mut sets = self.compiled().sets.iter().zip(self.rows.chunks(SET_ROWS)).enumerate();
        let index = sets.find_map(|(number, (set, rows))| {
            let sources = rows.iter().map(|(_, source)| crate::ascii_classes(source));
            let set = set.get_or_init(|| RegexSet::new(sources).expect("valid expressions"));
            // Most sets match nothing, which is faster to learn than which rows do.
            let matches = set.is_match(text).then(|| set.matches(text))?;
            Some(number * SET_ROWS + matches.into_iter().next()?)
        })?;
        Some((index, self.rows[index].0))
    }

    /// What the first two groups of a row capture of a text that it matches.
    pub(crate) fn groups<'t>(&self, row: usize, text: &'t str) -> [Option<&'t str>; 2] {
        let regex = self.regex(row);
        // Capturing is slow, even with no group.
        let captures = (regex.captures_len() > 1).then(|| regex.captures(text)).flatten();
        [1, 2].map(|group| Some(captures.as_ref()?.get(group)?.as_str()))
    }

    fn regex(&self, row: usize) -> &Regex {
        self.compiled().rows[row].get_or_init(|| crate::regex(self.rows[row].1))
    }

    fn compiled(&self) -> &Compiled {
        self.compiled.get_or_init(|| Compiled {
            sets: self.rows.chunks(SET_ROWS).map(|_| OnceLock::new()).collect(),
            rows: self.rows.iter().map(|_| OnceLock::new()).collect(),
        })
    }
}
