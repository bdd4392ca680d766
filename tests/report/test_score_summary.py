import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, precision_recall_curve

import ginigrove
from ginigrove.workflow.results.score_summary import summarise, summarise_classes, summarise_cut


def scored(kind, rows, seed):
    random = np.random.default_rng(seed)
    is_positive = random.random(rows) < 0.1
    is_positive[:2] = True, False
    margin = random.normal(size=rows) + 1.5 * is_positive
    scores = {
        "probabilities": 1 / (1 + np.exp(3 - margin)),
        "tied": np.round(1 / (1 + np.exp(-margin)), 1),
        "margins": margin,
        "timestamps": 1_700_000_000 + np.round(50 * margin),
        "tiny": np.exp(10 * margin - 200),
        "huge": margin * 1e307,
        "constant": np.full(rows, 7.0),
    }[kind]
    return is_positive, scores


KINDS = ["probabilities", "tied", "margins", "timestamps", "tiny", "huge", "constant"]


@pytest.mark.parametrize("rows", [2, 40, 5_000])
@pytest.mark.parametrize("kind", KINDS)
def test_every_stop_has_the_counts_of_its_printed_threshold(kind, rows):
    is_positive, scores = scored(kind, rows, rows)
    stops, histogram, *_ = summarise_cut(is_positive, scores, float(scores[0]))
    assert stops.thresholds[stops.chosen] == scores[0]
    assert (stops.thresholds[1:] > stops.thresholds[:-1]).all()
    flagged = scores >= np.array([[float(repr(t))] for t in stops.thresholds.tolist()])
    assert flagged[0].all() and not flagged[-1].any()
    assert stops.counts.tp.tolist() == (flagged & is_positive).sum(axis=1).tolist()
    assert stops.counts.fp.tolist() == (flagged & ~is_positive).sum(axis=1).tolist()
    assert np.isfinite(histogram.edges).all()
    assert histogram.positives.sum() == is_positive.sum()
    assert histogram.negatives.sum() == (~is_positive).sum()


@pytest.mark.parametrize("seed", range(3))
def test_thinned_stops_keep_the_best_cut_for_any_beta_and_costs(seed):
    is_positive, scores = scored("probabilities", 50_000, seed)
    tp, fp, fn, _ = summarise_cut(is_positive, scores, 0.5).by_threshold.counts
    assert len(tp) < 1_000
    precision, recall, _ = precision_recall_curve(is_positive, scores)
    all_tp = np.rint(recall * is_positive.sum())
    all_fn, all_fp = is_positive.sum() - all_tp, np.rint(all_tp / precision.clip(1e-9) - all_tp)
    sound = precision > 0
    for weight in (0.04, 0.3, 1, 4, 25):
        assert (fp + weight * fn).min() == pytest.approx((all_fp + weight * all_fn)[sound].min())
        best = (all_tp / ((1 + weight) * all_tp + weight * all_fn + all_fp))[sound].max()
        assert (tp / ((1 + weight) * tp + weight * fn + fp)).max() == pytest.approx(best, rel=1e-12)


def test_calibration_bands_tell_honest_probabilities_from_boastful_ones():
    random = np.random.default_rng(0)
    chance = random.beta(0.5, 8, 50_000)
    is_positive = random.random(len(chance)) < chance
    honest = summarise_cut(is_positive, chance, 0.5).calibration
    assert honest.rows.sum() == len(chance) and len(honest.rows) >= 10
    assert np.mean((honest.low <= honest.predicted) & (honest.predicted <= honest.high)) > 0.8
    boastful = summarise_cut(is_positive, np.sqrt(chance), 0.5).calibration
    assert (boastful.high < boastful.predicted).all()


def test_only_probabilities_are_checked_for_calibration():
    assert summarise_cut(*scored("margins", 100, 0), 0.0).calibration is None
    codes, scores = np.array([0, 1, 2, 2]), np.eye(3)[[0, 1, 2, 0]] * 0.7 + 0.1
    bands = summarise_classes(codes, scores).calibration
    assert (bands.predicted, bands.observed) == (pytest.approx([0.8]), pytest.approx([0.75]))
    assert summarise_classes(codes, np.log(scores)).calibration is None


@pytest.mark.parametrize("rows", [40, 5_000])
@pytest.mark.parametrize("kind", KINDS)
def test_a_stop_knows_exactly_which_thresholds_make_its_cut(kind, rows):
    is_positive, scores = scored(kind, rows, 0)
    table = summarise_cut(is_positive, scores, float(scores[0])).by_threshold
    flagged = table.counts.tp + table.counts.fp
    for typed in np.r_[scores[:40], np.nextafter(scores[:40], np.inf)]:
        claimed = (table.above < typed) & (typed <= table.up_to)
        assert claimed.tolist() == (flagged == (scores >= typed).sum()).tolist()


def test_binned_scores_vouch_only_for_the_stops_themselves():
    is_positive, scores = np.array([False, True, False, True]), np.array([1.0, 2, 2, 3])
    table = summarise_cut(is_positive, scores, 2.0, np.full(4, 10)).by_threshold
    assert not ((table.above < 1.5) & (table.up_to >= 1.5)).any()
    assert ((table.above < table.thresholds) & (table.thresholds <= table.up_to)).all()


@pytest.mark.parametrize("rows", [30, 5_000])
@pytest.mark.parametrize(("size", "outlier"), [(10, 400), (10, -400), (0.02, 0.99)])
def test_an_outlier_does_not_squeeze_the_other_scores(rows, size, outlier):
    random = np.random.default_rng(0)
    is_positive = np.arange(rows) % 10 == 0
    scores = size * (random.random(rows) + is_positive)
    scores[0] = outlier
    histogram = summarise_cut(is_positive, scores, size).histogram
    assert histogram.outliers == 1
    assert np.ptp(scores[1:]) > 0.45 * np.ptp(histogram.edges)


def test_a_rare_class_far_from_the_other_is_no_outlier():
    is_positive = np.arange(10_000) < 5
    scores = np.random.default_rng(0).normal(100 * is_positive)
    assert summarise_cut(is_positive, scores, 50.0).histogram.outliers == 0


def test_whole_weights_count_as_repeated_rows_and_their_unit_moves_no_bin():
    is_positive, scores = scored("probabilities", 400, 0)
    weights = np.random.default_rng(0).integers(0, 4, 400)
    weighted = summarise_cut(is_positive, scores, 0.2, weights=weights.astype(float))
    repeated = summarise_cut(is_positive.repeat(weights), scores.repeat(weights), 0.2)
    assert np.array_equal(weighted.by_threshold.counts, repeated.by_threshold.counts)
    assert np.array_equal(weighted.by_risk.counts, repeated.by_risk.counts)
    flagged = scores >= 0.2
    tn, fp, fn, tp = confusion_matrix(is_positive, flagged, sample_weight=weights).ravel()
    assert weighted.by_threshold.counts.at(weighted.by_threshold.chosen) == (tp, fp, fn, tn)
    assert weighted.histogram.positives.sum() == tp + fn
    tiny = summarise_cut(is_positive, scores, 0.2, weights=weights / 1e6)
    assert np.allclose(tiny.calibration, weighted.calibration)
    assert np.allclose(tiny.histogram.edges, weighted.histogram.edges)


def test_calibration_intervals_cover_when_negatives_are_sampled():
    random, covered = np.random.default_rng(0), []
    for _ in range(60):
        chance = random.beta(1, 20, 20_000)
        is_positive = random.random(len(chance)) < chance
        kept = is_positive | (random.random(len(chance)) < 0.1)
        weights = np.where(is_positive, 1.0, 10.0)[kept]
        bins = summarise_cut(is_positive[kept], chance[kept], 0.5, weights=weights).calibration
        covered += list((bins.low <= bins.predicted) & (bins.predicted <= bins.high))
    assert 0.92 < np.mean(covered) < 0.98


@pytest.mark.parametrize("kind", ["tied", "margins"])
def test_low_scores_are_flagged_at_and_below_each_stop(kind):
    is_positive, scores = scored(kind, 200, 0)
    is_positive = ~is_positive
    evaluation = ginigrove.evaluate(is_positive, low_scores=scores, threshold=float(scores[0]))
    table = summarise(evaluation, is_positive, scores, low=True).by_threshold
    assert table.thresholds[table.chosen] == scores[0]
    flagged = (scores <= table.thresholds[:, None]).sum(axis=1)
    assert (table.counts.tp + table.counts.fp).tolist() == flagged.tolist()
    for typed in np.r_[scores[:20], np.nextafter(scores[:20], -np.inf)]:
        claimed = (table.above < typed) & (typed <= table.up_to)
        assert claimed.tolist() == (flagged == (scores <= typed).sum()).tolist()
