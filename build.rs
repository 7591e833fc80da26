//! Names the back ends that this target can compile, so that each condition stands once.

fn main() {
    let target = |key: &str| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    let has = |feature: &str| target("FEATURE").split(',').any(|name| name == feature);
    let little_endian = target("ENDIAN") == "little";
    let x86 = target("ARCH") == "x86_64" && has("sse2");
    let neon = target("ARCH") == "aarch64" && has("neon") && little_endian;
    let wide = neon || has("sse2") || has("simd128");

    for (flag, enabled) in [("backend_x86", x86), ("backend_neon", neon), ("backend_wide", wide)] {
        println!("cargo::rustc-check-cfg=cfg({flag})");
        if enabled {
            println!("cargo::rustc-cfg={flag}");
        }
    }
    // `.ci/targets` sets this for tests that run in an emulator.
    println!("cargo::rustc-check-cfg=cfg(emulated)");
    println!("cargo::rerun-if-changed=build.rs");
}
