"""Boosted trees as plain arrays, so that scoring needs no LightGBM, and is quicker."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.stored import stored


@stored("trees")
@dataclass(frozen=True, eq=False)
class Trees:
    """Complete binary trees, a row each. Node n leads to 2n + 1, or if greater to 2n + 2."""

    feature: Array
    threshold: Array
    leaf: Array

    @classmethod
    def from_lightgbm(cls, dump: dict[str, Any], depth: int) -> Self:
        """From `Booster.dump_model()` of trees no deeper than `depth`, without missing values."""
        roots, splits = [tree["tree_structure"] for tree in dump["tree_info"]], 2**depth - 1
        feature = np.zeros((len(roots), splits), np.uint32)
        threshold = np.full((len(roots), splits), np.inf)  # float64, as LightGBM compares
        leaf = np.zeros((len(roots), splits + 1), np.float32)

        def place(tree: int, node: dict[str, Any], at: int) -> None:
            if "leaf_value" in node:
                while at < splits:  # no value exceeds infinity, so all go left from here
                    at = 2 * at + 1
                leaf[tree, at - splits] = node["leaf_value"]
                return
            feature[tree, at], threshold[tree, at] = node["split_feature"], node["threshold"]
            place(tree, node["left_child"], 2 * at + 1)
            place(tree, node["right_child"], 2 * at + 2)

        for tree, root in enumerate(roots):
            place(tree, root, 0)
        return cls(feature, threshold, leaf)

    def __len__(self) -> int:
        return len(self.leaf)

    def predict(self, rows: Array) -> Array:
        """The sum of the trees for each row of float32 features."""
        from ratinglab.kernels.ranker import sum_trees

        return sum_trees(rows, self.feature, self.threshold, self.leaf)
