// build: rustc -g rust_lock.rs
use std::sync::Mutex;
use std::time::Duration;

static GATE: Mutex<()> = Mutex::new(());

fn main() {
    let held = GATE.lock();
    let waiter = std::thread::spawn(|| drop(GATE.lock()));
    std::thread::sleep(Duration::from_millis(200));
    drop(held);
    waiter.join().unwrap();
    println!("ok");
}
