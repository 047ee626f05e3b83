//! The prompt, and colour, on a terminal that tmux provides.

use std::time::{Duration, Instant};

use super::synthetic::pair;
use crate::support::{Scratch, installed, project};

struct Terminal(Scratch);

impl Terminal {
    fn open(command: &str) -> Self {
        let terminal = Self(pair());
        terminal.tmux(&format!("new-session -d -x 150 -y 200 '{command}; echo status $?; exec sleep 100'"));
        terminal
    }

    fn tmux(&self, arguments: &str) -> String {
        self.0.ok(&format!("env -u NO_COLOR SHELL=/bin/sh tmux -f /dev/null -S socket {arguments}")).stdout
    }

    /// Types keys, and waits until the screen holds `text` so many times. Returns it, with its colours.
    #[track_caller]
    fn types(&self, keys: &str, text: &str, times: usize) -> String {
        self.tmux(&format!("send-keys {keys}"));
        let deadline = Instant::now() + Duration::from_secs(30);
        loop {
            let screen = self.tmux("capture-pane -pe");
            if screen.matches(text).count() >= times {
                return screen;
            }
            assert!(Instant::now() < deadline, "no {text:?} on:\n{}", screen.trim_end());
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// Waits for the prompt to come up for the `nth` time, and types there.
    #[track_caller]
    fn at_prompt(&self, nth: usize, keys: &str, text: &str) -> String {
        self.types("''", "(erprof)", nth);
        self.types(keys, text, 1)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.0.run("tmux -S socket kill-server");
    }
}

#[test]
fn the_prompt_completes_remembers_and_offers_a_menu() {
    if !installed(&["tmux"]) {
        return;
    }
    let terminal = Terminal::open("display text a.er; display text a.er");
    terminal.at_prompt(1, "csin Tab Space squ Tab Enter", "csingle square");
    terminal.at_prompt(2, "'fsingle ns::ov' Enter", "2) ns::ov(int)");
    terminal.types("2 Enter", "_ZN2ns2ovEi", 1);
    terminal.at_prompt(3, "'filters THRID ==' Enter", "invalid filter");
    let refused = terminal.at_prompt(4, "functions Enter", "the last filter or selection failed");
    assert!(!refused.contains("Functions sorted"));
    terminal.at_prompt(5, "'filters 1' Enter", "current filter");
    terminal.at_prompt(6, "C-d", "");
    let recalled = terminal.at_prompt(7, "Up Up Enter", "Functions sorted");
    assert!(recalled.contains("\x1b[1m"), "{recalled}");
    terminal.at_prompt(8, "quit Enter", "status 0");
}

#[test]
fn no_color_is_honoured() {
    if installed(&["tmux"]) {
        let screen = Terminal::open("NO_COLOR=1 display text -functions a.er").types("''", "status 0", 1);
        assert!(screen.contains("<Total>") && !screen.contains('\x1b'), "{screen}");
    }
}

#[test]
fn default_columns_fit_the_terminal_and_chosen_ones_are_all_shown() {
    if !installed(&["tmux"]) {
        return;
    }
    let terminal = Terminal::open("stty cols 80; NO_COLOR=1 display text a.er");
    let mut copy = std::process::Command::new("cp");
    assert!(
        copy.arg("-r")
            .arg(project("tests/fixtures/version-1.er"))
            .arg(terminal.0.path("all.er"))
            .status()
            .unwrap()
            .success()
    );
    let commands = ["open_exp all.er", "limit 1", "functions", "metrics i.any", "functions"];
    (1..)
        .zip(commands)
        .for_each(|(nth, command)| _ = terminal.at_prompt(nth, &format!("'{command}' Enter"), ""));
    let screen = terminal.at_prompt(6, "''", "Peak");
    let total = screen.lines().find(|line| line.ends_with("<Total>")).unwrap();
    assert!(total.len() < 70 && screen.matches("No room for").count() == 1, "{screen}");
    assert!(screen.contains("ioreadtime, "), "{screen}");
    assert!(!terminal.0.ok("display text -functions all.er").stdout.contains("No room"));
}
