//! `--snapshot`

use std::str::FromStr;

use crate::clock::SECOND;
use crate::options::values::{control_signal, sample_period, signal_name};

/// An occasion for a snapshot.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum When {
    Exit,
    Signal(i32),
    Every(u64),
    /// The program calls `collector_snapshot`.
    Asked,
}

impl FromStr for When {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORMS: &str =
            "use exit, api, a signal's name such as USR1, or a period in seconds from 0.01 up";
        match text.trim().to_lowercase().as_str() {
            "exit" => Ok(Self::Exit),
            "api" => Ok(Self::Asked),
            // A number is never a signal's.
            period if !period.starts_with(char::is_alphabetic) => {
                sample_period(period).ok().and_then(|period| period.0).map(Self::Every).ok_or(FORMS)
            }
            name => control_signal(name)
                .map(Self::Signal)
                .map_err(|cause| if cause.starts_with("use") { FORMS } else { cause }),
        }
    }
}

impl When {
    pub fn signal(&self) -> Option<i32> {
        if let Self::Signal(signal) = *self { Some(signal) } else { None }
    }

    pub fn period(&self) -> Option<u64> {
        if let Self::Every(period) = *self { Some(period) } else { None }
    }

    pub fn describe(&self) -> String {
        match *self {
            Self::Exit => "at exit".to_owned(),
            Self::Signal(signal) => format!("on {}", signal_name(signal)),
            Self::Every(period) => format!("every {} s", period as f64 / SECOND as f64),
            Self::Asked => "when the program asks".to_owned(),
        }
    }
}
