"""The bounds between the three answers, and the faces that get no answer."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import ImageFilter

import faceverify
from faceverify.models.model import Model
from faceverify.verification.verdicts import Subject, judge

CALIBRATION = Model().calibration


def judged(score, quality=1.0, far=None):
    a, b = Subject("a", np.array([1.0, 0]), 1.0), Subject("b", np.array([score, np.sqrt(1 - score**2)]), quality)
    return judge(a, b, CALIBRATION, CALIBRATION.one_to_one(far))


def test_a_score_on_either_bound_gets_the_answer_above_it():
    usual = judged(0)
    scores = usual.threshold, usual.threshold - 1e-4, usual.different_below, usual.different_below - 1e-4
    assert [judged(score).decision for score in scores] == ["same", "undecided", "undecided", "different"]


def test_at_a_loose_rate_the_bound_for_different_stays_under_the_threshold():
    loose = judged(0, far=0.1)
    assert loose.different_below == loose.threshold < judged(0).different_below


def test_a_poor_face_needs_a_lower_score_to_be_called_different():
    score = judged(0).different_below - 0.02
    assert [judged(score, quality).decision for quality in (1, 0.4)] == ["different", "undecided"]


def test_a_face_that_cannot_be_judged_gives_no_answer_on_either_side(samples):
    clear, blurred = samples[5][0], samples[5][0].filter(ImageFilter.GaussianBlur(5))
    verdicts = faceverify.verify(clear, blurred), faceverify.verify(blurred, clear)
    assert [(verdict.decision, verdict.code) for verdict in verdicts] == [("undecided", "too_blurred")] * 2


def test_a_box_chooses_a_face_in_the_first_photo_alone(group, bob):
    assert faceverify.verify(group, bob[0], face=max(face.box for face in faceverify.detect(group)))


def test_the_bound_for_different_calls_no_more_strangers_so_than_is_useful():
    assert replace(CALIBRATION, different_below=0.9).rejection(1) == pytest.approx(CALIBRATION.at(0.01).score, abs=0.03)


def test_poor_faces_never_get_a_higher_bound_than_clear_ones():
    assert replace(CALIBRATION, different_below=-0.3).rejections(np.array([0, 0.5, 1])).tolist() == [-0.3] * 3


def test_thresholds_that_fall_as_the_rate_gets_stricter_are_refused():
    with pytest.raises(ValueError, match="thresholds that rise"):
        replace(CALIBRATION, thresholds=CALIBRATION.thresholds[::-1])
