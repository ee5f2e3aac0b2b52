"""Stored trees, and finding the leaf of each galaxy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from arborz.arrays import Array, check_array
from arborz.compiled import kernel
from arborz.errors import require
from arborz.trees.grower import MAX_LEAVES


@dataclass(frozen=True)
class Trees:
    """Many trees, end to end. Tree t's leaves start at `starts[t] + t` among all leaves."""

    splits: Array
    """Shape (splits, 3): leaf, feature, level."""
    starts: Array
    """Shape (trees + 1,): tree t has `splits[starts[t] : starts[t + 1]]`."""

    def __post_init__(self) -> None:
        check_array("splits", self.splits, np.uint16, None, 3)
        check_array("starts", self.starts, np.int64, None)
        sizes = np.diff(self.starts)
        require(
            len(self.starts) > 0
            and self.starts[0] == 0
            and self.starts[-1] == len(self.splits)
            and ((sizes >= 0) & (sizes < MAX_LEAVES)).all(),
            "the trees do not add up to their splits",
        )

    @classmethod
    def join(cls, trees: Sequence[Array]) -> Self:
        """From the splits of each tree."""
        starts = np.cumsum([0, *map(len, trees)], dtype=np.int64)
        return cls(np.concatenate([np.empty((0, 3), np.uint16), *trees]), starts)

    @property
    def n_trees(self) -> int:
        return len(self.starts) - 1

    @property
    def n_leaves(self) -> int:
        return len(self.splits) + self.n_trees

    def check_features(self, n_features: int) -> None:
        require((self.splits[:, 1] < n_features).all(), "a tree cuts on an unknown feature")


@kernel
def route(levels: Array, splits: Array, leaf_of_row: Array) -> None:
    """Fill `leaf_of_row`, uint8 (N,), for one tree. levels: (features, N).

    Every split looks at every galaxy. That is more work than a walk from the root, but it is done
    for 64 galaxies in one instruction.
    """
    for i in range(len(leaf_of_row)):
        leaf_of_row[i] = 0
    for s in range(len(splits)):
        leaf, level, new_leaf = np.uint8(splits[s, 0]), np.uint8(splits[s, 2]), np.uint8(s + 1)
        column = levels[splits[s, 1]]
        for i in range(len(leaf_of_row)):
            current = leaf_of_row[i]
            leaf_of_row[i] = new_leaf if (current == leaf) & (column[i] > level) else current
