//! Where objects were allocated.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

/// A stack, named by its innermost frame.
pub type StackId = u32;

/// Whose code a frame is. A stack's *site* is its innermost frame of the last kind that it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Owner {
    /// `malloc` and its kind.
    Allocator,
    /// A standard library, which mostly allocates for its caller.
    Library,
    /// The program itself.
    Program,
}

/// One level of a stack.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// The function's name.
    pub function: Arc<str>,
    /// The same, with its file and line if they are known.
    pub place: Arc<str>,
    /// Whose code it is.
    pub owner: Owner,
}

/// Stacks that share their outer frames. Equal stacks have one id, larger than their caller's.
#[derive(Debug)]
pub struct Stacks {
    frames: IndexSet<Frame, FxBuildHasher>,
    /// The caller and the frame of each stack.
    nodes: IndexSet<(StackId, u32), FxBuildHasher>,
    /// Each stack, up to its site.
    sites: Vec<StackId>,
}

impl Default for Stacks {
    fn default() -> Self {
        let name: Arc<str> = "<Unknown>".into();
        let unknown = Frame { function: name.clone(), place: name, owner: Owner::Allocator };
        let nodes = IndexSet::from_iter([(StackId::MAX, 0)]);
        Self { frames: IndexSet::from_iter([unknown]), nodes, sites: vec![0] }
    }
}

impl Stacks {
    /// The stack without frames, which objects of unknown origin have.
    pub const EMPTY: StackId = 0;

    /// The number by which [`call`](Self::call) knows a frame.
    pub fn frame(&mut self, frame: Frame) -> u32 {
        self.frames.insert_full(frame).0 as u32
    }

    /// The stack in which `caller` calls `frame`.
    pub fn call(&mut self, caller: StackId, frame: u32) -> StackId {
        let (stack, is_new) = self.nodes.insert_full((caller, frame));
        if is_new {
            let is_proxy = self.frames[frame as usize].owner < self.site(caller).owner;
            self.sites.push(if is_proxy { self.sites[caller as usize] } else { stack as StackId });
        }
        stack as StackId
    }

    /// How many stacks there are.
    pub fn count(&self) -> usize {
        self.nodes.len()
    }

    /// The frame of a stack that asked for the memory.
    pub fn site(&self, stack: StackId) -> &Frame {
        &self.frames[self.site_frame(stack)]
    }

    fn site_frame(&self, stack: StackId) -> usize {
        self.nodes[self.up_to_site(stack) as usize].1 as usize
    }

    pub(crate) fn up_to_site(&self, stack: StackId) -> StackId {
        self.sites[stack as usize]
    }

    /// The frames of a stack, innermost first.
    pub fn frames_of(&self, stack: StackId) -> impl Iterator<Item = &Frame> {
        let caller =
            |&(caller, _): &(StackId, u32)| self.nodes.get_index(caller as usize).filter(|_| caller != 0);
        let nodes = std::iter::successors(self.nodes.get_index(stack as usize), move |node| caller(node));
        nodes.map(|&(_, frame)| &self.frames[frame as usize])
    }

    /// Every frame.
    pub fn frames(&self) -> impl Iterator<Item = &Frame> {
        self.frames.iter()
    }

    /// For each stack, whether this function is its site.
    pub(crate) fn ending_in(&self, function: &str) -> Vec<bool> {
        let is_wanted = self.frames_in(function);
        (0..self.count() as StackId).map(|stack| is_wanted[self.site_frame(stack)]).collect()
    }

    /// For each stack, whether this function is anywhere on it.
    pub(crate) fn passing_through(&self, function: &str) -> Vec<bool> {
        let is_wanted = self.frames_in(function);
        let mut passes = vec![is_wanted[0]];
        for &(caller, frame) in self.nodes.iter().skip(1) {
            passes.push(is_wanted[frame as usize] || (caller != Self::EMPTY && passes[caller as usize]));
        }
        passes
    }

    fn frames_in(&self, function: &str) -> Vec<bool> {
        self.frames().map(|frame| *frame.function == *function).collect()
    }
}

/// The stacks that allocated the objects of a snapshot.
#[derive(Debug)]
pub struct Allocations {
    /// These and perhaps others.
    pub stacks: Arc<Stacks>,
    /// Each object's.
    pub of_objects: Vec<StackId>,
}
