//! Allocates through the standard library's traits, and through its own implementation of one.

struct Label(String);

impl Clone for Label {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

fn main() {
    let label = Label("owned".to_owned());
    let table = std::collections::HashMap::from([(1, Box::new(2))]);
    let kept = (label.clone(), label, format!("{}", table.len()), 12345.to_string(), vec![1_u8; 10], table);
    std::mem::forget(std::hint::black_box(kept));
}
