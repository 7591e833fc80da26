//! Inputs that are very large, and running out of memory.

use crate::{Folder, floats, gzip, npy};

#[test]
fn a_first_line_of_over_4_mib_is_read() {
    let row = |word: &str, value: &str| format!("{word}{}\n", format!(" {value}").repeat(43_000));
    let long = format!("0.{}", "3".repeat(98));
    let folder = Folder::with("v", row("a", &long) + &row("b", "2"));
    folder.expect("neighbors v a", &[("a", "b", 1.0)]);
}

/// `start`, and then 300 MiB of `byte`, in a few hundred kilobytes.
fn bomb(start: &[u8], byte: u8) -> Vec<u8> {
    [gzip(start), gzip(&vec![byte; 1 << 20]).repeat(300)].concat()
}

#[test]
fn sizes_past_the_limits_are_refused() {
    for (start, cause) in [
        (&b"a 1 2\nb 3 4\nc 5 6\nd 7 8\ne 9 1\nf 2 3\n"[..], "line 7 is longer than the limit"),
        (b"\x93NUMPY\x02\0\xff\xff\xff\x7f", "header is over the limit"),
        (b"\xff\xff\xff\x7f\0\0\0\0{", "header is over the limit"),
        (&npy("<f4", false, "1, 1", &floats(&[1.0])), "more bytes follow"),
        (&npy("<f4", false, "1, 1, 1", &[]), "shape"),
        (b"1 1\na \0\0\0\0", "over the limit"),
    ] {
        Folder::with("v", bomb(start, b'x')).fail("matrix v", &[cause]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn running_out_of_memory_is_an_error_and_leaves_nothing() {
    let folder = Folder::with("t", bomb(b"a\nb\nc\nd\ne\nf\n", b'x'));
    let output = std::process::Command::new("sh")
        .args(["-c", "ulimit -v 280000; exec \"$0\" matrix --text t -o m.npy --threads 1"])
        .arg(env!("CARGO_BIN_EXE_cosimd"))
        .current_dir(&folder.0)
        .output()
        .unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(message.starts_with("cosimd: t: there is not enough memory"), "{message}");
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(std::fs::read_dir(&folder.0).unwrap().count(), 1);
}

#[test]
fn json_is_recognised_where_its_first_4_mib_end_inside_a_number() {
    let json = format!("[[{}0.5, 1]]", " ".repeat((4 << 20) - 6) + "1,");
    Folder::with("v", json).expect("matrix v", &[("#0", "#0", 1.0)]);
}
