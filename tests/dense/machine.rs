//! Which back ends the tests run on, and how large they are.

use cosimd::Backend;

/// `full`, or `small` on an emulated CPU, which is up to a thousand times slower.
pub fn size<T>(full: T, small: T) -> T {
    if cfg!(emulated) { small } else { full }
}

/// All that the CPU has, or in an emulator the widest alone.
pub fn backends() -> Vec<Backend> {
    let mut all = Vec::from_iter(Backend::available());
    all.split_off(size(0, all.len() - 1))
}

/// The two widest, for large tests of what only the back ends that screen do.
pub fn widest_backends() -> impl Iterator<Item = Backend> + Clone {
    backends().into_iter().rev().take(2)
}

/// `.ci/targets` fails unless this line names the back end that it meant to run.
#[test]
fn names_the_backends_exercised() {
    assert!(backends().contains(&Backend::active()));
    for backend in backends() {
        assert_eq!(backend.to_string().parse(), Ok(backend));
        assert!(backend.peak_burst(10) > 0);
        print(&format!("exercised: {backend} {}", backend.cpu_features().join(",")));
    }
}

#[cfg(not(target_family = "wasm"))]
fn print(line: &str) {
    println!("{line}");
}

/// This target has no standard output, so `.ci/wasm.mjs` lends its own.
#[cfg(target_family = "wasm")]
fn print(line: &str) {
    #[link(wasm_import_module = "host")]
    unsafe extern "C" {
        safe fn print_line(text: *const u8, len: usize);
    }
    print_line(line.as_ptr(), line.len());
}

#[test]
#[cfg_attr(emulated, ignore = "it starts a process")]
fn the_environment_chooses_a_backend_that_the_cpu_has() {
    const EXPECTED: &str = "COSIMD_TEST_EXPECTED_BACKEND";
    if let Ok(expected) = std::env::var(EXPECTED) {
        return assert_eq!(Backend::active().to_string(), expected);
    }
    let widest = Backend::available().last().unwrap().to_string();
    let lacking = if cfg!(target_arch = "aarch64") { "avx2" } else { "neon" };
    for (name, expected) in [("scalar", "scalar"), (lacking, &widest), ("", &widest)] {
        let child = std::process::Command::new(std::env::current_exe().unwrap())
            .arg("the_environment_chooses_a_backend")
            .envs([("COSIMD_BACKEND", name), (EXPECTED, expected)])
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&child.stdout);
        assert!(report.contains("ok. 1 passed"), "with {name:?}: {report}");
    }
}
