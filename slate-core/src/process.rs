//! Distinguishes a process from the children that it forks. A child has a copy of its parent's memory, but not its
//! threads, and must not use the parent's MPI, GPU or files.

/// The identity of the process that created a resource.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Process(u32);

impl Process {
    /// The calling process.
    pub fn current() -> Self {
        Self(std::process::id())
    }

    /// Whether the calling process is a forked descendant of this one, and so has only inherited its resources.
    pub fn is_ancestor(self) -> bool {
        self != Self::current()
    }
}
