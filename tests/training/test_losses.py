import itertools

import numpy as np
import pytest

from faceverify.models.embedder import unit_length
from faceverify_training.engine.optimizer import orthogonalised
from faceverify_training.networks.losses import contrastive_loss, length_loss, margin_softmax, triplet_loss

PEOPLE = np.array([0, 0, 0, 1, 1, 2, 2, 3, -1, -1], np.int32)


@pytest.fixture(params=range(4))
def unit_embeddings(request):
    return unit_length(np.random.default_rng(request.param).normal(size=(10, 4))).astype(np.float32)


def pairs(unit_embeddings, same):
    return [
        (a, np.linalg.norm(unit_embeddings[a] - unit_embeddings[b]))
        for a, b in itertools.permutations(range(8), 2)
        if (PEOPLE[a] == PEOPLE[b]) == same
    ]


def test_length_loss_counts_only_the_embeddings_that_have_a_target():
    embeddings = np.array([[3, 4], [0, 6], [1, 1]], np.float32)
    assert float(length_loss(embeddings, np.array([5, 4, 0], np.float32))) == pytest.approx(0.5**2 / 2)
    assert float(length_loss(embeddings, np.zeros(3, np.float32))) == 0


def test_contrastive_loss_agrees_with_a_loop(unit_embeddings):
    pulls = [distance - 0.8 for _, distance in pairs(unit_embeddings, True) if distance > 0.8]
    pushes = [1.25 - distance for _, distance in pairs(unit_embeddings, False) if distance < 1.25]
    loss = contrastive_loss(unit_embeddings, PEOPLE, near=0.8, far=1.25)
    assert float(loss) == pytest.approx(np.mean(pulls) + np.mean(pushes), abs=1e-4)


@pytest.mark.parametrize("hard", [False, True])
def test_triplet_mining_agrees_with_a_loop(unit_embeddings, hard):
    losses = []
    for anchor, positive in pairs(unit_embeddings, True):
        negatives = [distance for other, distance in pairs(unit_embeddings, False) if other == anchor]
        semi_hard = min((distance for distance in negatives if distance > positive), default=max(negatives))
        losses.append(max(0, positive - (min(negatives) if hard else semi_hard) + 0.2))
    assert float(triplet_loss(unit_embeddings, PEOPLE, hard)) == pytest.approx(np.mean(losses), abs=1e-4)


def test_the_margin_is_taken_from_the_right_person_and_unknown_faces_cost_nothing():
    cosines = np.array([[0.5, 0.3], [0.9, -0.9]], np.float32)
    assert float(margin_softmax(cosines, np.array([0, -1]), 0.2)) == pytest.approx(np.log(2), abs=1e-5)


@pytest.mark.parametrize("shape", [(72, 16), (16, 72)])
def test_orthogonalising_brings_every_singular_value_near_one(shape):
    matrix = (np.random.default_rng(0).normal(size=shape) * np.linspace(0.1, 3, shape[1])).astype(np.float32)
    assert np.linalg.svd(orthogonalised(matrix), compute_uv=False) == pytest.approx(np.ones(16), abs=0.35)
