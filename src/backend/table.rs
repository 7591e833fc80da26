//! Tables of entry points: one kernel, compiled for each instruction set.
//!
//! A call is one load and one indirect jump. The tables are statics of this crate, so the kernels
//! are compiled here, once, and not in each crate that uses them. Each kernel has a table of its
//! own, so the linker drops those that a program never calls.

use super::isa::Isa;

/// An entry point for each [`Isa`], which uses no instructions beyond it.
pub type Table<Entry> = [Entry; Isa::ALL.len()];

/// Gives `entry` to `isa` and to all that include it.
pub const fn fill_from<Entry: Copy>(table: &mut Table<Entry>, isa: Isa, entry: Entry) {
    let mut index = isa as usize;
    while index < table.len() {
        table[index] = entry;
        index += 1;
    }
}

/// Compiles a kernel for the named lanes, and enters it in a table.
///
/// Each line has the targets that can compile the lanes, the narrowest [`Isa`] that can run them,
/// their token, and the CPU features that they use. Safety rests on that `Isa` detecting them all.
#[rustfmt::skip]
macro_rules! entry {
    (scalar $($rest:tt)*) => { entry!(@ all(), Scalar, scalar::Scalar; $($rest)*) };
    (wide $($rest:tt)*) => { entry!(@ backend_wide, Wide, portable::Wide(()); $($rest)*) };
    (neon $($rest:tt)*) => { entry!(@ backend_neon, Neon, portable::Wide(screening::neon::Sdot(())), "dotprod"; $($rest)*) };
    (avx2 $($rest:tt)*) => { entry!(@ backend_x86, Avx2, avx2::Avx2(()), "avx2,fma,f16c"; $($rest)*) };
    (avx512 $($rest:tt)*) => { entry!(@ backend_x86, Avx512, avx512::Avx512::<false>(()), "avx512f,avx512bw,avx512vl"; $($rest)*) };
    (vnni $($rest:tt)*) => { entry!(@ backend_x86, Avx512Vnni, avx512::Avx512::<true>(()), "avx512f,avx512bw,avx512vl,avx512vnni"; $($rest)*) };
    (portable_bits $($rest:tt)*) => { entry!(@ all(), Scalar, bits::portable::Portable; $($rest)*) };
    (avx2_bits $($rest:tt)*) => { entry!(@ backend_x86, Avx2, avx2::Avx2(()), "avx2,fma,f16c,popcnt"; $($rest)*) };
    (avx512_bits $($rest:tt)*) => { entry!(@ backend_x86, Avx512Popcount, bits::avx512::Popcount(()), "avx512f,avx512bw,avx512vl,bmi2,popcnt,avx512vpopcntdq"; $($rest)*) };

    (@ $target:meta, $isa:ident, $token:expr $(, $features:literal)?;
    $table:ident, $name:ident, [$kernel:path, ($($argument:ident: $type:ty),*) $(-> $output:ty)?]) => {{
        #[cfg($target)]
        {
            $(#[target_feature(enable = $features)])?
            fn $name($($argument: $type),*) $(-> $output)? {
                $kernel({ use crate::backend::*; $token }, $($argument),*)
            }
            crate::backend::table::fill_from(&mut $table, crate::backend::Isa::$isa, $name);
        }
    }};
}

/// A reference to the [`Table`] of a kernel, compiled for a list of lanes, narrowest first.
macro_rules! table {
    ($name:ident, $list:tt, $kernel:path, ($($argument:ident: $type:ty),*) $(-> $output:ty)?) => {
        table!(@ $name, $list, unsafe fn($($type),*) $(-> $output)?, |$($argument),*| unreachable!("no lanes can run the kernel"),
            [$kernel, ($($argument: $type),*) $(-> $output)?])
    };
    (@ $name:ident, [$($lanes:ident),*], $Entry:ty, $missing:expr, $kernel:tt) => {{
        // With these names, a profile shows the kernel and its lanes.
        #[allow(unused, non_upper_case_globals)]
        static $name: crate::backend::table::Table<$Entry> = {
            let mut table: crate::backend::table::Table<$Entry> = [$missing; _];
            $(entry!($lanes table, $lanes, $kernel);)*
            table
        };
        &$name
    }};
}

/// Declares a family of kernels that are compiled for the same lanes: a type that stands for a
/// detected [`Isa`], with a safe method for each kernel.
macro_rules! kernels {
    ($(#[$doc:meta])* $Family:ident for $lanes:tt {
        $($(#[$attribute:meta])* fn $name:ident($($argument:ident: $type:ty),*) $(-> $output:ty)? = $kernel:path;)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $Family(pub(in crate::backend) crate::backend::Isa);

        impl $Family {
            $($(#[$attribute])*
            #[inline]
            pub(crate) fn $name(self, $($argument: $type),*) $(-> $output)? {
                let table = table!($name, $lanes, $kernel, ($($argument: $type),*) $(-> $output)?);
                // SAFETY: an entry asks only that the CPU have its `Isa`, which has been detected.
                unsafe { table[self.0 as usize]($($argument),*) }
            })*
        }
    };
}

/// [`kernels`] for a family that is generic over `T`. A static cannot be generic, so each element
/// type gets a module of tables, which it hands over as its [`Tables`](super::Tables).
macro_rules! element_kernels {
    ($(#[$doc:meta])* $Family:ident<T> $kernels:tt $($(#[$cfg:meta])? mod $module:ident: $type:ident for $lanes:tt;)*) => {
        element_kernels!(@family $(#[$doc])* $Family $kernels);
        $($(#[$cfg])?
        mod $module {
            use super::*;
            type T = $type;
            element_kernels!(@tables $lanes $kernels);
        })*
    };
    (@family $(#[$doc:meta])* $Family:ident {
        $($(#[$cfg:meta])? fn $name:ident($($argument:ident: $type:ty),*) $(-> $output:ty)? = $kernel:path;)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $Family<T>(pub(super) super::Isa, pub(super) std::marker::PhantomData<T>);

        /// The table of each kernel, for one element type.
        #[allow(clippy::type_complexity)]
        pub struct Tables<T: 'static> {
            $($(#[$cfg])? $name: &'static super::table::Table<unsafe fn($($type),*) $(-> $output)?>,)*
        }

        impl<T: Compiled> $Family<T> {
            $($(#[$cfg])?
            #[inline]
            pub(crate) fn $name(self, $($argument: $type),*) $(-> $output)? {
                // As a constant, this refers to no other kernel, even in a debug build.
                let table = const { T::KERNEL_TABLES.$name };
                // SAFETY: an entry asks only that the CPU have its `Isa`, which has been detected.
                unsafe { table[self.0 as usize]($($argument),*) }
            })*
        }
    };
    (@tables $lanes:tt {
        $($(#[$cfg:meta])? fn $name:ident($($argument:ident: $type:ty),*) $(-> $output:ty)? = $kernel:path;)*
    }) => {
        impl Compiled for T {
            const KERNEL_TABLES: Tables<T> = Tables {
                $($(#[$cfg])? $name: table!($name, $lanes, $kernel, ($($argument: $type),*) $(-> $output)?),)*
            };
        }
    };
}

/// Defines the function behind [`Lanes::outline`](crate::kernel::lanes::Lanes::outline).
#[cfg(backend_x86)]
macro_rules! outline {
    ($name:ident, $features:literal) => {
        #[target_feature(enable = $features)]
        #[inline(never)]
        fn $name<A, B, R>(a: A, b: B, work: impl FnOnce(A, B) -> R) -> R {
            work(a, b)
        }
    };
}

/// Calls intrinsics that work on registers alone, in a method of a token.
#[cfg(backend_x86)]
macro_rules! in_registers {
    ($call:expr) => {
        // SAFETY: `self` proves that the CPU has the instructions, and they touch no memory.
        unsafe { $call }
    };
}

/// Defines the methods of a token that are one such intrinsic each.
#[cfg(backend_x86)]
macro_rules! intrinsics {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $output:ty = $intrinsic:ident;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $type),*) -> $output {
            in_registers!($intrinsic($($argument),*))
        }
    )*};
}
