//! The frames that a CPU profiler's own signal leaves between a sample's leaf and its caller.

use rustc_hash::FxHashMap;

use super::Located;
use crate::Profile;

/// The handler and the kernel's trampoline.
const MAX_SIGNAL_FRAMES: usize = 2;
/// One stack in so many may lack the frame, and fewer stacks than that prove nothing.
const STACKS_PER_EXCEPTION: usize = 32;

/// Removes them. Where there is code to look at, a frame goes only if it is a signal's. Where there is
/// none, and no sign of the libprofiler that skips them itself, it goes if nearly every stack has it.
pub fn drop_signal_frames(profile: &mut Profile, located: &Located) {
    let has_libprofiler = profile.mappings.iter().any(|mapping| mapping.name().starts_with("libprofiler"));
    let exceptions = profile.samples.len() / STACKS_PER_EXCEPTION;
    for _ in 0..MAX_SIGNAL_FRAMES {
        let mut counts = FxHashMap::<u32, usize>::default();
        for &second in profile.samples.iter().filter_map(|sample| sample.stack.get(1)) {
            *counts.entry(second).or_default() += 1;
        }
        let common = counts.into_iter().find(|&(_, count)| count + exceptions >= profile.samples.len());
        let Some((second, _)) = common else { break };
        let place = &profile.places[second as usize];
        match located.codes[second as usize] {
            Some(code) if code.is_signal_frame => {}
            None if place.levels.is_empty() && !has_libprofiler && exceptions > 0 => profile.notices.push(format!(
                "{:#x} is the second frame of nearly every stack, and is left out as the profiler's signal handler",
                place.address
            )),
            _ => break,
        }
        for sample in profile.samples.iter_mut().filter(|sample| sample.stack.get(1) == Some(&second)) {
            sample.stack.remove(1);
        }
    }
    // The interrupted address may come both from the signal and from the walk.
    let address = |place: u32| profile.places[place as usize].address;
    for sample in &mut profile.samples {
        if matches!(sample.stack[..], [leaf, second, ..] if address(leaf).checked_sub(1) == Some(address(second)))
        {
            sample.stack.remove(1);
        }
    }
}
