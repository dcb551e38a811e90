//! The list as an ELF link section, so that a process knows the types that only its driver has packed.

use super::entry::{Entry, Packable};
use std::collections::HashMap;
use std::sync::LazyLock;

type Describe = fn() -> Entry;

/// Rust has no generic statics, so each instance of this function adds its pointer to the section by assembly.
#[inline(never)]
pub(super) fn enlist<I: ?Sized + 'static, P: Packable<I>>() -> u64 {
    // SAFETY: the directives emit one pointer of data into another section, and no instruction.
    unsafe {
        std::arch::asm!(
            ".pushsection howdah_types,\"awR\",%progbits",
            ".balign 8",
            ".8byte {describe}",
            ".popsection",
            describe = sym Entry::of::<I, P>,
            options(nomem, nostack, preserves_flags),
        );
    }
    Entry::of::<I, P>().key()
}

pub(super) fn find(key: u64) -> Option<Entry> {
    ENTRIES.get(&key).copied()
}

/// Gives the linker a section to name even in a program that packs nothing.
#[used]
#[unsafe(link_section = "howdah_types")]
static mut PLACEHOLDER: Option<Describe> = None;

static ENTRIES: LazyLock<HashMap<u64, Entry>> = LazyLock::new(|| {
    unsafe extern "C" {
        static __start_howdah_types: [usize; 0];
        static __stop_howdah_types: [usize; 0];
    }
    let start = (&raw const __start_howdah_types).addr();
    let count = ((&raw const __stop_howdah_types).expose_provenance() - start) / size_of::<Describe>();
    // SAFETY: the linker puts the two symbols around the section, which holds only pointers from `enlist` and
    // the placeholder, and which nothing writes once the program is loaded.
    let listed =
        unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance::<Option<Describe>>(start), count) };
    let mut entries = HashMap::new();
    listed.iter().flatten().for_each(|describe| describe().add_to(&mut entries));
    entries
});
