"""The permutohedral lattice, with its vertices as coordinates (Adams, Baek and Davis, 2010)."""

import numpy as np

from ...._core.arrays import Array


def _elevated(features: Array) -> Array:
    """Lift features onto the plane where D + 1 coordinates sum to 0.

    The basis is orthonormal, and the scale is that of a variance of 1.
    """
    d = features.shape[1]
    basis = np.tri(d, d + 1) - np.eye(d, d + 1, 1) * np.arange(1, d + 1)[:, None]
    basis /= np.linalg.norm(basis, axis=1, keepdims=True)
    return features @ basis * np.sqrt(2 / 3) * (d + 1)


def _simplices(points: Array) -> tuple[Array, Array]:
    """Find the corners of each point's simplex, N x (D + 1) x (D + 1), and their barycentric weights."""
    size = points.shape[1]
    nearest = np.rint(points / size).astype(np.int64)
    ranks = np.argsort(np.argsort(nearest - points / size, axis=1, kind="stable"), axis=1)
    # Where the rounded point is off the plane, the coordinates that were rounded furthest go the other way.
    turns, ranks = np.divmod(ranks + nearest.sum(axis=1, keepdims=True), size)
    nearest -= turns
    numbers = np.arange(size)[:, None]
    corners = size * nearest[:, None] + numbers - size * (ranks[:, None] >= size - numbers)
    ascending = np.sort(points / size - nearest, axis=1)
    return corners, np.diff(ascending, axis=1, prepend=ascending[:, -1:] - 1)


class PermutohedralLattice:
    def __init__(self, features: Array) -> None:
        corners, self.weights = _simplices(_elevated(features.astype(np.float64)))
        self.size = corners.shape[1]
        vertices, places = np.unique(corners.reshape(-1, self.size), axis=0, return_inverse=True)
        self.places = places.reshape(-1, self.size)
        numbers = {tuple(vertex): number for number, vertex in enumerate(vertices.tolist())}
        self.n_vertices = len(vertices)
        self.neighbours = [  # -1 is a vertex that no pixel touches
            [[numbers.get(tuple(vertex), -1) for vertex in (vertices + way * step).tolist()] for way in (1, -1)]
            for step in 1 - self.size * np.eye(self.size, dtype=np.int64)
        ]

    def filter(self, values: Array) -> Array:
        rows = np.zeros((self.n_vertices + 1, values.shape[1]))
        np.add.at(rows, self.places, self.weights[:, :, None] * values[:, None])
        for after, before in self.neighbours:
            rows[:-1] += (rows[after] + rows[before]) / 2
        return (self.weights[:, :, None] * rows[self.places]).sum(axis=1) / (1 + 0.5 ** (self.size - 1))
