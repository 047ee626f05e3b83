//! Waiting for our children, the target's orphans among them, and for traced threads.

use erprof_format::Outcome;

use crate::probe::{News, Prober};
use crate::procfs::Pid;
use crate::recorder::{Figures, Recorder};

/// Threads that stop over and over must not keep us from everything else.
const MOST_AT_ONCE: usize = 256;

pub struct Children {
    /// Children that do not descend from the target: a shell that exec'd us may have left some.
    pub strangers: Vec<Pid>,
    /// The usage of all that have been waited for, strangers included.
    reaped: Figures,
}

/// A child or traced thread with something to report, and whether that is its end.
fn peek() -> Option<(Pid, bool)> {
    let flags = libc::WEXITED | libc::WSTOPPED | libc::WNOHANG | libc::WNOWAIT | libc::__WALL;
    // SAFETY: the kernel fills in the structure, and leaves the pid 0 if there is nothing to report.
    // nix's wrappers fail on real-time signals.
    let (tid, code) = unsafe {
        let mut info = std::mem::zeroed();
        libc::waitid(libc::P_ALL, 0, &mut info, flags);
        (info.si_pid(), info.si_code)
    };
    (tid != 0).then_some((tid, matches!(code, libc::CLD_EXITED | libc::CLD_KILLED | libc::CLD_DUMPED)))
}

fn take_status(tid: Pid) -> Option<i32> {
    let mut status = 0;
    // SAFETY: the kernel writes one integer.
    let found = unsafe { libc::waitpid(tid, &mut status, libc::WNOHANG | libc::WUNTRACED | libc::__WALL) };
    (found == tid).then_some(status)
}

impl Children {
    pub fn new(strangers: Vec<Pid>) -> Self {
        Self { strangers, reaped: Figures::of_reaped().0 }
    }

    /// Gives the target's end if that came, and what else the stops meant.
    pub fn reap(
        &mut self,
        target: Pid,
        prober: &mut Prober,
        mut recorder: Option<&mut Recorder>,
    ) -> (Option<Outcome>, Vec<(Pid, News)>) {
        let (mut outcome, mut news) = (None, Vec::new());
        for (tid, has_ended) in std::iter::from_fn(peek).take(MOST_AT_ONCE) {
            recorder.iter_mut().filter(|_| has_ended).for_each(|recorder| recorder.exiting(tid));
            let Some(status) = take_status(tid) else { continue };
            if libc::WIFSTOPPED(status) {
                let meaning = match &mut recorder {
                    Some(recorder) => recorder.stopped(prober, tid, status),
                    None => prober.stopped(tid, status, |_, _| {}),
                };
                news.extend(meaning.map(|meaning| (tid, meaning)));
                continue;
            }
            prober.forget(tid);
            let earlier = std::mem::replace(&mut self.reaped, Figures::of_reaped().0);
            if let Some(recorder) = recorder.as_mut().filter(|_| !self.strangers.contains(&tid)) {
                recorder.add_reaped(self.reaped.combine(earlier, u64::saturating_sub));
            }
            if tid == target {
                let killed = libc::WIFSIGNALED(status).then(|| Outcome::Killed(libc::WTERMSIG(status)));
                outcome = killed.or(Some(Outcome::Exited(libc::WEXITSTATUS(status))));
            }
        }
        (outcome, news)
    }
}
