//! The account of a thread's CPU time.

use erprof_format::Marker;

use super::{Sample, share, weight_of};

/// How many intervals' worth may wait for a later sample before it is given a named row.
const CARRIED_INTERVALS: u64 = 4;
/// How many times its own weight in cut samples a deep probe can replace.
const CUT_PER_PROBE: u64 = 2;

/// What a sample can stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The engine's ordinary sample.
    Regular,
    /// One whose stack ran past the kernel's copy.
    Cut,
    /// A probe that found the thread that deep. It stands in for cut samples.
    DeepProbe,
    /// A probe that found the thread in the kernel, where the engine is blind.
    KernelProbe,
}

/// The circumstances of a settlement.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    /// The time and processor to give to named rows.
    pub now: Sample,
    /// Whether regular samples are never taken in the kernel.
    pub blind_to_kernel: bool,
    /// Whether nothing may be carried: the thread or the recording has ended.
    pub closing: bool,
}

#[derive(Debug, Default)]
pub struct CpuAccount {
    /// The thread's CPU time, as the kernel counts it.
    pub used: u64,
    /// The longest sampling interval that it has run under.
    pub interval: u64,
    /// The interval at which it was last probed.
    pub probe_interval: u64,
    /// The CPU time that it has used since a probe asked it to stop, if it has not yet.
    pub awaited: u64,
    charged: u64,
    /// The kernel's last figure for its system time, and `used` at that moment.
    system_reading: Option<(u64, u64)>,
    system_charged: u64,
    /// `used` and the system time at the last [`mark`](Self::mark).
    marked: [u64; 2],
    regular: Vec<Sample>,
    /// The last regular sample that was settled.
    latest: Option<Sample>,
    cut: Vec<Sample>,
    probes: Vec<Sample>,
    deep_weight: u64,
}

impl CpuAccount {
    pub fn add(&mut self, sample: Sample, source: Source) {
        self.deep_weight += if source == Source::DeepProbe { sample.weight } else { 0 };
        match source {
            Source::Regular => self.regular.push(sample),
            Source::Cut => self.cut.push(sample),
            Source::DeepProbe | Source::KernelProbe => self.probes.push(sample),
        }
    }

    /// Takes the kernel's figure for system time, and tells how much that has grown.
    pub fn read_system_time(&mut self, system: u64) -> u64 {
        system.saturating_sub(
            self.system_reading.replace((system, self.used)).map_or(0, |(earlier, _)| earlier),
        )
    }

    /// The system time so far, if the thread has kept to the share that it had when last read.
    fn system_time(&self) -> Option<u64> {
        let (system, used) = self.system_reading?;
        Some((u128::from(system) * u128::from(self.used) / u128::from(used.max(system).max(1))) as u64)
    }

    fn owed(&self) -> u64 {
        self.used.saturating_sub(self.charged)
    }

    /// What is owed beyond the regular samples' nominal weights.
    pub fn unexplained(&self) -> u64 {
        self.owed().saturating_sub(weight_of(&self.regular) + weight_of(&self.cut))
    }

    /// Draws a line under the CPU time so far. What came since the last line is written off, unless
    /// it `was_recorded`.
    pub fn mark(&mut self, was_recorded: bool) {
        let now = [self.used, self.system_time().unwrap_or(0)];
        let [used, system] = std::mem::replace(&mut self.marked, now);
        if !was_recorded {
            self.charged = (self.charged + now[0]).saturating_sub(used);
            self.system_charged += now[1].saturating_sub(system);
        }
    }

    /// Drops the cut samples that deep probes can stand for, and tells their weight.
    fn replace_cut_samples(&mut self) -> u64 {
        let (replaceable, mut replaced) = (CUT_PER_PROBE * std::mem::take(&mut self.deep_weight), 0);
        while let Some(cut) = self.cut.pop_if(|cut| replaced + cut.weight <= replaceable) {
            replaced += cut.weight;
        }
        replaced
    }

    /// The system time that nothing has been charged for.
    fn system_owed(&self) -> u64 {
        match self.system_time() {
            Some(system) => system.saturating_sub(self.system_charged),
            // Too brief to have been read. Beyond the last, unfinished interval, the timer did fire.
            None => self.unexplained().saturating_sub(self.interval),
        }
    }

    /// Gives the samples their weights, and adds named rows for the rest.
    pub fn settle(&mut self, Terms { now, blind_to_kernel, closing }: Terms) -> Vec<Sample> {
        let replaced = self.replace_cut_samples();
        // What a probe that is still under way stands for is left for it.
        let owed = self.owed().saturating_sub(if closing { 0 } else { self.awaited });
        let unexplained = self.unexplained().saturating_sub(self.owed() - owed);
        let system = if blind_to_kernel { self.system_owed() } else { 0 };
        let (mut samples, mut probes) = (std::mem::take(&mut self.regular), std::mem::take(&mut self.probes));
        let latest = samples.last().copied().or(self.latest);
        samples.append(&mut self.cut);
        if closing && samples.is_empty() {
            // The last, unfinished interval goes with the sample before it, as it would have if no
            // settlement had come between them.
            samples.extend(latest.map(|sample| Sample { weight: sample.weight / 2, ..sample }));
        }
        self.latest = latest.filter(|_| !closing);

        let for_probes = unexplained.min(weight_of(&probes).max(system + replaced));
        let probed = share(&mut probes, for_probes);
        let probed_system = probed.saturating_sub(replaced);
        let unseen_system = system.saturating_sub(probed_system).min(unexplained - probed);

        let carry = |interval| if closing { 0 } else { CARRIED_INTERVALS * self.interval.max(interval) };
        // The kernel's figure for system time is coarse, so some of it may yet come to light.
        let doubtful = if blind_to_kernel { (unexplained - probed).min(carry(0) / 2) } else { 0 };
        let sampled = share(&mut samples, owed - probed - unseen_system.max(doubtful));
        let named_system = unseen_system.saturating_sub(carry(self.probe_interval));
        let unsampled = (owed - probed - sampled - unseen_system).saturating_sub(carry(0));

        self.charged += probed + sampled + named_system + unsampled;
        self.system_charged += probed_system + named_system;
        samples.append(&mut probes);
        samples.push(now.named(Marker::SystemTime, named_system));
        samples.push(now.named(Marker::Unsampled, unsampled));
        samples.retain(|sample| sample.weight > 0);
        samples
    }
}

#[cfg(test)]
mod tests {
    use erprof_format::StackId;

    use super::super::Place;
    use super::*;

    const UNSAMPLED: Place = Place::Row(Marker::Unsampled);
    const SYSTEM: Place = Place::Row(Marker::SystemTime);

    fn on(stack: u32) -> Place {
        Place::Stack(StackId(stack))
    }

    /// Closes an account with samples of nominal weight 10, the Nth on stack N.
    fn close(used: u64, system: Option<u64>, sources: &[Source]) -> Vec<(Place, u64)> {
        let now = Sample { time: 0, cpu: 0, place: on(0), weight: 10 };
        let mut account = CpuAccount { used, interval: 10, ..CpuAccount::default() };
        if let Some(system) = system {
            account.read_system_time(system);
        }
        (0..)
            .zip(sources)
            .for_each(|(stack, &source)| account.add(Sample { place: on(stack), ..now }, source));
        let samples = account.settle(Terms { now, blind_to_kernel: system.is_some(), closing: true });
        assert_eq!(weight_of(&samples), used);
        samples.iter().map(|sample| (sample.place, sample.weight)).collect()
    }

    #[test]
    fn samples_shrink_or_stretch_to_the_kernels_count_but_only_so_far() {
        assert_eq!(close(18, None, &[Source::Regular; 2]), [(on(0), 9), (on(1), 9)]);
        assert_eq!(close(25, None, &[Source::Regular; 2]), [(on(0), 12), (on(1), 13)]);
        assert_eq!(close(100, None, &[Source::Regular]), [(on(0), 30), (UNSAMPLED, 70)]);
    }

    #[test]
    fn system_time_goes_to_probes_or_its_own_row_and_never_to_user_code() {
        assert_eq!(close(35, Some(25), &[Source::Regular, Source::KernelProbe]), [(on(0), 10), (on(1), 25)]);
        assert_eq!(close(35, Some(25), &[Source::Regular]), [(on(0), 10), (SYSTEM, 25)]);
    }

    #[test]
    fn deep_probes_replace_as_many_cut_samples_as_they_can_stand_for() {
        let sources = [Source::Cut, Source::Cut, Source::Cut, Source::DeepProbe];
        assert_eq!(close(30, None, &sources), [(on(0), 10), (on(3), 20)]);
    }
}
