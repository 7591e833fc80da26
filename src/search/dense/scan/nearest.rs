//! The clusters that are nearest to a query. It visits them first, to get a high threshold early.

use crate::kernel::codes::Record;
use crate::search::best::Best;
use crate::search::dense::basis::{Basis, Records};
use crate::search::dense::codes::{Centroid, POINT_DIMS, Point};
use crate::{Backend, Error, Hit, Rows};

/// For each of `queries`, the `count` nearest of the `centroids`, nearest first, or none if it is
/// unlike the rows.
pub fn find(
    (basis, queries): (&Basis, &Records),
    centroids: &[Centroid],
    count: usize,
    backend: Backend,
) -> Result<Vec<Vec<Hit>>, Error> {
    if count == 0 {
        return Ok(Vec::new());
    }
    let points = Vec::from_iter(queries.iter().map(|query| Point::new(query, 0).coordinates()));
    let means = Rows::strided(bytemuck::cast_slice(centroids), POINT_DIMS, POINT_DIMS + 1)?;
    let dots = backend.dot_matrix(Rows::new(points.as_flattened(), POINT_DIMS)?, means)?.into_vec();

    let nearest = |(query, dots): (Record, &[f32])| {
        if !basis.is_like_the_rows(query) {
            return Ok(Vec::new());
        }
        let mut best = Best::new(count, f32::NEG_INFINITY);
        for (cluster, (dot, centroid)) in dots.iter().zip(centroids).enumerate() {
            best.offer(cluster, dot + centroid[POINT_DIMS]);
        }
        best.finish()
    };
    queries.iter().zip(dots.chunks_exact(centroids.len())).map(nearest).collect()
}
