//! The values that options take. Each error gives the accepted forms.

use std::str::FromStr;

use nix::sys::signal::Signal;
use regex::Regex;

use crate::clock::{MICROSECOND, MILLISECOND, SECOND};

/// gprofng's intervals.
pub const HIGH_RATE: u64 = 997 * MICROSECOND;
pub const NORMAL_RATE: u64 = 10_007 * MICROSECOND;
const LOW_RATE: u64 = 100_003 * MICROSECOND;

/// A decimal number of `unit`s, in nanoseconds. Unlike `f64`'s parser, takes no `inf` or `-1`.
fn duration(number: &str, unit: u64) -> Option<u64> {
    let plain = number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    Some((number.parse::<f64>().ok().filter(|_| plain)? * unit as f64).round() as u64)
}

fn split_unit(text: &str) -> (&str, &str) {
    text.split_at(text.trim_end_matches(char::is_alphabetic).len())
}

/// An interval, unless switched off.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval(pub Option<u64>);

/// `-p`
pub fn clock_interval(text: &str) -> Result<Interval, &'static str> {
    let text = text.to_lowercase();
    let interval = match split_unit(&text) {
        ("", "off") => return Ok(Interval(None)),
        ("", "on") => Some(NORMAL_RATE),
        ("", "lo" | "low") => Some(LOW_RATE),
        ("", "hi" | "high") => Some(HIGH_RATE),
        (number, "" | "m" | "ms") => duration(number, MILLISECOND),
        (number, "u" | "us") => duration(number, MICROSECOND),
        _ => None,
    };
    let interval = interval.filter(|&interval| interval > 0);
    interval
        .map(Some)
        .map(Interval)
        .ok_or("use off, on, lo, hi, or an interval such as 5 (milliseconds) or 500u")
}

/// `-S`
pub fn sample_period(text: &str) -> Result<Interval, &'static str> {
    let text = text.to_lowercase();
    let period = match split_unit(&text) {
        ("", "off") => return Ok(Interval(None)),
        ("", "on") => Some(SECOND),
        (number, "" | "s") => duration(number, SECOND).filter(|&period| period >= 10 * MILLISECOND),
        _ => None,
    };
    period.map(Some).map(Interval).ok_or("use off, on, or a number of seconds from 0.01 up")
}

/// `-t`: when to record, counted from the start.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Window {
    pub start: u64,
    pub end: Option<u64>,
}

impl FromStr for Window {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let time = |text| match split_unit(text) {
            (number, "" | "s") => duration(number, SECOND),
            (number, "m") => duration(number, 60 * SECOND),
            _ => None,
        };
        let (start, end) = text.split_once('-').unwrap_or(("0", text));
        let (start, end) =
            time(start).zip(time(end)).ok_or("use END or START-END, in seconds (30, 30s) or minutes (2m)")?;
        if end != 0 && end <= start {
            return Err("the start must be earlier than the end; an end of 0 means the end of the run");
        }
        Ok(Self { start, end: (end != 0).then_some(end) })
    }
}

/// `-l`: a signal that the target can do without.
pub fn control_signal(text: &str) -> Result<i32, &'static str> {
    use Signal::*;
    const FORMS: &str = "use a signal's name or number, such as USR1, SIGUSR2, 10 or RTMIN+3";
    let upper = text.to_uppercase();
    let name = upper.strip_prefix("SIG").unwrap_or(&upper);
    let real_time = |prefix, base: i32| match name.strip_prefix(prefix)? {
        "" => Some(base),
        offset => base.checked_add(offset.parse().ok()?),
    };
    let number = (name.parse().ok())
        .or_else(|| format!("SIG{name}").parse::<Signal>().ok().map(|signal| signal as i32))
        .or_else(|| real_time("RTMIN", libc::SIGRTMIN()))
        .or_else(|| real_time("RTMAX", libc::SIGRTMAX()))
        .ok_or(FORMS)?;
    match Signal::try_from(number) {
        Ok(SIGKILL | SIGSTOP | SIGCONT | SIGTSTP | SIGTTIN | SIGTTOU | SIGCHLD)
        | Ok(SIGSEGV | SIGBUS | SIGILL | SIGFPE | SIGTRAP | SIGSYS | SIGABRT | SIGPIPE | SIGXFSZ) => {
            Err("that signal reports faults or controls jobs; use another, such as USR1, USR2 or PROF")
        }
        Err(_) if !(libc::SIGRTMIN()..=libc::SIGRTMAX()).contains(&number) => Err(FORMS),
        _ => Ok(number),
    }
}

pub fn signal_name(number: i32) -> String {
    Signal::try_from(number).map_or_else(|_| format!("signal {number}"), |signal| signal.to_string())
}

/// `-y`: a signal that pauses and resumes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Toggle {
    pub signal: i32,
    pub starts_recording: bool,
}

impl FromStr for Toggle {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (signal, starts_recording) = match text.split_once(',') {
            None => (text, false),
            Some((signal, "r")) => (signal, true),
            Some(_) => return Err("use SIGNAL to start paused, or SIGNAL,r to start recording"),
        };
        Ok(Self { signal: control_signal(signal)?, starts_recording })
    }
}

/// `-F`: which descendants to record.
#[derive(Clone, Debug)]
pub enum Follow {
    None,
    All,
    Matching(Regex),
}

impl Follow {
    pub fn includes(&self, program: &str) -> bool {
        match self {
            Self::None => false,
            Self::All => true,
            Self::Matching(pattern) => pattern.is_match(program),
        }
    }
}

impl FromStr for Follow {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text.to_lowercase().as_str(), text.strip_prefix('=')) {
            ("off", _) => Ok(Self::None),
            ("on" | "all", _) => Ok(Self::All),
            (_, Some(pattern)) => Regex::new(pattern).map(Self::Matching).map_err(|error| {
                // The cause is on the last line, under a picture of the pattern.
                let error = error.to_string();
                let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                format!("bad regular expression ({cause}); use off, on or =REGEX")
            }),
            _ => Err("use off, on or =REGEX".to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_take_units_and_fractions() {
        for (text, microseconds) in [("hi", 997), ("ON", 10_007), ("2.5", 2500), ("3m", 3000), ("700u", 700)]
        {
            assert_eq!(clock_interval(text), Ok(Interval(Some(microseconds * 1000))), "{text}");
        }
        for text in ["0", "-1", "", "inf", "1e3", "5x", "1.2.3", "é"] {
            assert!(clock_interval(text).is_err(), "{text}");
        }
    }

    #[test]
    fn each_end_of_a_window_has_its_own_unit() {
        assert_eq!("30-2m".parse(), Ok(Window { start: 30 * SECOND, end: Some(120 * SECOND) }));
        assert_eq!("5-0".parse(), Ok(Window { start: 5 * SECOND, end: None }));
        assert!(["5-5", "5-", "-5", "1-2-3", "5h"].iter().all(|text| text.parse::<Window>().is_err()));
    }

    #[test]
    fn signals_go_by_name_or_number() {
        for text in ["USR1", "sigusr1", "SIGUSR1", "10"] {
            assert_eq!(control_signal(text), Ok(libc::SIGUSR1));
        }
        assert_eq!(control_signal("RTMIN+2"), Ok(libc::SIGRTMIN() + 2));
        assert!(
            ["KILL", "FOO", "0", "32", "65", "SEGV", "RTMAX+1"]
                .iter()
                .all(|text| control_signal(text).is_err())
        );
    }
}
