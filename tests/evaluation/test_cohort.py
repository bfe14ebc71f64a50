import numpy as np
import pytest

import faceverify
from faceverify.evaluation.cohort import few_of_each, fit_cohort
from faceverify.models.cohort import Cohort
from faceverify.models.embedder import lengths, unit_length
from faceverify.models.known import KNOWN
from faceverify.models.model import Model
from helpers import cli


def strangers(seed):
    """1,200 plain faces, then 600 covered ones, which share a direction and vary in half as many."""
    embeddings = np.random.default_rng(seed).normal(size=(1800, 64))
    embeddings[1200:, 32:] = np.eye(32)[0] * 4
    return unit_length(embeddings).astype(np.float32)


def covered_passing(embeddings):
    """At the threshold that 1 pair in 200 of the plain faces reaches."""
    plain, covered = ((rows @ rows.T)[np.triu_indices(len(rows), 1)] for rows in np.split(embeddings, [1200]))
    return np.mean(covered > np.quantile(plain, 0.995))


def test_a_cohort_gives_covered_strangers_the_rate_of_plain_ones():
    cohort = fit_cohort(strangers(0), np.arange(1800), np.split(np.arange(1800), [1200]))
    assert covered_passing(strangers(1)) > 0.3
    assert 0.001 < covered_passing(cohort(strangers(1))) < 0.01


def test_a_short_output_has_less_weight_whatever_its_direction():
    outputs = strangers(0) * np.random.default_rng(0).uniform(8, 16, (1800, 1))
    cohort, face = fit_cohort(outputs, np.arange(1800)), strangers(1)[:1]
    short, full, long = (lengths(cohort(face * length)).item() for length in (7, 14, 20))
    assert short < 0.85 * full and full == pytest.approx(long)


def test_an_embedding_is_the_same_to_the_last_digit_in_any_batch():
    cohort = Model().cohort
    outputs = np.random.default_rng(0).normal(size=(37, cohort.keys.shape[1])).astype(np.float32)
    assert np.array_equal(cohort(outputs), np.concatenate([cohort(row[None]) for row in outputs]))


def test_a_cohort_of_format_2_is_written_back_as_it_was():
    stored = (KNOWN / "sface" / "cohort.npy").read_bytes()
    cohort, face = Cohort.from_bytes(stored), unit_length(np.ones((1, 128)))
    assert cohort.to_bytes() == stored and np.allclose(cohort(face), cohort(9 * face))


def test_a_cluster_of_one_persons_photos_is_left_out():
    embeddings, people = strangers(0), np.r_[np.zeros(300, int), 1:1501]
    embeddings[:300] = unit_length(embeddings[0] + 0.2 * embeddings[300:600])
    assert (unit_length(fit_cohort(embeddings, people).keys) @ embeddings[0]).max() < 0.99
    assert few_of_each(np.array(list("abaaba")), 2).tolist() == [0, 1, 2, 4]
    with pytest.raises(faceverify.FaceVerifyError, match="20 people or more"):
        fit_cohort(embeddings[:310], people[:310])


def test_calibrate_fits_a_new_cohort_into_a_new_model(people_folder, ada, bob, tmp_path):
    out, command = tmp_path / "model", ["calibrate", people_folder, "--far", 0.01, "--cohort"]
    assert cli(*command, tmp_path, "--out", out).is_refusal("no photos for the cohort")
    assert cli(*command, people_folder, "--out", out).code == 0
    assert Model(out).fingerprint != Model().fingerprint and len(Model(out).cohort.keys) == 1
    assert faceverify.verify(*ada[:2], model=out) and not faceverify.verify(ada[0], bob[0], model=out)
    assert cli(*command, people_folder, "--out", out, "--model", out).is_refusal("choose another --out")
