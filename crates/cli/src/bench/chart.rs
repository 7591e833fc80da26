//! A report as a picture: bars for the kernels and search, lines for working sets and threads.

use super::report::{Measurement, NAIVE, READ, Report, Section, Unit, three_digits};
use super::table;
use crate::write::svg::{Anchor, Color, FAINT_INK, INK, Point, Svg, text_width};

const MARGIN: f64 = 24.0;
const PANEL_WIDTH: f64 = 540.0;
const RIGHT: f64 = 2.0 * MARGIN + PANEL_WIDTH;
const ROW: f64 = 16.0;
const GRID: Color = Color(0xdd, 0xdd, 0xdd);
const BLUE: Color = Color(0x00, 0x72, 0xb2);
const GREEN: Color = Color(0x00, 0x9e, 0x73);

pub fn draw(report: &Report) -> String {
    let mut svg = Svg::default();
    let mut top = MARGIN;
    svg.text(
        (MARGIN, top),
        Anchor::Heading,
        INK,
        &format!("cosimd bench on {}", report.machine.cpu),
    );
    top += 6.0;
    let spread = ("Spread", "whiskers span the middle half of the repeats".into());
    for (name, fact) in table::facts(report).into_iter().skip(1).chain([spread]) {
        top += ROW;
        svg.text((MARGIN, top), Anchor::Start, FAINT_INK, name);
        svg.text((MARGIN + 90.0, top), Anchor::Start, FAINT_INK, &fact);
    }
    top += 2.5 * ROW;

    let left_end = kernels(&mut svg, report, (MARGIN, top));
    top = working_sets(&mut svg, report, (RIGHT, top));
    top = searches(&mut svg, report, (RIGHT, top));
    top = scaling(&mut svg, report, (RIGHT, top));
    svg.into_document((RIGHT + PANEL_WIDTH + MARGIN, top.max(left_end) - ROW))
}

/// From a palette that colour-blind people can tell apart.
fn color(backend: &str) -> Color {
    match backend {
        NAIVE => Color(0x99, 0x99, 0x99),
        READ => INK,
        "scalar" => Color(0xe6, 0x9f, 0x00),
        "wide" => Color(0x56, 0xb4, 0xe9),
        "avx512" => GREEN,
        _ => BLUE,
    }
}

fn kernels(svg: &mut Svg, report: &Report, corner: Point) -> f64 {
    let peak = report.peak(Unit::Flops, 1);
    let note = |result: &Measurement| {
        let share = result.share_of_peak.map(|share| format!(" ({:.0}%)", 100.0 * share));
        three_digits(result.rate) + &share.unwrap_or_default()
    };
    let bars: Vec<_> = report
        .section(Section::Kernel)
        .map(|result| Bar { result, label: result.key.backend.clone(), note: note(result) })
        .collect();
    draw_bars(svg, corner, "Kernels on one thread: GFLOP/s, and share of peak", &bars, peak)
}

fn searches(svg: &mut Svg, report: &Report, corner: Point) -> f64 {
    let results = report.section(Section::Search).filter(|result| result.key.unit == Unit::Queries);
    let bars: Vec<_> = results.map(search_bar).collect();
    draw_bars(svg, corner, "Exact search: queries a second (×threads)", &bars, None)
}

fn search_bar(result: &Measurement) -> Bar<'_> {
    let label = match result.key.threads {
        1 => result.key.backend.clone(),
        threads => format!("{} ×{threads}", result.key.backend),
    };
    let latency = result.p99_seconds.map(|seconds| format!(", 99% in {}", table::time(seconds)));
    Bar { result, label, note: three_digits(result.rate) + &latency.unwrap_or_default() }
}

fn working_sets(svg: &mut Svg, report: &Report, corner: Point) -> f64 {
    let line = |(backend, name): (&str, String)| {
        let results =
            report.section(Section::WorkingSet).filter(|result| result.key.backend == backend);
        Line {
            name,
            color: color(backend),
            values: results.map(|result| Estimate::of(result, result.rate)).collect(),
        }
    };
    let active = report.machine.backend.as_str();
    let lines = [
        (READ, "fetch only".into()),
        (active, format!("cosines, {active}")),
        (NAIVE, "cosines, naive".into()),
    ]
    .map(line);
    let sizes = report.section(Section::WorkingSet).filter(|result| result.key.backend == READ);
    let ticks: Vec<_> = sizes.map(|result| result.key.name.clone()).collect();
    draw_lines(svg, corner, "From first cache to main memory: GB/s on one thread", &ticks, &lines)
}

fn scaling(svg: &mut Svg, report: &Report, corner: Point) -> f64 {
    let results: Vec<_> = report.section(Section::Scaling).collect();
    let workloads: Vec<_> = results.chunk_by(|a, b| a.key.name == b.key.name).collect();
    let threads = || workloads[0].iter().map(|result| result.key.threads);
    let ideal = Line {
        name: "ideal".into(),
        color: color(NAIVE),
        values: threads().map(|count| Estimate { median: count as f64, quartiles: None }).collect(),
    };
    let line = |(results, color): (&&[&Measurement], Color)| {
        let values = results
            .iter()
            .filter_map(|result| Some(Estimate::of(result, report.speed_up(result)?)))
            .collect();
        Line { name: results[0].key.name.clone(), color, values }
    };
    let lines: Vec<_> =
        [ideal].into_iter().chain(workloads.iter().zip([BLUE, GREEN]).map(line)).collect();
    let ticks: Vec<_> = threads().map(|count| count.to_string()).collect();
    draw_lines(svg, corner, "Speed-up by number of threads", &ticks, &lines)
}

struct Bar<'a> {
    result: &'a Measurement,
    label: String,
    note: String,
}

/// Bars in groups by name. Like `draw_lines`, it returns where the next panel can start.
fn draw_bars(
    svg: &mut Svg,
    (left, top): Point,
    title: &str,
    bars: &[Bar<'_>],
    peak: Option<f64>,
) -> f64 {
    svg.text((left, top), Anchor::Heading, INK, title);
    let widest = |text: fn(&Bar<'_>) -> f64| bars.iter().map(text).fold(0.0, f64::max);
    let base = left
        + widest(|bar| text_width(&bar.result.key.name))
        + widest(|bar| text_width(&bar.label))
        + 12.0;
    let most =
        widest(|bar| bar.result.quartiles()[1].max(bar.result.rate)).max(peak.unwrap_or(0.0));
    let scale = (left + PANEL_WIDTH - base - widest(|bar| text_width(&bar.note)) - 6.0) / most;
    let groups: Vec<_> = bars.chunk_by(|a, b| a.result.key.name == b.result.key.name).collect();
    let mut y = top + 1.5 * ROW;
    if let Some(peak) = peak {
        let (x, height) =
            (base + peak * scale, (bars.len() as f64 + 0.75 * groups.len() as f64) * ROW);
        svg.text((x, y), Anchor::Middle, FAINT_INK, &format!("f32 peak {}", three_digits(peak)));
        svg.line(&[(x, y + ROW / 2.0), (x, y + height)], GRID, 1.5);
        y += ROW;
    }
    for group in groups {
        svg.text((left, y), Anchor::Start, INK, &group[0].result.key.name);
        for Bar { result, label, note } in group {
            let width = (result.rate * scale).max(1.0);
            svg.text((base - 6.0, y), Anchor::End, FAINT_INK, label);
            svg.rectangle(
                (base, y - ROW / 2.0 + 1.0),
                (width, ROW - 2.0),
                color(&result.key.backend),
                None,
            );
            let [low, high] = result.quartiles().map(|rate| base + rate * scale);
            draw_whisker(svg, [(low, y), (high, y)], (0.0, 3.0), INK);
            // Past the line of the peak, so that it does not run through the text.
            let end = base + peak.map_or(width.max(high - base), |_| most * scale);
            svg.text((end + 6.0, y), Anchor::Start, INK, note);
            y += ROW;
        }
        y += 0.75 * ROW;
    }
    y + ROW
}

struct Line {
    name: String,
    color: Color,
    /// One for each tick.
    values: Vec<Estimate>,
}

struct Estimate {
    median: f64,
    quartiles: Option<[f64; 2]>,
}

impl Estimate {
    /// The result, in the unit in which its rate is `median`.
    fn of(result: &Measurement, median: f64) -> Self {
        Self { median, quartiles: Some(result.quartiles().map(|rate| rate / result.rate * median)) }
    }
}

/// A line between the `ends`, with a cap on each that extends by `cap` to either side.
fn draw_whisker(svg: &mut Svg, ends: [Point; 2], cap: Point, color: Color) {
    svg.line(&ends, color, 1.0);
    for (x, y) in ends {
        svg.line(&[(x - cap.0, y - cap.1), (x + cap.0, y + cap.1)], color, 1.0);
    }
}

fn draw_lines(
    svg: &mut Svg,
    (left, top): Point,
    title: &str,
    ticks: &[String],
    lines: &[Line],
) -> f64 {
    const HEIGHT: f64 = 160.0;
    svg.text((left, top), Anchor::Heading, INK, title);
    let (start, end, bottom) = (left + 36.0, left + PANEL_WIDTH, top + 2.75 * ROW + HEIGHT);
    let highest = |value: &Estimate| value.quartiles.map_or(value.median, |[_, high]| high);
    let most =
        lines.iter().flat_map(|line| &line.values).map(highest).fold(f64::MIN_POSITIVE, f64::max);
    let step = grid_step(most);
    let steps = (most / step).ceil();
    let y_of = |value: f64| bottom - HEIGHT * value / (steps * step);
    let x_of = |tick: usize| start + (end - start) * (tick as f64 + 0.5) / ticks.len() as f64;

    for value in (0..=steps as u32).map(|count| f64::from(count) * step) {
        svg.line(&[(start, y_of(value)), (end, y_of(value))], GRID, 1.0);
        svg.text((start - 6.0, y_of(value)), Anchor::End, FAINT_INK, &(value as f32).to_string());
    }
    for (at, tick) in ticks.iter().enumerate() {
        svg.text((x_of(at), bottom + 0.75 * ROW), Anchor::Middle, FAINT_INK, tick);
    }
    let mut legend = (start, top + 1.5 * ROW);
    for line in lines {
        let points: Vec<_> = line
            .values
            .iter()
            .enumerate()
            .map(|(at, value)| (x_of(at), y_of(value.median)))
            .collect();
        for (&(x, _), value) in points.iter().zip(&line.values) {
            if let Some(quartiles) = value.quartiles {
                draw_whisker(svg, quartiles.map(|value| (x, y_of(value))), (5.0, 0.0), line.color);
            }
        }
        svg.line(&points, line.color, 2.0);
        points.into_iter().chain([legend]).for_each(|point| svg.dot(point, line.color));
        svg.text((legend.0 + 8.0, legend.1), Anchor::Start, INK, &line.name);
        legend.0 += text_width(&line.name) + 24.0;
    }
    bottom + 3.0 * ROW
}

/// 1, 2 or 5 times a power of ten, such that at most six steps reach `most`.
fn grid_step(most: f64) -> f64 {
    let power = 10f64.powf((most / 6.0).log10().floor());
    [1.0, 2.0, 5.0]
        .into_iter()
        .map(|digit| digit * power)
        .find(|step| 6.0 * step >= most)
        .unwrap_or(10.0 * power)
}
