//! pprof's gzipped `profile.proto`, with every metric, and a label for each thread.

use std::io::Write;

use anyhow::Result;
use erprof_format::{Identity, Unit};
use erprof_import_profiles::proto::{self, Label, Line, Location, Mapping, Sample, ValueType};
use prost::Message;
use sirocco::deflate::Level;

use super::places::{Place, Places};
use super::timeline::{Moment, Timeline, duration};
use super::{CPU_TIME, Subject};
use crate::code::FunctionId;
use crate::interner::Interner;
use crate::load::{Dataset, warnings};
use crate::profile::{Key, Metric, NodeId, ROOT};

/// A profile under construction.
struct Builder<'a> {
    dataset: &'a Dataset,
    places: &'a Places<'a>,
    strings: Interner<String>,
    /// Each is a real level and those inlined into it, innermost first.
    locations: Interner<Vec<Key>>,
    /// For each node that was met: the id of its location, and the node that calls that.
    steps: Vec<Option<(u64, NodeId)>>,
    functions: Interner<FunctionId>,
    objects: Interner<usize>,
}

fn id(position: usize) -> u64 {
    position as u64 + 1
}

pub fn write(subject: &Subject, out: &mut impl Write) -> Result<()> {
    let (dataset, mut metrics) = (&subject.analysis.dataset, subject.metrics());
    metrics.sort_unstable();
    let timeline = Timeline::new(subject.analysis, &metrics, u64::MAX)?;
    let places = Places::new(subject.analysis, &timeline.profile, &metrics)?;
    let mut builder = Builder::new(dataset, &places);
    let chosen = builder.value_type(subject.metric());
    let headers = || dataset.parts.iter().map(|part| &part.recording.header);
    let notices = dataset.parts.iter().flat_map(|part| warnings(&part.recording));
    let comments = headers().flat_map(|header| header.comments.clone()).chain(notices);
    let profile = proto::Profile {
        sample_type: metrics
            .iter()
            .map(|&metric| builder.value_type(&dataset.schema.metrics[metric]))
            .collect(),
        default_sample_type: chosen.r#type,
        period_type: Some(chosen),
        period: period(subject, &places).cast_signed(),
        time_nanos: headers().map(|header| header.start_unix_ns).min().unwrap_or(0).cast_signed(),
        duration_nanos: duration(dataset).cast_signed(),
        comment: comments.map(|comment| builder.string(&comment)).collect(),
        sample: builder.samples(&timeline.moments, &metrics),
        ..proto::Profile::default()
    };
    let message = builder.finish(subject, profile);
    out.write_all(&sirocco::compress(sirocco::Format::Gzip, Level::new(2), &message.encode_to_vec()))?;
    crate::abandon((message, places));
    Ok(())
}

/// The mean CPU time of a sample. Other metrics count every occurrence.
fn period(subject: &Subject, places: &Places) -> u64 {
    let samples = places.profile.samples(subject.metric, 0..u32::MAX);
    let (time, events) = samples.fold((0, 0), |sums, sample| (sums.0 + sample.value, sums.1 + sample.events));
    time.checked_div(events).filter(|_| subject.metric().name == CPU_TIME).unwrap_or(1)
}

impl<'a> Builder<'a> {
    fn new(dataset: &'a Dataset, places: &'a Places) -> Self {
        let (mut strings, mut objects) = (Interner::default(), Interner::default());
        strings.intern(String::new());
        // Readers take the first mapping for the program.
        dataset.objects.iter().position(|object| object.is_executable).map(|object| objects.intern(object));
        let steps = vec![None; places.profile.tree.len()];
        Self {
            dataset,
            places,
            strings,
            steps,
            objects,
            locations: Interner::default(),
            functions: Interner::default(),
        }
    }

    fn string(&mut self, text: &str) -> i64 {
        self.strings.intern(text.to_owned()) as i64
    }

    fn value_type(&mut self, metric: &Metric) -> ValueType {
        let unit = match metric.unit {
            Unit::Nanoseconds => "nanoseconds",
            Unit::Bytes => "bytes",
            Unit::Count => "count",
        };
        ValueType { r#type: self.string(proto::type_of_metric(&metric.name)), unit: self.string(unit) }
    }

    /// One for each stack of each thread.
    fn samples(&mut self, moments: &[Moment], metrics: &[usize]) -> Vec<Sample> {
        let (mut threads, mut labels) = (Interner::default(), Vec::new());
        let (mut rows, mut samples) = (Interner::default(), Vec::new());
        for (column, &metric) in metrics.iter().enumerate() {
            for sample in self.places.profile.samples(metric, 0..u32::MAX) {
                let moment = &moments[sample.run as usize];
                let thread = threads.intern((moment.part.first_id, moment.thread));
                if thread == labels.len() {
                    labels.push(self.labels(moment));
                }
                let row = rows.intern((thread, sample.stack));
                if row == samples.len() {
                    let location_id = self.stack(sample.stack);
                    samples.push(Sample {
                        location_id,
                        value: vec![0; metrics.len()],
                        label: labels[thread].clone(),
                    });
                }
                samples[row].value[column] += sample.value.cast_signed();
            }
        }
        samples
    }

    fn labels(&mut self, moment: &Moment) -> Vec<Label> {
        let (thread, process) = (moment.thread(), moment.process());
        let all = [
            ("thread", &*thread.name, 0),
            ("tid", "", thread.tid),
            ("process", &process.name, 0),
            ("pid", "", process.pid),
        ];
        let known = all.into_iter().filter(|&(_, text, number)| !text.is_empty() || number != 0);
        known
            .map(|(key, text, number)| Label {
                key: self.string(key),
                str: self.string(text),
                num: number.into(),
                num_unit: 0,
            })
            .collect()
    }

    /// Its locations, innermost first.
    fn stack(&mut self, mut node: NodeId) -> Vec<u64> {
        let Places { profile, places } = self.places;
        let mut ids = Vec::new();
        while node != ROOT {
            let (location, caller) = *self.steps[node].get_or_insert_with(|| {
                let (mut keys, mut caller) = (Vec::new(), node);
                while caller != ROOT && keys.last().is_none_or(|&key: &Key| places[key].is_inlined) {
                    keys.push(profile.tree.key(caller));
                    caller = profile.tree.parent(caller);
                }
                (id(self.locations.intern(keys)), caller)
            });
            ids.push(location);
            node = caller;
        }
        ids
    }

    /// Adds all that the samples refer to.
    fn finish(mut self, subject: &Subject, mut profile: proto::Profile) -> proto::Profile {
        let places = &self.places.places;
        for (position, keys) in self.locations.values.iter().enumerate() {
            let Place { object, address, .. } = places[keys[0]];
            let line = |&key: &Key| Line {
                function_id: id(self.functions.intern(places[key].id)),
                line: places[key].line.into(),
            };
            let line = keys.iter().map(line).collect();
            let mapping_id = object.map_or(0, |object| id(self.objects.intern(object)));
            profile.location.push(Location { id: id(position), mapping_id, address, line });
        }
        for (position, function) in std::mem::take(&mut self.functions.values).into_iter().enumerate() {
            let body = &subject.analysis.code().functions[function].body;
            profile.function.push(proto::Function {
                id: id(position),
                name: self.string(&body.name),
                // pprof would strip `<Unknown>` to nothing if both names were the same.
                system_name: if body.mangled == body.name { 0 } else { self.string(&body.mangled) },
                filename: self.string(body.source.as_deref().unwrap_or_default()),
                start_line: 0,
            });
        }
        let objects = std::mem::take(&mut self.objects.values).into_iter().enumerate();
        profile.mapping = objects.map(|(position, object)| self.mapping(id(position), object)).collect();
        for location in profile.location.iter().filter(|location| location.mapping_id > 0) {
            let limit = &mut profile.mapping[location.mapping_id as usize - 1].memory_limit;
            *limit = location.address.saturating_add(1).max(*limit);
        }
        proto::Profile {
            string_table: self.strings.values.into_iter().map(String::into_bytes).collect(),
            ..profile
        }
    }

    /// Addresses are the object's own, so every mapping starts at 0.
    fn mapping(&mut self, id: u64, object: usize) -> Mapping {
        let record = &self.dataset.objects[object].record;
        let build_id: String = match &record.identity {
            Identity::BuildId(bytes) => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
            _ => String::new(),
        };
        Mapping {
            id,
            filename: self.string(&record.path),
            build_id: self.string(&build_id),
            has_functions: true,
            has_filenames: true,
            has_line_numbers: true,
            has_inline_frames: true,
            ..Mapping::default()
        }
    }
}
