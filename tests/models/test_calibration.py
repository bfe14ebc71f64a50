from dataclasses import replace

import numpy as np
import pytest

from faceverify import FaceVerifyError
from faceverify.models.calibration import fit_alike_factor, fit_calibration, fit_different_below, people_needed


@pytest.fixture(scope="module")
def fitted():
    random = np.random.default_rng(0)
    return fit_calibration(random.normal(0.6, 0.1, 5000), np.tanh(random.normal(0, 0.1, 2_000_000)), 200, 2000, 1e-3)


def test_thresholds_are_the_impostor_quantiles(fitted):
    assert fitted.one_to_one().score == pytest.approx(np.tanh(0.3090), abs=0.003)
    assert fitted.one_to_one(3e-3).score == pytest.approx(np.tanh(0.2748), abs=0.003)
    assert not fitted.one_to_one().estimated


def test_a_search_gets_stricter_with_more_people_and_says_when_it_estimates(fitted):
    assert fitted.among(1) == fitted.among(10) == fitted.one_to_one()
    million = fitted.among(1_000_000)
    assert (million.far, million.estimated) == (pytest.approx(1e-9), True)
    assert million.score == pytest.approx(np.tanh(0.5998), abs=0.02)


def test_a_bare_pair_holds_its_rate_among_alike_strangers_though_some_are_one_person(fitted):
    random = np.random.default_rng(1)
    alike = np.tanh(random.normal(0.06, 0.1, 1_000_000))
    measured = replace(fitted, alike_factor=fit_alike_factor(fitted, np.r_[alike, np.full(5000, 0.8)]))
    assert np.mean(alike >= fitted.bare_pair().score) > 5e-3
    assert np.mean(alike >= measured.bare_pair().score) == pytest.approx(1e-3, rel=0.1)
    assert measured.bare_pair().far == 1e-3 and measured.one_to_one() == fitted.one_to_one()


def test_only_mixed_pairs_get_a_discount_and_only_beside_a_measured_factor(fitted):
    weights, qualities = [[1, 0.8, 1, 0.8], [1, 0.8, 0.8, 1]], [[1, 0.4, 1, 0.5], [1, 0.4, 1, 1]]
    assert replace(fitted, alike_factor=9).pair_discounts(weights, qualities) == pytest.approx([1, 1, 0.8, 0.68])
    assert fitted.pair_discounts(weights, qualities).tolist() == [1] * 4


def test_tied_scores_never_exceed_the_rate():
    different = np.repeat([0.1, 0.2, 0.3], 1000)
    fitted = fit_calibration(np.array([0.9]), different, 50, 500, 1e-2)
    assert all(np.mean(different >= least) <= rate for rate, least in zip(fitted.rates, fitted.thresholds, strict=True))


def test_a_rate_that_the_pairs_cannot_support_is_refused_with_the_people_it_takes():
    assert people_needed(1e-3, photos_each=5) == 46  # 46 * 45 / 2 = 1,035 pairs of people
    with pytest.raises(FaceVerifyError, match="takes about 46 people"):
        fit_calibration(np.ones(9), np.zeros(1000), 45, 225, 1e-3)


def test_headroom_sets_each_threshold_for_a_fraction_of_its_rate():
    different = np.linspace(0, 0.5, 100_001)
    fitted = fit_calibration(np.ones(9), different, 100, 1000, 1e-3, headroom=5)
    passing = [np.mean(different >= threshold) for threshold in fitted.thresholds]
    assert passing == pytest.approx(np.array(fitted.rates) / 5, abs=3e-4) and fitted.headroom == 5


def test_harder_faces_raise_the_thresholds_but_never_lower_them():
    different = np.random.default_rng(0).normal(0, 0.1, 200_000)
    plain, raised, unmoved = (fit_calibration(np.ones(9), different, 200, 2000, 1e-3, least=s) for s in (0, 0.35, 0.2))
    assert unmoved == plain and raised.one_to_one().score == pytest.approx(0.35, abs=2e-4)
    rise = raised.at(1e-4).score - plain.at(1e-4).score
    assert rise == pytest.approx(0.35 - plain.one_to_one().score, abs=3e-4)


def test_different_is_fitted_on_clear_pairs_and_falls_with_quality(fitted):
    same, qualities = np.r_[np.linspace(0.1, 1.1, 1001), np.zeros(500)], np.r_[np.ones(1001), np.full(500, 0.6)]
    assert fit_different_below(same, qualities) == pytest.approx(0.13)
    assert fit_different_below(same[-550:], qualities[-550:]) is None
    bounds = [replace(fitted, different_below=0.13).rejection(quality) for quality in (1, 0.9, 0.7, 0.5, 0)]
    assert bounds == pytest.approx([0.13, 0.13, 0.07, 0, -0.084], abs=0.003)
