use std::hint::black_box;

struct Counter<T>(T);

trait Step {
    fn step(&mut self);
}

impl<T: Copy + std::ops::AddAssign> Step for Counter<T> {
    #[inline(never)]
    fn step(&mut self) {
        self.0 += twice(self.0);
    }
}

#[inline(always)]
fn twice<T: Copy + std::ops::AddAssign>(mut value: T) -> T {
    value += black_box(value);
    black_box(value)
}

fn main() {
    black_box(Counter(1u64)).step();
}
