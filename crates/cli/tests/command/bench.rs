//! `cosimd bench`, on a workload too small to measure anything.

use serde_json::{Value, json};

use crate::Folder;
use crate::output::count_elements;

#[test]
fn a_run_is_reported_drawn_and_compared() {
    let folder = Folder::new();
    let (table, _) = folder
        .succeed("bench --dim 5 --rows 2000 --duration 0.1 --threads 3 -o a.json --chart a.svg");
    assert!(
        ["CPU", "rustc", "Left unused", "99% within"].iter().all(|part| table.contains(part)),
        "{table}"
    );
    assert!(count_elements(&folder.text("a.svg"), "text") > 100);

    let mut report: Value = serde_json::from_str(&folder.text("a.json")).unwrap();
    let results = report["results"].as_array_mut().unwrap();
    let with =
        |field: &str, value: Value| results.iter().filter(|result| result[field] == value).count();
    assert_eq!(with("section", json!("kernel")), 8 * (1 + cosimd::Backend::available().count()));
    assert_eq!(with("section", json!("scaling")), 2 * 3);
    assert!(results.iter().all(|result| result["rate"].as_f64().unwrap() > 0.0));
    let is_plausible = |result: &Value| {
        result["name"] == "cosine i8"
            || result["share_of_peak"].as_f64().is_none_or(|share| share <= 1.5)
    };
    assert!(results.iter().all(is_plausible));
    assert!(results.iter().any(|result| result["p99_seconds"].is_f64()));

    results
        .iter_mut()
        .for_each(|result| (result["rate"], result["spread"]) = (json!(100), json!(0.05)));
    let before = report.to_string();
    (report["results"][0]["rate"], report["results"][1]["rate"]) = (json!(109), json!(85));
    let after = report.to_string();
    report["settings"]["dim"] = json!(6);
    let folder = folder.and("before", before).and("after", after).and("other", report.to_string());
    let (lines, _) = folder.succeed("bench --compare before after --json");
    let noise = lines
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["within_noise"] == true);
    assert_eq!(noise.take(3).collect::<Vec<_>>(), [true, false, true]);
    assert_eq!(
        folder.succeed("bench --compare before after").0.matches("-15.0%\tslower").count(),
        1
    );
    folder.fail("bench --compare before other", &["different workloads"]);
    folder
        .and("future", r#"{"version": 2}"#)
        .fail("bench --compare before future", &["future: ", "version 2"]);
}

#[test]
fn the_smallest_workload_runs_and_an_impossible_one_is_refused() {
    let folder = Folder::new();
    assert!(
        folder
            .succeed("bench --dim 1 --rows 1 --duration 0.01 --threads 1 --json --chart a.svg")
            .0
            .starts_with("{\"version\":1,")
    );
    folder.fail("bench --dim 65536 --rows 4000000000", &["not enough memory"]);
    folder.fail("bench --duration 0", &["above 0"]);
}

#[test]
fn a_report_of_the_first_release_opens_and_its_disturbance_is_noticed() {
    let folder = Folder::with_files();
    let mut report: Value = serde_json::from_str(&folder.text("bench-0.1.0.json")).unwrap();
    report["results"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|result| result["spread"] = json!(0.01));
    let compare =
        |report: &Value| Folder::with("r", report.to_string()).succeed("bench --compare r r").0;
    assert!(
        folder
            .succeed("bench --compare bench-0.1.0.json bench-0.1.0.json")
            .0
            .contains("cosimd 0.1.0")
    );
    assert!(
        compare(&report).contains("Disturbed\tno") && compare(&report).contains("arithmetic of")
    );

    for (field, value) in [("spread", 0.9), ("cpu_share", 0.5), ("rate", 0.01)] {
        let mut report = report.clone();
        let results = report["results"].as_array_mut().unwrap().iter_mut();
        results
            .filter(|result| result["section"] == "peak")
            .for_each(|peak| peak[field] = json!(value));
        let table = compare(&report);
        assert!(table.contains("a peak could not be measured"), "{field}: {table}");
        assert!(!table.contains("arithmetic of"), "{field}: {table}");
    }
}
