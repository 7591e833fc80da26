//! Each query's nearest clusters, which it visits before any other part.

use super::block::Block;
use super::part::{Kind, Part};
use super::stages::Rotated;
use crate::kernel::ordered::ordered;
use crate::search::dense::screening::{POINT_DIMS, Point};
use crate::search::dense::tuning::*;
use crate::{Element, Error, Rows, memory};

pub struct Nearest {
    /// All parts, in order of the best rank that they have for any query.
    pub order: Vec<usize>,
    /// For each part, the queries that visit it before the others do, ascending.
    pub queries: Vec<Vec<usize>>,
    /// For each part and query, how much higher the mean score is there than in all clusters, as a
    /// share of the query's own squared length in the same coordinates. 0 for a segment.
    pub closeness: Vec<f32>,
}

impl Nearest {
    /// None if the queries of `block` would gain nothing.
    pub fn find<T: Element>(
        block: &Block<T>,
        parts: &[Part<T>],
        Rotated { basis, records }: &Rotated,
    ) -> Result<Option<Self>, Error> {
        let clusters = parts.iter().enumerate().filter_map(|(number, part)| match part.kind {
            Kind::Cluster(members) if std::ptr::eq(&*part.codes?.basis, *basis) => {
                Some((number, members))
            }
            _ => None,
        });
        let (clusters, k) = (Vec::from_iter(clusters), block.job.search.k);
        if clusters.len() < LEAST_CLUSTERS_FOR_HEAD_START
            || k >= block.index.len()
            || block.job.later_only
            || block.queries.len() >= GATHER_COST.0 / 4 && allows_few(block, parts)
        {
            return Ok(None);
        }
        let means = Vec::from_iter(clusters.iter().map(|(_, members)| members.mean));
        let points =
            Vec::from_iter(records.iter().map(|query| Point::of_record(query, 0).coordinates()));
        let [mean_rows, point_rows] =
            [&means, &points].map(|rows| Rows::new(rows.as_flattened(), POINT_DIMS));
        let context = block.job.context.single_threaded();
        let mut scores = context.dot_matrix(point_rows?, mean_rows?)?.into_vec();
        let mut closeness = memory::zeros(parts.len(), points.len())?;

        let (count, first) = near_clusters(clusters.len(), points.len(), k);
        let (mut ranks, mut queries) =
            (vec![usize::MAX; parts.len()], vec![Vec::new(); parts.len()]);
        let mut ranked = Vec::with_capacity(clusters.len());
        for (query, (scores, point)) in
            scores.chunks_exact_mut(clusters.len()).zip(&points).enumerate()
        {
            scores
                .iter_mut()
                .zip(&clusters)
                .for_each(|(score, (_, members))| *score += members.mean_offset);
            let usual = scores.iter().sum::<f32>() / scores.len() as f32;
            let scale = 1.0 / context.backend.dot(point, point).max(f32::MIN_POSITIVE);
            ranked.clear();
            for (&score, &(part, _)) in scores.iter().zip(&clusters) {
                closeness[part * points.len() + query] =
                    ((score - usual) * scale).clamp(-0.25, 1.0);
                ranked.push(i64::from(!ordered(score)) << 32 | part as i64);
            }
            // A query that lies mostly in later levels is no nearer to one cluster than to another.
            if records.get(query).levels[1].margin.powi(2) * scale > MOST_TAIL_FOR_HEAD_START {
                continue;
            }
            ranked.select_nth_unstable(count);
            ranked[..count].sort_unstable();
            for (rank, part) in ranked[..count].iter().map(|&key| key as u32 as usize).enumerate() {
                if rank < first {
                    queries[part].push(query);
                }
                ranks[part] = ranks[part].min(rank);
            }
        }
        let mut order = Vec::from_iter(0..parts.len());
        order.sort_by_key(|&part| ranks[part]);
        Ok(Some(Self { order, queries, closeness }))
    }
}

/// Whether the filters leave under a quarter of the rows in a sample. The nearest clusters then hold few
/// hits, and their codes would have to be gathered twice.
fn allows_few<T: Element>(block: &Block<T>, parts: &[Part<T>]) -> bool {
    let (search, mut asked, mut allowed) = (block.job.search, 0, 0);
    for positions in
        parts.iter().take(8).map(|part| part.positions).filter(|_| search.is_filtered())
    {
        for slot in (0..positions.len()).step_by(positions.len().div_ceil(16)) {
            (asked, allowed) =
                (asked + 1, allowed + usize::from(search.allows(positions.get(slot))));
        }
    }
    4 * allowed < asked
}
