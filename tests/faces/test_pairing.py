import numpy as np
import pytest

from faceverify.faces.pairing import greedy_pairs


@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (3, 7), (7, 3), (9, 9)])
def test_the_pairs_are_those_of_going_down_a_sorted_list(shape):
    random = np.random.default_rng(0)
    scores, allowed = random.normal(size=shape), random.random(shape) < 0.6
    expected = []
    for row, column in sorted(zip(*np.nonzero(allowed), strict=True), key=lambda pair: -scores[pair]):
        if all(row != taken[0] and column != taken[1] for taken in expected):
            expected.append((row, column))
    assert list(greedy_pairs(scores, allowed)) == expected
