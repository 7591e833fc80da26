//! The instruction sets of this target: how each is detected, and which kernels it runs.

use std::hash::{Hash, Hasher};

use super::*;

/// One back end. Its kernels may use only the instructions that `detected` asks for.
pub struct Isa {
    pub name: &'static str,
    pub detected: fn() -> bool,
    /// The CPU features that it uses.
    pub features: &'static [&'static str],
    pub elements: ElementKernels,
    pub floats: &'static FloatKernels,
    pub bits: &'static BitKernels,
    pub i16: Option<&'static I16Kernels>,
    pub screening: Option<&'static ScreenKernels>,
}

/// No CPU has two back ends of one name.
impl PartialEq for Isa {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Isa {}

impl Hash for Isa {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// The kernels for each element type.
pub struct ElementKernels {
    pub(crate) f32: Kernels<f32>,
    pub(crate) i8: Kernels<i8>,
    pub(crate) u8: Kernels<u8>,
    #[cfg(feature = "half")]
    pub(crate) f16: Kernels<half::f16>,
    #[cfg(feature = "half")]
    pub(crate) bf16: Kernels<half::bf16>,
}

/// [`ElementKernels`], from the modules that compile them.
macro_rules! elements {
    (floats: $($floats:ident)::+, bytes: $($bytes:ident)::+) => {
        ElementKernels {
            f32: $($floats)::+::kernels(),
            i8: $($bytes)::+::kernels(),
            u8: $($bytes)::+::kernels(),
            #[cfg(feature = "half")]
            f16: $($floats)::+::kernels(),
            #[cfg(feature = "half")]
            bf16: $($floats)::+::kernels(),
        }
    };
}

#[cfg(backend_x86)]
macro_rules! has {
    ($($feature:tt),*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
}

/// Narrowest first.
pub static ISAS: &[Isa] = &[
    Isa {
        name: "scalar",
        detected: || true,
        features: &[],
        elements: elements!(floats: scalar, bytes: scalar),
        floats: &scalar::FLOAT_KERNELS,
        bits: &bits::portable::KERNELS,
        i16: None,
        screening: None,
    },
    #[cfg(backend_wide)]
    Isa {
        name: "wide",
        detected: || true,
        features: match () {
            _ if cfg!(backend_neon) => &["neon"],
            _ if cfg!(target_family = "wasm") => &["simd128"],
            _ => &["sse2"],
        },
        elements: elements!(floats: portable, bytes: portable),
        floats: &portable::FLOAT_KERNELS,
        bits: &bits::portable::KERNELS,
        i16: None,
        screening: None,
    },
    #[cfg(backend_neon)]
    Isa {
        name: "neon",
        detected: || std::arch::is_aarch64_feature_detected!("dotprod"),
        features: &["neon", "dotprod"],
        elements: elements!(floats: portable, bytes: portable),
        floats: &portable::FLOAT_KERNELS,
        bits: &bits::portable::KERNELS,
        i16: None,
        screening: Some(&screening::neon::SCREEN_KERNELS),
    },
    #[cfg(backend_x86)]
    Isa {
        name: "avx2",
        detected: || has!("avx2", "fma", "f16c", "popcnt"),
        features: &["sse2", "avx", "avx2", "fma", "f16c"],
        elements: elements!(floats: avx2, bytes: avx2),
        floats: &avx2::FLOAT_KERNELS,
        bits: &bits::avx2::KERNELS,
        i16: Some(&avx2::I16_KERNELS),
        screening: Some(&screening::avx2::SCREEN_KERNELS),
    },
    #[cfg(backend_x86)]
    Isa {
        name: "avx512",
        detected: || has_avx512() && !has!("avx512vnni"),
        features: AVX512_FEATURES.split_at(AVX512_FEATURES.len() - 3).0,
        // Without VNNI, bytes gain too little from wider lanes to be worth compiling again.
        elements: elements!(floats: avx512, bytes: avx2),
        floats: &avx512::FLOAT_KERNELS,
        bits: &bits::avx2::KERNELS,
        i16: None,
        screening: Some(&screening::avx2::SCREEN_KERNELS),
    },
    #[cfg(backend_x86)]
    AVX512_VNNI,
    #[cfg(backend_x86)]
    Isa {
        detected: || has_avx512() && has!("avx512vnni", "avx512vpopcntdq", "bmi2"),
        features: AVX512_FEATURES,
        bits: &bits::avx512::KERNELS,
        ..AVX512_VNNI
    },
];

#[cfg(backend_x86)]
const AVX512_VNNI: Isa = Isa {
    name: "avx512",
    detected: || has_avx512() && has!("avx512vnni") && !has!("avx512vpopcntdq", "bmi2"),
    features: AVX512_FEATURES.split_at(AVX512_FEATURES.len() - 2).0,
    elements: elements!(floats: avx512, bytes: avx512::vnni),
    floats: &avx512::FLOAT_KERNELS,
    bits: &bits::avx2::KERNELS,
    i16: Some(&avx512::vnni::I16_KERNELS),
    screening: Some(&screening::vnni::SCREEN_KERNELS),
};

/// The last three are optional.
#[cfg(backend_x86)]
const AVX512_FEATURES: &[&str] = &[
    "sse2",
    "avx",
    "avx2",
    "fma",
    "f16c",
    "avx512f",
    "avx512bw",
    "avx512vl",
    "avx512vnni",
    "avx512vpopcntdq",
    "bmi2",
];

#[cfg(backend_x86)]
fn has_avx512() -> bool {
    has!("avx2", "fma", "f16c", "popcnt", "avx512f", "avx512bw", "avx512vl")
}
