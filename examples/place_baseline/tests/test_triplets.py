import math

import numpy as np
import pytest
import torch
from network import GeM
from scipy.spatial.distance import pdist
from triplets import PlaceBatches, batch_hard_loss, group_into_places


def street(seed, images=40):
    """Far from the origin, as UTM coordinates are."""
    return np.random.default_rng(seed).uniform(0, [200, 20], (images, 2)) + np.array([5e5, 5e6])


@pytest.mark.parametrize("seed", range(10))
def test_loss_equals_a_plain_loop(seed):
    points = street(seed)
    places, descriptors = group_into_places(points), np.random.default_rng(seed).normal(size=(40, 8))
    losses = []
    for anchor in range(40):
        apart = [math.dist(descriptors[anchor], each) for each in descriptors]
        same = [apart[row] for row in range(40) if row != anchor and places[row] == places[anchor]]
        far = [apart[row] for row in range(40) if math.dist(points[row], points[anchor]) > 25]
        if same and far:
            losses.append(max(0, max(same) - min(far) + 0.1))
    loss = batch_hard_loss(*map(torch.tensor, (descriptors, places, points)), 0.1)
    assert loss.item() == pytest.approx(np.mean(losses))


@pytest.mark.parametrize(("metres", "expected"), [(25, 0), (25.1, 0.1)])
def test_a_look_alike_is_a_negative_only_beyond_the_radius(metres, expected):
    descriptors = torch.ones(3, 4, requires_grad=True)
    points = torch.tensor([[0.0], [0], [metres]], dtype=torch.float64)
    loss = batch_hard_loss(descriptors, torch.tensor([0, 0, 1]), points, 0.1)
    loss.backward()
    assert loss.item() == pytest.approx(expected)
    assert descriptors.grad.isfinite().all()


@pytest.mark.parametrize("seed", range(10))
def test_an_epoch_shows_each_place_once_with_up_to_k_images(seed):
    points = street(seed)
    places = group_into_places(points)
    assert all(pdist(points[places == place]).max(initial=0) <= 25 for place in places)
    batches = list(PlaceBatches(places, p=4, k=3, seed=seed))
    rows, seen = np.concatenate(batches), [set(places[batch]) for batch in batches]
    assert len(set(rows)) == len(rows)
    assert max(map(len, seen)) <= 4
    assert sum(map(len, seen)) == len(set(places))
    assert np.bincount(places[rows]).tolist() == np.minimum(np.bincount(places), 3).tolist()


def test_gem_is_the_cubic_mean_and_learns_its_power():
    pool = GeM()
    pooled = pool(torch.tensor([[[[1.0, 2], [3, 0]]]]))
    pooled.sum().backward()
    assert pooled.item() == pytest.approx(9 ** (1 / 3))
    assert pool.p.grad > 0
