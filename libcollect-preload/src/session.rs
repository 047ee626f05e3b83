//! Starting up: finding the real functions and the collector, once for each program.

use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use erprof_trace_protocol::{ADDRESS_VARIABLE, Address, Region, Settings};

use crate::environment::Environment;
use crate::hook::{Family, Hook};
use crate::text::Text;
use crate::{arch, hooks, lookup, modules, process, recorder, snapshots, sys};

const NEW: u8 = 0;
const STARTING: u8 = 1;
const ALONE: u8 = 2;
const CONNECTED: u8 = 3;

static STATE: AtomicU8 = AtomicU8::new(NEW);
static SESSION: WrittenOnce<Session> = WrittenOnce(UnsafeCell::new(MaybeUninit::uninit()));

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = construct;

struct WrittenOnce<T>(UnsafeCell<MaybeUninit<T>>);

// SAFETY: it is written only while `STATE` is `STARTING`, and read only afterwards.
unsafe impl<T: Sync> Sync for WrittenOnce<T> {}

/// The connection to the collector.
pub struct Session {
    pub region: &'static Region,
    /// How many banks follow it.
    pub banks: usize,
    pub settings: Settings,
    pub address: Address,
    /// Whether the executable has a `malloc` of its own, which no preloaded library can replace.
    pub own_allocator: bool,
}

impl Session {
    /// Whether events are wanted just now.
    #[inline]
    pub fn is_recording(&self) -> bool {
        self.region.header.paused.load(Relaxed) == 0 && self.region.header.is_read()
    }

    fn traces(&self, family: Family) -> bool {
        match family {
            Family::Heap => self.settings.heap_interval.is_some() && !self.own_allocator,
            Family::Io => self.settings.io,
            Family::Sync => self.settings.wait_threshold.is_some(),
            Family::Java => self.settings.traces_java() || self.region.jvm_options().next().is_some(),
            Family::Always => true,
        }
    }

    /// Whether a program started now could open the region, as this one did.
    pub fn is_within_reach(&self) -> bool {
        self.region.header.is_read() && region_file(self.address).is_some()
    }
}

/// Nothing before [`start`] has finished, or without a collector.
#[inline]
pub fn get() -> Option<&'static Session> {
    // SAFETY: the state says that it has been written.
    (STATE.load(Acquire) == CONNECTED).then(|| unsafe { (*SESSION.0.get()).assume_init_ref() })
}

/// The session, if it traces this family.
#[inline]
pub fn tracing(family: Family) -> Option<&'static Session> {
    get().filter(|session| session.traces(family))
}

extern "C" fn construct() {
    start();
    snapshots::watch_exit();
}

/// Runs at the first hook, or as the library's constructor if that comes sooner.
pub fn start() {
    let starting = &arch::local().starting;
    if STATE.compare_exchange(NEW, STARTING, Acquire, Acquire).is_err() {
        while !starting.get() && STATE.load(Acquire) == STARTING {
            sys::yield_processor();
        }
        return;
    }
    starting.set(true);
    sys::keeping_errno(|| {
        // Later, other threads may be changing the list of modules.
        Hook::all().iter().for_each(|hook| _ = hook.next());
        modules::prepare();
        // SAFETY: only this thread got past the exchange.
        let session = connect().map(|session| &*unsafe { &mut *SESSION.0.get() }.write(session));
        let idle = |hook: &&Hook| {
            hook.family != Family::Always && !session.is_some_and(|session| session.traces(hook.family))
        };
        Hook::all().iter().filter(idle).filter(|hook| hooks::can_bypass(hook)).for_each(Hook::bypass);
        STATE.store(if session.is_some() { CONNECTED } else { ALONE }, Release);
        if let Some(session) = session {
            hooks::take_shortcuts();
            // Tells the collector that this program is traced, even if it never calls a hook.
            recorder::with_recorder(session, |_| {});
        }
    });
}

/// The region's address as the program was given it. `environ` may not be set yet.
pub fn address_text() -> Option<&'static [u8]> {
    Environment::initial().first_item(ADDRESS_VARIABLE)
}

/// The region's path, and how many banks it has.
fn region_file(address: Address) -> Option<(Text<48>, usize)> {
    let path = Text::format(format_args!("/proc/{}/fd/{}", address.pid, address.descriptor));
    let file = sys::status(path.c_str())?;
    let banks = Region::banks_within(file.st_size as u64);
    // The process id and the descriptor may have passed to others since.
    (file.st_ino == address.inode && file.st_size as u64 == Region::bytes_with(banks))
        .then_some((path, banks))
}

fn connect() -> Option<Session> {
    let address = Address::parse(address_text()?)?;
    let (path, banks) = region_file(address)?;
    let descriptor = sys::open(path.c_str(), libc::O_RDWR)?;
    let memory = sys::map(size_of::<Region>(), Some(descriptor));
    sys::close(descriptor);
    // SAFETY: the mapping has the region's size and is never removed, and any bytes are valid in it.
    let region = unsafe {
        sys::advise(memory?, size_of::<Region>(), libc::MADV_DONTDUMP);
        &*(memory? as *const Region)
    };
    process::prepare().then(|| Session {
        region,
        banks,
        settings: region.header.settings(),
        address,
        own_allocator: lookup::executable_defines(c"malloc"),
    })
}
