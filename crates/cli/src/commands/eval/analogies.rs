//! The share of analogies that the vectors solve, by the rules of gensim's `evaluate_word_analogies`.

use std::borrow::Cow;

use anyhow::{Result, ensure};
use cosimd::{AnyIndex, Context, Metric, Search};
use serde::Serialize;

use crate::labels::Labels;
use crate::progress::Bar;
use crate::read::Section;
use crate::text::compose;
use crate::vectors::{Name, Term, Values};
use crate::write::{Page, Style};

/// gensim looks this far down the hits for a word that is not one of the question's in another case.
const CANDIDATES: usize = 5;
const QUESTIONS_PER_BATCH: usize = 4096;

#[derive(Default, Serialize)]
struct Score<'a> {
    section: &'a str,
    accuracy: Option<f32>,
    correct: usize,
    /// The questions that were scored.
    questions: usize,
    /// The questions with a word that has no vector.
    missing: usize,
}

fn upper_case(word: &str) -> Cow<'_, str> {
    compose(word).to_uppercase().into()
}

pub fn evaluate(
    sections: &[Section],
    values: &Values,
    labels: &Labels,
    match_case: bool,
    style: Style,
) -> Result<Page> {
    let key = if match_case { compose } else { upper_case };
    let questions = || {
        sections
            .iter()
            .enumerate()
            .flat_map(|(at, section)| section.questions.iter().map(move |words| (at, words)))
    };
    let words: Vec<_> = questions().flat_map(|(_, words)| words).map(String::as_str).collect();
    let found = labels.find(&words, key);
    let mut scores: Vec<_> = sections
        .iter()
        .map(|section| Score { section: &section.name, ..Score::default() })
        .collect();
    let mut answerable = Vec::new();
    for ((section, _), found) in questions().zip(found.chunks(4)) {
        match *found {
            [Some(a), Some(b), Some(c), Some(d)] => {
                answerable.push((section, [a, b, c, d].map(|word| word.first_row)))
            }
            _ => scores[section].missing += 1,
        }
    }
    ensure!(
        !answerable.is_empty(),
        "none of the {} analogies has vectors for all four words",
        words.len() / 4
    );

    let index =
        AnyIndex::new(values.rows()?.slice(0..labels.len()), Metric::Cosine, Context::new())?;
    let bar = Bar::new("answering", Some(answerable.len() as u64));
    let word = |row: usize| key(labels.get(row));
    for batch in answerable.chunks(QUESTIONS_PER_BATCH) {
        let terms = |&(_, [a, b, c, _]): &(usize, [usize; 4])| {
            [(b, 1.0), (c, 1.0), (a, -1.0)].map(|(row, sign)| Term { row, sign }).to_vec()
        };
        let sums = Vec::from_iter(batch.iter().map(terms));
        let own_rows = Vec::from_iter(sums.iter().map(|terms| Term::rows(terms)));
        let search = Search::top(CANDIDATES).exclude(&own_rows);
        let hits = index.search_batch(values.sums(&sums)?.rows()?, search)?;
        for (&(section, [a, b, c, expected]), hits) in batch.iter().zip(hits) {
            let candidates: Vec<_> = hits.iter().map(|hit| word(hit.index)).collect();
            let given = [a, b, c].map(word);
            let answer = candidates.iter().find(|word| !given.contains(word)).or(candidates.last());
            scores[section].questions += 1;
            scores[section].correct += usize::from(answer == Some(&word(expected)));
        }
        bar.advance(batch.len());
    }
    render(scores, style)
}

/// A line for each section, and one for them all.
fn render(mut scores: Vec<Score<'_>>, style: Style) -> Result<Page> {
    let sum = |count: fn(&Score<'_>) -> usize| scores.iter().map(count).sum();
    scores.push(Score {
        section: "total",
        accuracy: None,
        correct: sum(|score| score.correct),
        questions: sum(|score| score.questions),
        missing: sum(|score| score.missing),
    });
    let mut page = Page::new(style);
    if style != Style::Json {
        page.labels(["section", "accuracy", "correct", "questions", "missing"])?;
        page.end_row()?;
    }
    for mut score in scores {
        score.accuracy =
            (score.questions > 0).then(|| score.correct as f32 / score.questions as f32);
        if style == Style::Json {
            page.json(&score)?;
            continue;
        }
        page.name(Name::Label(score.section))?;
        match score.accuracy {
            Some(accuracy) => page.score(accuracy),
            None => page.name(Name::Label("")),
        }?;
        page.counts([score.correct, score.questions, score.missing])?;
        page.end_row()?;
    }
    Ok(page)
}
