//! The lists of one query in one segment.

use super::inverted::{Inverted, unit_weight};
use crate::sparse::postings::List;
use crate::sparse::query::Query;
use crate::{Error, memory};

/// One column of a query. Terms are kept in order of length, shortest first.
pub(super) struct QueryTerm<'a> {
    pub(super) list: List<'a>,
    /// The value in the query, scaled to length 1.
    pub(super) weight: f32,
    /// The largest magnitude of a weight in the list.
    largest: f32,
    /// The norm of the weights of this term and all later ones.
    pub(super) suffix_norm: f32,
    /// The most that this term and all later ones can add to a sum, or take from it.
    pub(super) suffix_bound: f32,
    /// The time to walk this term and all earlier ones, in postings.
    pub(super) cost: usize,
}

/// Replaces `terms` by those of `query`, for a search of that many of the segment's `slots`.
pub(super) fn look_up<'a>(
    query: &Query,
    inverted: &'a Inverted,
    slots: usize,
    terms: &mut Vec<QueryTerm<'a>>,
) -> Result<(), Error> {
    let scale = query.unit_scale();
    terms.clear();
    memory::reserve(terms, query.vector().len())?;
    terms.extend(query.vector().iter().filter_map(|(column, value)| {
        let ((list, largest), weight) = (inverted.list(column), unit_weight(value, scale));
        let term =
            QueryTerm { list, weight, largest, suffix_norm: 0.0, suffix_bound: 0.0, cost: 0 };
        (list.len() > 0 && value != 0.0).then_some(term)
    }));
    terms.sort_unstable_by_key(|term| term.list.len());
    let (mut cost, share) = (0, slots as f32 / inverted.rows() as f32);
    for term in terms.iter_mut() {
        // A list of all rows is added four at a time.
        cost += term.list.len() / if term.list.len() == inverted.rows() { 4 } else { 1 };
        term.cost = (cost as f32 * share) as usize;
    }
    let (mut square, mut largest_sum) = (0.0, 0.0);
    for term in terms.iter_mut().rev() {
        square += f64::from(term.weight).powi(2);
        largest_sum += f64::from(term.weight.abs()) * f64::from(term.largest);
        term.suffix_norm = (square as f32).sqrt();
        term.suffix_bound = term.suffix_norm.min(largest_sum as f32);
    }
    Ok(())
}

/// The time to walk the first terms of a query, in postings.
pub(super) fn cost(first: &[QueryTerm]) -> usize {
    first.last().map_or(0, |term| term.cost)
}
