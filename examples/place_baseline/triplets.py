"""Places, P x K batches of them, and the batch-hard triplet loss."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial import KDTree
from torch import Tensor

RADIUS = 25.0


def metres_between(these: Tensor, those: Tensor) -> Tensor:
    # The default shortcut through a matrix product loses digits on points thousands of kilometres out.
    return torch.cdist(these, those, compute_mode="donot_use_mm_for_euclid_dist")


def group_into_places(points: NDArray[np.float64]) -> NDArray[np.int64]:
    """Each image's place. A place is a disc as wide as the radius, so all its images match one another."""
    tree, places = KDTree(points), np.full(len(points), -1)
    for row, point in enumerate(points):
        if places[row] < 0:
            near = np.array(tree.query_ball_point(point, RADIUS / 2))
            places[near[places[near] < 0]] = row
    return places


class PlaceBatches:
    """An epoch shows every place once, in batches of up to P places with K images each.

    A place with fewer gives those it has: a repeated image would be a positive at no distance.
    """

    def __init__(self, places: NDArray[np.int64], p: int, k: int, seed: int) -> None:
        order = np.argsort(places, kind="stable")
        self.rows = np.split(order, np.flatnonzero(np.diff(places[order])) + 1)
        self.p, self.k, self.random = p, k, np.random.default_rng(seed)

    def __len__(self) -> int:
        return -(-len(self.rows) // self.p)

    def __iter__(self) -> Iterator[list[int]]:
        for chosen in np.array_split(self.random.permutation(len(self.rows)), len(self)):
            yield [
                int(row) for place in chosen for row in self.random.permutation(self.rows[place])[: self.k]
            ]


def batch_hard_loss(descriptors: Tensor, places: Tensor, points: Tensor, margin: float) -> Tensor:
    """Each image's furthest positive must be nearer, by the margin, than its nearest negative.

    An image of another place within the radius is neither: the evaluation would count it as a match.
    """
    positive = (places[:, None] == places).fill_diagonal_(False).to(descriptors.device)
    negative = (metres_between(points, points) > RADIUS).to(descriptors.device)
    distances = torch.cdist(descriptors, descriptors)
    furthest = distances.masked_fill(~positive, 0).amax(dim=1)
    nearest = distances.masked_fill(~negative, torch.inf).amin(dim=1)
    anchors = positive.any(dim=1) & negative.any(dim=1)
    return (furthest - nearest + margin)[anchors].relu().sum() / anchors.sum().clamp(min=1)
