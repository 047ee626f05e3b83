//! Writes logs in Mono's format.

/// The vtable of each class is its position here, plus one.
pub const CLASSES: [&str; 2] = ["Apple", "Pear"];
pub const APPLE: i64 = 1;
pub const PEAR: i64 = 2;
/// So is the pointer of each method.
pub const METHODS: [&str; 3] = ["Main ()", "Grow ()", "(wrapper alloc) object:Alloc ()"];

/// An object: its address in words, its vtable, its size and its references.
pub type Object<'a> = (i64, i64, i64, &'a [i64]);

/// One thread's events. All its bases are 0.
#[derive(Default)]
pub struct Buffer {
    thread: u64,
    bytes: Vec<u8>,
    time: i64,
    method: i64,
}

impl Buffer {
    pub fn of(thread: u64) -> Self {
        Self { thread, ..Self::default() }
    }

    /// Signed LEB128, which for a number that is not negative is also a valid unsigned one.
    fn number(&mut self, mut value: i64) {
        while !(-64..64).contains(&value) {
            self.bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.bytes.push(value as u8 & 0x7f);
    }

    pub fn event(mut self, time: i64, tag: u8, fields: &[i64]) -> Self {
        self.bytes.push(tag);
        self.number(time - self.time);
        self.time = time;
        fields.iter().for_each(|&field| self.number(field));
        self
    }

    fn text(mut self, text: &str) -> Self {
        self.bytes.extend(text.bytes().chain([0]));
        self
    }

    fn step_to(&mut self, method: i64) -> i64 {
        method - std::mem::replace(&mut self.method, method)
    }

    pub fn class(self, time: i64, vtable: i64, name: &str) -> Self {
        self.event(time, 0x22, &[1, 100 + vtable, 0]).text(name).event(
            time,
            0x22,
            &[7, vtable, 0, 100 + vtable],
        )
    }

    pub fn names(mut self) -> Self {
        for (method, name) in (1..).zip(METHODS) {
            let step = self.step_to(method);
            self = self.event(0, 0x43, &[step, 0, 0]).text(name);
        }
        (1..).zip(CLASSES).fold(self, |buffer, (vtable, name)| buffer.class(0, vtable, name))
    }

    pub fn allocate(mut self, time: i64, address: i64, methods: &[i64]) -> Self {
        let mut fields = vec![APPLE, address, 16, methods.len() as i64];
        fields.extend(methods.iter().map(|&method| self.step_to(method)));
        self.event(time, 0x10, &fields)
    }

    pub fn collect(self, time: i64, moves: &[[i64; 2]]) -> Self {
        let fields = [&[2 * moves.len() as i64][..], moves.as_flattened()].concat();
        self.event(time, 0x11, &[0, 1]).event(time, 0x31, &fields)
    }

    pub fn static_root(self, time: i64, vtable: i64, target: i64) -> Self {
        self.event(time, 0x46, &[800, 16, 3, vtable]).text("statics").event(time, 0x36, &[1, 808, target])
    }

    pub fn objects(self, time: i64, objects: &[Object]) -> Self {
        objects.iter().fold(self, |buffer, &(address, vtable, size, targets)| {
            let mut fields = vec![address, vtable, size, 1, targets.len() as i64];
            fields.extend(targets.iter().flat_map(|&target| [8, target]));
            buffer.event(time, 0x26, &fields)
        })
    }

    pub fn start(self, time: i64) -> Self {
        self.event(time, 0x06, &[])
    }

    pub fn end(self, time: i64) -> Self {
        self.event(time, 0x16, &[])
    }

    pub fn snapshot(self, time: i64, moves: &[[i64; 2]], objects: &[Object]) -> Self {
        self.start(time).collect(time, moves).objects(time + 1, objects).end(time + 2)
    }
}

pub fn log(buffers: impl IntoIterator<Item = Buffer>) -> Vec<u8> {
    let mut log = vec![0x01, 0x5a, 0x50, 0x4d, 3, 0, 17, 8];
    log.resize(38, 0);
    log.extend([1, 0, 0, 0, 0].repeat(3));
    for buffer in buffers {
        log.extend([0x4d50_4c01, buffer.bytes.len() as u32].map(u32::to_le_bytes).concat());
        log.extend([0, 0, 0, buffer.thread, 0].map(u64::to_le_bytes).concat());
        log.extend(buffer.bytes);
    }
    log
}
