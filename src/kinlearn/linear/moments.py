"""Per-task sums of squares and products: what every sharing rule is fitted from."""

from dataclasses import dataclass

import numpy as np

from kinlearn.inputs import Floats


def with_ridge(gram: Floats, ridge: float) -> Floats:
    """gram + ridge I, with a ridge too small to survive rounding raised until it does."""
    result = gram.copy()
    diagonal = np.einsum("...ii->...i", result)
    diagonal += np.maximum(ridge, 1e-13 * diagonal)
    return result


@dataclass(frozen=True)
class Moments:
    """Sums over each of M tasks' rows (x, y), with d features and o outputs.

    Rewards have one output and a transition core has d'. Moments of disjoint rows add.
    """

    gram: Floats  # sum x x': (M, d, d), or its diagonal (M, d) where features are one-hot
    cross: Floats  # sum x y': (M, d, o)
    squares: Floats  # sum |y|^2: (M,)
    counts: Floats  # rows: (M,)
    feature_ranges: Floats | None = None  # (d,): how far each can vary, if known

    @property
    def diagonal(self) -> bool:
        return self.gram.ndim == 2

    def pooled(self) -> "Moments":
        """All rows as those of one task."""
        parts = (self.gram, self.cross, self.squares, self.counts)
        gram, cross, squares, counts = (part.sum(axis=0, keepdims=True) for part in parts)
        return Moments(gram, cross, squares, counts)

    def slopes(self, level: bool) -> "Moments":
        """Without the leading constant feature; if `level`, measured from each task's means."""
        gram, cross, squares = self.gram[:, 1:, 1:], self.cross[:, 1:], self.squares
        if level:
            roots = np.sqrt(np.maximum(self.gram[:, :1, 0], 1e-300))
            x, y = self.gram[:, 1:, 0] / roots, self.cross[:, 0] / roots
            gram = gram - x[:, :, None] * x[:, None, :]
            cross = cross - x[:, :, None] * y[:, None, :]
            squares = squares - np.vecdot(y, y)
        return Moments(gram, cross, squares, self.counts)
