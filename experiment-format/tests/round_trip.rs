//! What is written is read back, and damage never passes for data.

use std::fs;
use std::path::Path;

use erprof_format::*;

const END: End = End { time: 99, outcome: Outcome::Exited(3) };

/// Writes `count` events with scattered values on 7 stacks, flushing now and then.
fn write(path: &Path, count: u64) -> (Writer, Vec<Event>) {
    let header = Header { command: vec!["./a.out".into()], ..Header::default() };
    let mut writer = Experiment::create(path, None).unwrap().record(header).unwrap();
    let stream = writer.stream(EventKind::Wait);
    let object = writer.object(LoadObject { path: "/a.out".into(), identity: Identity::BuildId(vec![1, 2]) });
    let process = writer.process(Process::default());
    let thread = writer.thread(Thread { process, ..Thread::default() });
    let mut events = Vec::new();
    for n in 0..count {
        let scattered = n.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let stack = writer.stack([0x10, 0x20 + n % 7].map(|address| Frame::Code { object, address }));
        let event = Event { time: scattered, thread, cpu: n as u32 % 3, stack, values: [n, scattered, 0, 0] };
        writer.event(stream, event);
        events.push(event);
        if n == 5 || n == 11 {
            writer.flush().unwrap();
        }
    }
    (writer, events)
}

fn read(path: &Path) -> Result<Recording, Error> {
    Ok(Experiment::open(path)?.recordings()?.remove(0))
}

fn events_of(recording: &Recording) -> Result<Vec<Event>, Error> {
    let file = recording.events()?;
    let (mut all, mut batch) = (Vec::new(), Vec::new());
    for chunk in file.chunks() {
        file.read(chunk, &mut batch)?;
        all.append(&mut batch);
    }
    Ok(all)
}

fn total(recording: &Recording) -> u64 {
    recording.totals().unwrap().iter().flatten().map(|row| row.sums[0]).sum()
}

#[test]
fn events_and_totals_come_back_as_written() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.er");
    let (writer, events) = write(&path, 40_000);
    writer.finish(END).unwrap();
    let recording = read(&path).unwrap();
    assert_eq!(recording.state, State::Finished(END));
    assert_eq!(events_of(&recording).unwrap(), events);
    assert_eq!(total(&recording), 40_000 * 39_999 / 2);
    let frames: Vec<_> = recording.frames_of(events[3].stack).collect();
    assert_eq!(frames, [0x23, 0x10].map(|address| Frame::Code { object: ObjectId(0), address }));
}

#[test]
fn an_unfinished_recording_gives_what_was_flushed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.er");
    let (writer, events) = write(&path, 20);
    assert_eq!(read(&path).unwrap().state, State::Live);
    drop(writer);
    let recording = read(&path).unwrap();
    assert_eq!(recording.state, State::Interrupted);
    assert_eq!(events_of(&recording).unwrap(), events[..12]);
    assert_eq!(total(&recording), 66);
}

#[test]
fn no_cut_or_altered_byte_goes_unnoticed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.er");
    write(&path, 20).0.finish(END).unwrap();
    for name in ["main.log", "main.events"] {
        let whole = fs::read(path.join(name)).unwrap();
        for position in 0..whole.len() {
            let mut altered = whole.clone();
            altered[position] ^= 0x40;
            for damaged in [&whole[..position], &altered] {
                fs::write(path.join(name), damaged).unwrap();
                let passes = read(&path).is_ok_and(|recording| {
                    assert!(total(&recording) <= 190);
                    recording.state == State::Finished(END) && events_of(&recording).is_ok()
                });
                assert!(!passes, "{name} at {position}");
            }
        }
        fs::write(path.join(name), whole).unwrap();
    }
}

#[test]
fn missing_foreign_and_newer_experiments_are_told_apart() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.er");
    assert!(matches!(Experiment::open(&path), Err(Error::Missing(_))));
    fs::create_dir(&path).unwrap();
    assert!(matches!(Experiment::open(&path), Err(Error::Foreign(_))));
    assert!(matches!(Experiment::create(&path, None), Err(Error::Exists(_))));
    fs::write(path.join("experiment"), "erprof experiment format 99\n").unwrap();
    assert!(matches!(Experiment::open(&path), Err(Error::Newer(_, 99))));
}

#[test]
fn archive_paths_stay_inside_the_experiment() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.er");
    let experiment = Experiment::create(&path, None).unwrap();
    assert_eq!(experiment.archived_source(Path::new("/a/../../../b.c")), path.join("archive/sources/b.c"));
    let object = LoadObject { path: "/x/..".into(), identity: Identity::Unreadable };
    assert_eq!(experiment.archived_object(&object), path.join("archive/objects/..-0/binary"));
}
