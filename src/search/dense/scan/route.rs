//! Shares the parts of an index between the threads of one block's scan.
//!
//! First each thread takes some of the queries to their [`nearest`](super::nearest) clusters. Then
//! the threads take the parts in turn, each for all the queries that have not been there.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::block::Block;
use super::guess::Guessing;
use super::nearest::Nearest;
use super::part::{self, Part};
use super::pass::{Found, Pass};
use super::stages::{self, Rotated};
use crate::exec::{Workers, runs};
use crate::search::dense::screening::{Encoder, Role};
use crate::search::dense::tuning::LONG_SCAN;
use crate::{Element, Error};

struct Route<'a, T> {
    block: &'a Block<'a, T>,
    parts: &'a [Part<'a, T>],
    /// None if codes are not used.
    encoder: Option<Encoder>,
    rotated: Option<&'a Rotated<'a>>,
    nearest: Option<&'a Nearest>,
    guessing: Guessing,
    workers: Workers<'a>,
    /// Whether it takes long enough to ask if it has been cancelled.
    is_long: bool,
}

/// What each thread finds for `block`, of which one query takes about `cost` nanoseconds.
pub fn run<T: Element>(
    block: &Block<T>,
    guessing: Guessing,
    cost: usize,
) -> Result<Vec<Found>, Error> {
    let (index, job, count) = (block.index, block.job, block.queries.len());
    let basis = index.rotation.basis.as_deref();
    let workload = index.workload(job.search, count);
    // Rotating a query costs as much as scoring a row for each dimension.
    let encoder = stages::encoder_for(index, job.context.backend)
        .filter(|_| workload.has_few_hits() && (basis.is_none() || workload.rows >= index.dim()));
    let rotate = |(encoder, basis): (Encoder, _)| {
        encoder.encode(basis, Role::Query, &block.queries).map(|records| Rotated { basis, records })
    };
    let rotated = encoder.zip(basis).map(rotate).transpose()?;
    let parts = &part::parts(block, encoder.is_some());
    let nearest =
        rotated.as_ref().map(|rotated| Nearest::find(block, parts, rotated)).transpose()?.flatten();
    // A batch of under four queries is memory-bound.
    let cost = cost.saturating_mul(count.max(4));
    let route = Route {
        block,
        parts,
        encoder,
        rotated: rotated.as_ref(),
        nearest: nearest.as_ref(),
        guessing,
        workers: job.context.workers(cost).at_most(parts.len()),
        is_long: cost > LONG_SCAN,
    };
    route.visit_the_rest(route.visit_nearest()?)
}

impl<'a, T: Element> Route<'a, T> {
    /// A pass for each thread, all with the thresholds that the nearest clusters gave.
    fn visit_nearest(&self) -> Result<Vec<Pass<'a, T>>, Error> {
        let Some(Nearest { order, queries, .. }) = self.nearest else { return Ok(Vec::new()) };
        let (count, threads) = (self.block.queries.len(), self.workers.count());
        let share = |thread: usize| count * thread / threads..count * (thread + 1) / threads;
        let mut passes = self.workers.at_most(count).map(0..threads, |thread| {
            let mut pass = self.pass();
            let own = |part: usize| {
                queries[part].iter().copied().filter(|query| share(thread).contains(query))
            };
            let mut order =
                order.iter().copied().filter(|&part| own(part).next().is_some()).peekable();
            while let Some(part) = order.next() {
                self.visit(&mut pass, part, order.peek().copied(), own(part))?;
                self.poll()?;
            }
            pass.restart();
            Ok(pass)
        })?;
        for (learner, owner) in (0..threads).flat_map(|a| (0..threads).map(move |b| (a, b))) {
            if let Ok([pass, other]) = passes.get_disjoint_mut([learner, owner]) {
                pass.learn_from(other, share(owner));
            }
        }
        Ok(passes)
    }

    fn visit_the_rest(&self, started: Vec<Pass<'a, T>>) -> Result<Vec<Found>, Error> {
        let started = Mutex::new(started);
        let take_started = || started.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let in_order = |at: usize| {
            (at < self.parts.len()).then(|| self.nearest.map_or(at, |nearest| nearest.order[at]))
        };
        let visit = |pass: &mut Pass<'a, T>, run: Range<usize>| {
            for at in run {
                let part = in_order(at).expect("runs lie within the parts");
                let done = self.nearest.map_or(&[][..], |nearest| &nearest.queries[part]);
                let mut done = done.iter().peekable();
                let queries =
                    (0..self.block.queries.len()).filter(|query| done.next_if_eq(&query).is_none());
                self.visit(pass, part, in_order(at + 1), queries)?;
            }
            self.poll()
        };
        let tasks = runs(self.parts.len(), self.workers.chunk_len(self.parts.len()).min(4));
        let start = || Ok(take_started().unwrap_or_else(|| self.pass()));
        let mut found = self.workers.fold(tasks, start, visit, Pass::finish)?;
        // A thread that never came back has left its pass.
        while let Some(pass) = take_started() {
            found.push(pass.finish()?);
        }
        Ok(found)
    }

    fn pass(&self) -> Pass<'a, T> {
        Pass::new(self.block, self.encoder, self.rotated, self.guessing, self.parts.len())
    }

    fn visit(
        &self,
        pass: &mut Pass<'a, T>,
        part: usize,
        next: Option<usize>,
        queries: impl Iterator<Item = usize>,
    ) -> Result<(), Error> {
        let count = self.block.queries.len();
        let closeness =
            self.nearest.map_or(&[][..], |nearest| &nearest.closeness[part * count..][..count]);
        pass.visit(&self.parts[part], next.map(|next| &self.parts[next]), queries, closeness)
    }

    fn poll(&self) -> Result<(), Error> {
        if self.is_long { (self.block.job.poll)() } else { Ok(()) }
    }
}
