//! Walks over hand-made stacks. Real programs are walked in the end-to-end tests.

use erprof_unwind::*;

const STACK: u64 = 0x7000;

struct Words<'a>(&'a [u64]);

impl Memory for Words<'_> {
    fn read(&mut self, address: u64) -> Option<u64> {
        self.0.get(address.checked_sub(STACK)? as usize / 8).copied()
    }
}

/// Address 0xN00 lies in function N, which has the Nth rule. A low byte of 0xBD follows no call.
struct Rules<'a>(&'a [Rule]);

impl Code for Rules<'_> {
    type Frame = Pc;

    fn site(&mut self, pc: Pc) -> Option<(Pc, Site)> {
        let rule = *self.0.get((pc.value() as usize >> 8).checked_sub(1)?)?;
        Some((pc, Site { address: pc.within(), rule, credible: pc.value() & 0xff != 0xbd }))
    }

    fn module(&mut self, _: u64) -> Option<(Module<'_>, u64, &mut Scratch)> {
        None
    }
}

fn walk_from(frame_pointer: Option<u64>, rules: &[Rule], stack: &[u64]) -> (Vec<Pc>, Stop) {
    let mut registers = Registers::at(0x100, STACK);
    registers.set(FP, frame_pointer);
    let mut frames = Vec::new();
    let stop = walk(registers, &mut Rules(rules), &mut Words(stack), |pc| {
        frames.push(pc);
        frames.len() < 10
    });
    (frames, stop)
}

const fn saving_fp(bytes: i32) -> Step {
    Step { saved: [-16, 0, 0, 0, 0, 0], ..Step::plain(bytes) }
}

const ON_FP: Rule = Rule::Step(Step { base: FP, ..saving_fp(16) });
const THREE_FRAMES: [Pc; 3] = [Pc::Interrupted(0x100), Pc::Return(0x210), Pc::Return(0x310)];

#[test]
fn a_saved_frame_pointer_serves_the_caller() {
    let rules = [Rule::Step(saving_fp(24)), ON_FP, Rule::Outermost];
    let stack = [7, STACK + 32, 0x210, 7, 0, 0x310];
    assert_eq!(walk_from(None, &rules, &stack), (THREE_FRAMES.into(), Stop::Complete));
    assert_eq!(walk_from(None, &rules, &stack[..5]), (THREE_FRAMES[..2].into(), Stop::Unreadable));
}

#[test]
fn a_register_popped_in_an_epilogue_keeps_its_value() {
    let rules = [Rule::Step(saving_fp(8)), ON_FP, Rule::Outermost];
    let stack = [0x210, 0, 0x310];
    assert_eq!(walk_from(Some(STACK + 8), &rules, &stack), (THREE_FRAMES.into(), Stop::Complete));
    assert_eq!(walk_from(None, &rules, &stack).1, Stop::UnknownRegister);
}

#[test]
fn a_frame_pointer_is_believed_only_if_it_leads_to_a_call() {
    let rules = [Rule::FramePointer, Rule::Outermost];
    assert_eq!(walk_from(Some(STACK), &rules, &[0, 0x210]), (THREE_FRAMES[..2].into(), Stop::Complete));
    for (garbage, stop) in [(0x2bd, Stop::Lost), (0x900, Stop::NotCode), (0, Stop::NotCode)] {
        assert_eq!(walk_from(Some(STACK), &rules, &[0, garbage]), (THREE_FRAMES[..1].into(), stop));
    }
}

#[test]
fn a_signal_frame_resumes_at_the_interrupted_instruction() {
    let rules = [Rule::Step(Step::plain(8)), Rule::Signal, Rule::Outermost];
    let mut stack = [0; 23];
    (stack[0], stack[22]) = (0x210, 0x300);
    let (frames, stop) = walk_from(None, &rules, &stack);
    assert_eq!((frames[2], stop), (Pc::Interrupted(0x300), Stop::Complete));
}

#[test]
fn endless_recursion_stops_where_the_visitor_says() {
    let (frames, stop) = walk_from(None, &[Rule::Step(Step::plain(8))], &[0x110; 50]);
    assert_eq!((frames.len(), stop), (10, Stop::TooDeep));
}
