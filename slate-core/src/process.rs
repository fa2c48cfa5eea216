//! Tells a process from the children that it forks. A child has a copy of its parent's memory, but not its threads, and must leave the
//! parent's MPI, GPU and files alone.

/// The process in which something was made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Process(u32);

impl Process {
    /// The calling process.
    pub fn current() -> Self {
        Self(std::process::id())
    }

    /// Whether the calling process was forked from this one, and so has only inherited what was made in it.
    pub fn is_ancestor(self) -> bool {
        self != Self::current()
    }
}
