//! Reads the files of an import into batches, in an order that no thread's pace can change.

use std::{collections::BTreeMap, io};

use indicatif::ProgressBar;
use serde::Serialize;
use thrice_app::rejects::unreadable_file;
use thrice_events::Scope;
use thrice_importers::{Contents, SerializedEvent, Source, Timeline, harbor};
use thrice_ingest::{Authority, Content, Message, Origin};
use thrice_recorder::Batch;
use tokio::sync::mpsc;

use super::{
    Unjudged,
    convert::{Cleaned, Converted, Converter, Counts, Run, RunTag, Uncleaned},
    parallel::{Push, map_in_order, map_pushed},
};

/// Of the files that are read ahead of their turn. A larger one is read alone, in its turn.
const FILES_AHEAD_BYTES_MAX: usize = 24 << 20;
/// A file counts as this much more, for its buffers and for what it brings in from beside it.
const FILE_EXTRA_BYTES: usize = 1 << 20;
/// Of the runs that are cleaned ahead of their turn.
const RUNS_AHEAD_BYTES_MAX: usize = 8 << 20;
/// Of Thrice's own events that are cleaned ahead of their turn. A smaller file is not worth the threads.
const EVENTS_AHEAD_BYTES_MAX: usize = 2 << 20;
/// A run counts as this much more than its JSON.
const RUN_EXTRA_BYTES: usize = 2 << 10;

const HARBOR_COPY: &str = "part of a Harbor trial that is read from a better record";

#[derive(Default, Serialize)]
pub struct Files {
    pub files: i64,
    /// The files that were read, by format.
    pub formats: BTreeMap<String, i64>,
    pub outcomes: i64,
    pub steps: i64,
    #[serde(flatten)]
    pub unjudged: Unjudged,
    /// Outcomes whose status `--results` set.
    pub graded: i64,
    /// Files that hold no runs.
    pub skipped: i64,
    /// By what they are instead.
    pub skipped_because: BTreeMap<&'static str, Skipped>,
    /// Each with its path and the cause.
    pub unreadable: Vec<String>,
    /// The files that `--local` found, by their project's scope.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub found_by_scope: BTreeMap<String, i64>,
    /// Those that were read or skipped without a fault, as a reject would name them.
    #[serde(skip)]
    pub(super) paths_read: Vec<String>,
}

#[derive(Serialize)]
pub struct Skipped {
    pub files: i64,
    pub first: String,
}

#[derive(Default)]
pub(super) struct ImportBatch {
    pub batch: Batch,
    /// One for each message.
    pub roles: Vec<Role>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Event,
    /// From `--results`. It counts with its run.
    Grade,
    /// It counts among the files, and not as a rejected event.
    UnreadableFile,
}

pub(super) struct Reader {
    pub bar: ProgressBar,
    pub files: Files,
    pub batch: ImportBatch,
    pub batches: mpsc::Sender<ImportBatch>,
}

/// A file that another thread has read to its end.
struct ReadAhead {
    contents: Contents,
    counts: Counts,
    runs: Vec<Run>,
}

impl Reader {
    /// Thrice's own events go first and in their files' order, because one may depend on another.
    /// Other tools' runs follow in the order of their times.
    pub(super) fn read_all(
        mut self,
        converter: &Converter,
        sources: &[(Source, Scope)],
    ) -> io::Result<Files> {
        let timeline = self.read_files(converter, sources)?;
        if converter.fill.has_grades() && self.files.graded == 0 && !timeline.is_empty() {
            return Err(io::Error::other(
                "--results grades none of these runs, so they were not recorded; compare its tasks with those that --dry-run shows without it",
            ));
        }
        self.bar.set_message("Recording");
        map_in_order(
            timeline.into_serialized()?,
            |run| run.as_ref().map_or(0, |(event, _)| memory_of_run(event)),
            RUNS_AHEAD_BYTES_MAX,
            |run| converter.clean_run(run?),
            |cleaned| self.send(cleaned?),
        )?;
        self.hand_over()?;
        Ok(self.files)
    }

    /// Sends Thrice's own events and the rejects, and returns other tools' runs.
    fn read_files(
        &mut self,
        converter: &Converter,
        sources: &[(Source, Scope)],
    ) -> io::Result<Timeline<RunTag>> {
        let (mut timeline, mut bytes_done) = (Timeline::default(), 0);
        let copies = harbor::copies(sources.iter().map(|(source, _)| source), converter.format);
        let is_copy =
            |source: &Source| source.path.as_ref().is_some_and(|path| copies.contains(path));
        map_in_order(
            sources.iter(),
            |(source, _)| memory_of_file(source),
            FILES_AHEAD_BYTES_MAX,
            |(source, scope)| {
                let ahead =
                    if is_copy(source) { None } else { read_ahead(converter, source, scope) };
                (source, scope, ahead)
            },
            |(source, scope, ahead)| {
                let contents = match ahead {
                    Some(ahead) => self.take_read(ahead, &mut timeline),
                    None if is_copy(source) => Ok(Contents::Other(HARBOR_COPY)),
                    None => self.read(converter, source, scope, &mut timeline),
                };
                self.count_file(source, scope, contents);
                bytes_done += source.bytes;
                self.bar.set_position(bytes_done);
                if self.batches.is_closed() { Err(stopped()) } else { Ok(()) }
            },
        )?;
        Ok(timeline)
    }

    fn take_read(
        &mut self,
        ahead: ReadAhead,
        timeline: &mut Timeline<RunTag>,
    ) -> io::Result<Contents> {
        self.count_events(ahead.counts);
        for (event, tag) in ahead.runs {
            timeline.push_serialized(event, tag)?;
        }
        Ok(ahead.contents)
    }

    /// Holds only a few events at a time, however long the file is.
    fn read(
        &mut self,
        converter: &Converter,
        source: &Source,
        scope: &Scope,
        timeline: &mut Timeline<RunTag>,
    ) -> io::Result<Contents> {
        let (bar, mut counts) = (self.bar.clone(), Counts::default());
        let (mut input, mut position) = (bar.wrap_read(source.open()?), bar.position());
        let mut feed = |push: Push<'_, Uncleaned>| {
            converter.convert(source, scope, &mut input, &mut counts, &mut |converted| {
                let before = std::mem::replace(&mut position, bar.position());
                match converted {
                    Converted::Run((event, tag)) => timeline.push_serialized(event, tag),
                    Converted::Message(message) => {
                        push((position - before) as usize + RUN_EXTRA_BYTES, *message)
                    }
                }
            })
        };
        let clean = |message: Uncleaned| converter.clean(message);
        // A pipe's events must not wait for later ones, and packed bytes say little of memory.
        let contents = if source.bytes > EVENTS_AHEAD_BYTES_MAX as u64 && source.is_plain_file() {
            map_pushed(feed, EVENTS_AHEAD_BYTES_MAX, clean, |cleaned| self.send(cleaned))
        } else {
            feed(&mut |_, message| self.send(clean(message)))
        };
        self.count_events(counts);
        contents
    }

    fn count_events(&mut self, counts: Counts) {
        self.files.outcomes += counts.outcomes;
        self.files.steps += counts.steps;
        self.files.graded += counts.graded;
        self.files.unjudged.add(counts.unjudged);
    }

    fn count_file(&mut self, source: &Source, scope: &Scope, contents: io::Result<Contents>) {
        match contents {
            Ok(Contents::Runs(format)) => {
                self.files.files += 1;
                *self.files.formats.entry(format.to_string()).or_default() += 1;
            }
            Ok(Contents::Other(instead)) => self.skip(source, instead),
            Err(error) => return self.report_unreadable(source, scope, &error),
        }
        self.files.paths_read.extend(whole_path(source));
    }

    fn skip(&mut self, source: &Source, instead: &'static str) {
        self.files.skipped += 1;
        self.files
            .skipped_because
            .entry(instead)
            .or_insert_with(|| Skipped { files: 0, first: source.name() })
            .files += 1;
    }

    /// It is kept as a reject, so that the gap shows after this command's output is gone.
    fn report_unreadable(&mut self, source: &Source, scope: &Scope, error: &io::Error) {
        self.files.unreadable.push(format!("{}: {error}", source.name()));
        let Some(path) = whole_path(source) else { return };
        let content = Content::Rejected(unreadable_file(&path, &error.to_string(), scope));
        self.batch.batch.push(Message::new(Origin::new(&path), content, Authority::Trusted));
        self.batch.roles.push(Role::UnreadableFile);
        if self.batch.batch.is_full() {
            // The caller sees for itself that the import has stopped.
            self.hand_over().ok();
        }
    }

    fn send(&mut self, Cleaned { grade, event }: Cleaned) -> io::Result<()> {
        // The grade goes first, so that a new run is judged once, with it.
        let grade = grade.map(|grade| (grade, Role::Grade));
        for (message, role) in grade.into_iter().chain([(event, Role::Event)]) {
            self.batch.batch.push(message);
            self.batch.roles.push(role);
        }
        if self.batch.batch.is_full() { self.hand_over() } else { Ok(()) }
    }

    fn hand_over(&mut self) -> io::Result<()> {
        self.batches.blocking_send(std::mem::take(&mut self.batch)).map_err(|_| stopped())
    }
}

/// `None` unless the file gives only other tools' runs, and they fit in its share of memory.
/// It is then read again in its turn, where nothing has to be held.
fn read_ahead(converter: &Converter, source: &Source, scope: &Scope) -> Option<ReadAhead> {
    let share = memory_of_file(source);
    if share > FILES_AHEAD_BYTES_MAX || !source.is_plain_file() {
        return None;
    }
    let (mut input, mut counts) = (source.open().ok()?, Counts::default());
    let (mut runs, mut held) = (Vec::new(), 0);
    let contents =
        converter.convert(
            source,
            scope,
            &mut input,
            &mut counts,
            &mut |converted| match converted {
                Converted::Run(run) if held + memory_of_run(&run.0) <= share => {
                    held += memory_of_run(&run.0);
                    runs.push(run);
                    Ok(())
                }
                _ => Err(io::Error::other("the file must wait for its turn")),
            },
        );
    Some(ReadAhead { contents: contents.ok()?, counts, runs })
}

fn memory_of_file(source: &Source) -> usize {
    source.bytes.min(FILES_AHEAD_BYTES_MAX as u64) as usize + FILE_EXTRA_BYTES
}

fn memory_of_run(event: &SerializedEvent) -> usize {
    event.bytes() + RUN_EXTRA_BYTES
}

fn stopped() -> io::Error {
    io::Error::other("the import has stopped")
}

/// The same from whichever folder the import is run.
fn whole_path(source: &Source) -> Option<String> {
    Some(std::path::absolute(source.path.as_ref()?).ok()?.display().to_string())
}
