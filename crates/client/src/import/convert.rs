//! Turns one file into runs, and one run into messages. It keeps no state, so any thread may do it.

use std::io::{self, Read};

use thrice_events::{Body, Event, Provenance, RejectedMessage, Scope, Snapshot, Time};
use thrice_importers::{
    Contents, Format, Found, Options, SerializedEvent, Source, TraceOptions, hook, traces,
};
use thrice_ingest::{Authority, Content, Hold, Message, Origin};
use thrice_rules::RULES_VERSION;

use super::{Unjudged, fill::Fill};

pub(super) struct Converter {
    pub format: Option<Format>,
    pub traces: TraceOptions,
    pub fill: Fill,
}

pub(super) enum Converted {
    /// Another tool's, which waits for its place in time.
    Run(Run),
    Message(Box<Uncleaned>),
}

/// One of Thrice's own events, or a reject.
pub(super) struct Uncleaned {
    origin: Origin,
    event: Result<Event, RejectedMessage>,
    provenance: Option<Provenance>,
    received: Option<Time>,
}

pub(super) type Run = (SerializedEvent, RunTag);
pub(super) type RunTag = (Origin, Snapshot);

/// An event that is ready for the recorder.
pub(super) struct Cleaned {
    /// From `--results`.
    pub grade: Option<Message>,
    pub event: Message,
}

/// What one file adds to the summary.
#[derive(Default)]
pub(super) struct Counts {
    pub outcomes: i64,
    pub steps: i64,
    pub unjudged: Unjudged,
    pub graded: i64,
}

impl Converter {
    /// `counts` has what was handed to `take`, even if the rest cannot be read.
    pub(super) fn convert(
        &self,
        source: &Source,
        scope: &Scope,
        input: &mut dyn Read,
        counts: &mut Counts,
        take: &mut dyn FnMut(Converted) -> io::Result<()>,
    ) -> io::Result<Contents> {
        let options = Options {
            format: self.format,
            default_scope: scope,
            named: source.named,
            path: source.path.as_deref(),
            traces: &self.traces,
        };
        let (file, mut is_empty) = (Origin::new(&source.name()), true);
        let contents = thrice_importers::read(
            input,
            &options,
            &mut |format, Found { line, event, marks, received, provenance }| {
                is_empty = false;
                let origin = line.map_or_else(|| file.clone(), |line| file.at(line));
                let exported = provenance.as_ref().and_then(Provenance::ledger_entry);
                let is_erased = exported.is_some_and(|entry| entry.erased.is_some());
                match event
                    .map(|event| if is_erased { event } else { self.complete(event, counts) })
                {
                    Ok(event) if format != Format::Thrice => {
                        let of_hook = marks.into_iter().map(hook::id_of);
                        let other_ids = of_hook.chain(traces::former_id(&event)).collect();
                        let snapshot = Snapshot { rules_version: RULES_VERSION, other_ids };
                        take(Converted::Run((SerializedEvent::new(&event)?, (origin, snapshot))))
                    }
                    event => {
                        let message = Uncleaned { origin, event, provenance, received };
                        take(Converted::Message(Box::new(message)))
                    }
                }
            },
        )?;
        match contents {
            Contents::Other(what) if source.named => {
                Err(io::Error::other(format!("it holds no runs: it is {what}")))
            }
            Contents::Runs(format) if is_empty && format != Format::Thrice => {
                if source.named && self.format.is_some() {
                    return Err(io::Error::other(format!(
                        "it holds no finished run as {format}; leave out --format, and its content decides"
                    )));
                }
                Ok(Contents::Other("in a known format, but without a finished run or a test case"))
            }
            contents => Ok(contents),
        }
    }

    pub(super) fn clean_run(&self, (event, (origin, snapshot)): Run) -> io::Result<Cleaned> {
        let (event, provenance) = (Ok(event.into_event()?), Some(Provenance::Snapshot(snapshot)));
        Ok(self.clean(Uncleaned { origin, event, provenance, received: None }))
    }

    fn complete(&self, mut event: Event, counts: &mut Counts) -> Event {
        if let Body::Outcome(outcome) = &mut event.body {
            self.fill.apply(outcome);
            counts.outcomes += 1;
            counts.steps += outcome.steps().len() as i64;
            counts.unjudged.count(outcome.steps());
        }
        counts.graded += i64::from(self.fill.grade(&event).is_some());
        event
    }

    pub(super) fn clean(
        &self,
        Uncleaned { origin, event, provenance, received }: Uncleaned,
    ) -> Cleaned {
        let grade = event.as_ref().ok().and_then(|event| self.fill.grade(event));
        let content = Content::of_sent(event, provenance.as_ref());
        let grade = grade.filter(|_| content.outline().is_some()).map(Content::of_event);
        let message = |content: Content, provenance: Option<Provenance>| Message {
            hold: Some(Hold::Import),
            received,
            provenance,
            ..Message::new(origin.clone(), content, Authority::Trusted)
        };
        Cleaned {
            grade: grade.map(|grade| message(grade, None)),
            event: message(content, provenance),
        }
    }
}
