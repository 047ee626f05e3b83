//! A progress bar for work that turns out to be slow.

use std::io::{IsTerminal, stderr};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const PATIENCE: Duration = Duration::from_secs(1);
const REDRAW: Duration = Duration::from_millis(100);

/// Does `work`, which counts its `steps` on the bar. On a terminal the bar appears after a second.
pub fn track<T>(label: &'static str, steps: usize, work: impl FnOnce(&ProgressBar) -> T) -> T {
    let bar = &ProgressBar::with_draw_target(Some(steps as u64), ProgressDrawTarget::hidden());
    if !stderr().is_terminal() {
        return work(bar);
    }
    let (working, done) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let still_working = |wait| done.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
            if still_working(PATIENCE) {
                let style = ProgressStyle::with_template("{msg} {bar:30} {percent}% {elapsed}");
                bar.set_style(style.expect("the template is valid"));
                bar.set_draw_target(ProgressDrawTarget::stderr());
                bar.set_message(label);
                while still_working(REDRAW) {
                    bar.tick();
                }
                bar.finish_and_clear();
            }
        });
        let _working = working;
        work(bar)
    })
}
