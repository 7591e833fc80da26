//! The system's allocator, except that a failure ends the process with a message and not an abort.
//! This covers every allocation, those in the parsers of other crates too.

use std::alloc::{GlobalAlloc, Layout, System};

use crate::process;

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: each method passes its arguments to `System`, and returns its result or does not return.
// Nothing on the way to the exit unwinds.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        finish(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if layout.align() <= 16 {
            // SAFETY: as above.
            return finish(unsafe { System.alloc_zeroed(layout) }, layout.size());
        }
        // `System` would write the zeros itself, as for Arrow's buffers, before it has the advice.
        // SAFETY: as above, and `alloc` returns only with `layout.size()` bytes that can be written.
        unsafe {
            let memory = self.alloc(layout);
            memory.write_bytes(0, layout.size());
            memory
        }
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        finish(unsafe { System.realloc(memory, layout, size) }, size)
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(memory, layout) }
    }
}

/// glibc returns freed memory to the system so eagerly that a loop over batches can spend a third of
/// its time getting it back.
pub fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: these calls only set two of the allocator's limits, and no other thread runs yet.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 8 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 32 << 20);
    }
}

#[inline]
fn finish(memory: *mut u8, bytes: usize) -> *mut u8 {
    if memory.is_null() {
        process::exit_for_memory(bytes);
    }
    #[cfg(target_os = "linux")]
    prefer_huge_pages(memory, bytes);
    memory
}

/// With small pages, first touching the memory takes longer than reading a binary file into it.
#[cfg(target_os = "linux")]
#[inline]
fn prefer_huge_pages(memory: *mut u8, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    if bytes >= 2 * HUGE_PAGE {
        // SAFETY: both calls only pass numbers, and this advice changes neither the contents of
        // memory nor who may use it. It covers the allocation's pages in full, because the system
        // can then still grow it without a copy.
        unsafe {
            let before = memory.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            libc::madvise(memory.wrapping_sub(before).cast(), before + bytes, libc::MADV_HUGEPAGE);
        }
    }
}
