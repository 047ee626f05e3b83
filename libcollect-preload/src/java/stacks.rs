//! Java stacks, and the names of the methods and classes in them.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use erprof_trace_protocol::{JAVA_IDS, JavaFrame, MAX_TAIL_WORDS, Record, TEXT_SEPARATOR};

use super::tables::{Jni, Jvmti, jni, jvmti, out};
use crate::arch;
use crate::lane::Writer;
use crate::process::PROCESS;
use crate::recorder::{Recorder, with_recorder};
use crate::session::Session;
use crate::text::Path;

/// How many frames are asked for at once. A JVM leaves native code room for them.
const BATCH: usize = 256;

/// Most methods and classes that the collector knows. Naming one twice does no harm.
pub struct Named([AtomicU64; 16_381]);

impl Named {
    /// Runs `name` unless it has been, and only then lets other threads rely on it.
    fn once(&self, frame: JavaFrame, name: impl FnOnce()) {
        let slot = &self.0[(frame.word() % self.0.len() as u64) as usize];
        if slot.load(Acquire) != frame.word() {
            name();
            slot.store(frame.word(), Release);
        }
    }
}

/// `jvmtiLineNumberEntry`
#[repr(C)]
struct Line {
    start: u64,
    number: u32,
}

/// What it takes to record one event.
pub struct Agent<'a> {
    session: &'a Session,
    tool: Jvmti,
    env: Jni,
    lane: &'a mut Writer,
    text: &'a mut Path,
}

impl Agent<'_> {
    /// Records what `event` gives, with the thread's Java stack and then one more frame.
    pub fn record(
        session: &Session,
        tool: Jvmti,
        env: Jni,
        event: impl FnOnce(&mut Agent<'_>) -> (Record, JavaFrame),
    ) {
        if !session.is_recording() {
            return;
        }
        arch::local().is_in_agent.set(true);
        with_recorder(session, |Recorder { lane, stack, name }| {
            let mut agent = Agent { session, tool, env, lane, text: name };
            let (record, leaf) = event(&mut agent);
            stack.replace(|visit| agent.walk(visit));
            stack.send(session, lane, record, leaf.word());
        });
        arch::local().is_in_agent.set(false);
    }

    /// Visits the frames from the innermost on while `visit` agrees, and tells whether that was all.
    fn walk(&mut self, visit: &mut dyn FnMut(u64) -> bool) -> bool {
        // Each is a method's id and a bytecode's index, which is -1 in a native method.
        let (mut frames, mut count, mut depth) = ([[0_u64; 2]; BATCH + 1], 0_u32, 0);
        // One more is asked for than is used, since to start beyond the last frame is an error.
        // SAFETY: there is room for as many as are asked for.
        while unsafe {
            self.tool
                .attempt(jvmti::GET_STACK_TRACE, [0, depth, BATCH + 1, out(&mut frames), out(&mut count)])
        }
        .is_some()
        {
            for &[method, index] in frames.iter().take(BATCH.min(count as usize)) {
                let id = method % JAVA_IDS;
                PROCESS
                    .java_names
                    .once(JavaFrame::Method { id, bytecode: 0 }, || self.name_method(id, method as usize));
                if !visit(JavaFrame::Method { id, bytecode: index.try_into().unwrap_or(0) }.word()) {
                    return false;
                }
            }
            if count as usize <= BATCH {
                return true;
            }
            depth += BATCH;
        }
        false
    }

    fn name_method(&mut self, id: u64, method: usize) {
        let (tool, mut name, mut descriptor, mut count, mut table) = (self.tool, 0, 0, 0_u32, 0);
        // SAFETY: the method is on the stack, and each result is as the header declares it.
        unsafe {
            if tool
                .attempt(jvmti::GET_LINE_NUMBER_TABLE, [method, out(&mut count), out(&mut table)])
                .is_some()
                && table != 0
            {
                let table = tool.own(table);
                for lines in core::slice::from_raw_parts(table.address as *const Line, count as usize)
                    .chunks(MAX_TAIL_WORDS)
                {
                    self.lane.put_with(self.session, Record::JavaLines, 0, lines.len(), |tail| {
                        tail.iter().zip(lines).for_each(|(slot, line)| {
                            slot.store(line.start << 32 | u64::from(line.number), Relaxed)
                        });
                    });
                }
            }
            let class = tool.get(jvmti::GET_METHOD_DECLARING_CLASS, method);
            tool.call(jvmti::GET_METHOD_NAME, [method, out(&mut name), out(&mut descriptor), 0]);
            self.text.clear();
            for part in [
                tool.get(jvmti::GET_CLASS_SIGNATURE, class),
                name,
                tool.get(jvmti::GET_SOURCE_FILE_NAME, class),
                descriptor,
            ] {
                self.text.push(tool.own(part).text());
                self.text.push(&[TEXT_SEPARATOR]);
            }
            self.env.call(jni::DELETE_LOCAL_REF, [class]);
        }
        self.lane.put_text(self.session, Record::JavaMethod { id }, self.text.bytes());
    }

    /// The id of a class, which is a hash of its name. The object's own hash would change those
    /// that the program goes on to get.
    pub fn class(&mut self, class: usize) -> u64 {
        // SAFETY: the JVM gave the reference, or it is null, and the result is a C string.
        let signature = unsafe { self.tool.own(self.tool.get(jvmti::GET_CLASS_SIGNATURE, class)) };
        // SAFETY: as above.
        let text = unsafe { signature.text() };
        let id = text.iter().fold(0xcbf2_9ce4_8422_2325_u64, |hash, &byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        }) % JAVA_IDS;
        PROCESS.java_names.once(JavaFrame::New { class: id }, || {
            self.lane.put_text(self.session, Record::JavaClass { id }, text)
        });
        id
    }

    /// The id of an object's class, or 0 for null.
    pub fn class_of(&mut self, object: usize) -> u64 {
        // SAFETY: the JVM gave the reference, and frees the new one when it has control again.
        if object == 0 { 0 } else { self.class(unsafe { self.env.call(jni::GET_OBJECT_CLASS, [object]) }) }
    }
}
