//! Which lessons bear on a task that has not begun.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use bm25::{DefaultTokenizer, EmbedderBuilder, TokenEmbedder, Tokenizer};
use heck::ToTitleCase;
use thrice_events::Lesson;

const WIDESPREAD_RUNS_MIN: i64 = 3;
const WIDESPREAD_PERCENT_MIN: i64 = 10;
/// One word says what a short heading is about. In a longer text it counts only in company.
const HEADING_WORDS_MAX: usize = 4;
/// What the strengths of the words that a lesson shares with a plan must add up to. BM25 only
/// orders lessons: its scores move with the others, so no score can mark a weak match.
pub const STRENGTH_MIN: i64 = 2;
/// Fixed, so that a lesson's weights are worked out once.
const LESSON_WORDS_USUAL: f32 = 30.0;
/// Scores are whole numbers, so that both databases add them up alike.
const SCALE: f64 = 1_000.0;
const STEM_BYTES_MAX: usize = 64;
// These two bound the work of one brief.
const PLAN_WORDS_MAX: usize = 200;
const MENTIONS_MAX: i64 = 1_000;
/// Stands for the number of lessons, which would have to be counted for each brief.
const LESSONS_USUAL: f64 = 2.0 * MENTIONS_MAX as f64;

static ENGLISH: LazyLock<DefaultTokenizer> = LazyLock::new(DefaultTokenizer::default);

/// Words that any plan and any error may hold, so that sharing them shows nothing.
static EVERYDAY: LazyLock<BTreeSet<String>> = LazyLock::new(|| {
    let words = "add always cannot change check close code command could create directory error \
        exception fail failure file first fix found get issue line make missing module must name \
        need never new one open please problem read remove request run set start stop sure task try \
        update use work would write";
    ENGLISH.tokenize(words).into_iter().collect()
});

/// Stems, with identifiers and paths split into their words.
#[derive(Default)]
struct Stems;

impl Tokenizer for Stems {
    fn tokenize(&self, text: &str) -> Vec<String> {
        let mut stems = ENGLISH.tokenize(&text.to_title_case());
        stems.retain(|stem| {
            (2..=STEM_BYTES_MAX).contains(&stem.len())
                && stem.contains(char::is_alphabetic)
                && !EVERYDAY.contains(stem)
        });
        stems
    }
}

impl TokenEmbedder for Stems {
    type EmbeddingSpace = String;

    fn embed(stem: &str) -> String {
        stem.to_owned()
    }
}

/// A failure that has hit this many of all `runs` may hit any task, whatever its plan says.
pub fn widespread_from(runs: i64) -> i64 {
    WIDESPREAD_RUNS_MIN.max((runs * WIDESPREAD_PERCENT_MIN + 99) / 100)
}

/// What one stem means to one lesson.
pub struct Word {
    /// BM25's term for how much of the lesson it makes up.
    pub weight: i64,
    pub strength: i64,
}

pub fn words(lesson: &Lesson) -> BTreeMap<String, Word> {
    let short =
        headings(lesson).map(|text| stems(text)).filter(|stems| stems.len() <= HEADING_WORDS_MAX);
    let strong: BTreeSet<String> =
        short.chain(lesson.situation.as_deref().map(stems)).flatten().collect();
    let embedder = EmbedderBuilder::<Stems, Stems>::with_avgdl(LESSON_WORDS_USUAL).build();
    let word = |term: bm25::TokenEmbedding<String>| {
        let strength = if strong.contains(&term.index) { STRENGTH_MIN } else { 1 };
        (term.index, Word { weight: (f64::from(term.value) * SCALE) as i64, strength })
    };
    embedder.embed(&whole_text(lesson)).0.into_iter().map(word).collect()
}

pub fn stems(text: &str) -> BTreeSet<String> {
    Stems.tokenize(text).into_iter().collect()
}

/// Takes a plan's stems, each with how many lessons have it. Returns those to look up,
/// each with BM25's term for its rarity. If there are too many, the commonest tell least.
pub fn rarities(mut stems: Vec<(String, i64)>) -> Vec<(String, i64)> {
    stems.retain(|(_, mentions)| *mentions > 0);
    stems.sort_by(|(one, ones), (other, others)| (ones, one).cmp(&(others, other)));
    let (mut chosen, mut sum) = (Vec::new(), 0);
    for (stem, mentions) in stems.into_iter().take(PLAN_WORDS_MAX) {
        sum += mentions;
        if sum > MENTIONS_MAX && !chosen.is_empty() {
            break;
        }
        let rarity = (LESSONS_USUAL / (mentions.min(MENTIONS_MAX) as f64 + 0.5)).ln();
        chosen.push((stem, (rarity * SCALE).ceil() as i64));
    }
    chosen
}

fn headings(lesson: &Lesson) -> impl Iterator<Item = &String> {
    let command = lesson.verify.iter().flat_map(|verify| &verify.command);
    [&lesson.id].into_iter().chain(&lesson.title).chain(&lesson.cue).chain(command)
}

fn whole_text(lesson: &Lesson) -> String {
    let Lesson { situation, advice, symptom, preventive_checks, .. } = lesson;
    let texts =
        headings(lesson).chain(situation).chain([advice]).chain(symptom).chain(preventive_checks);
    texts.map(String::as_str).collect::<Vec<_>>().join("\n")
}
