"""What --by says of fairness: each level's ROC AUC and flag ratio, and a column's proxies."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import ginigrove
from tests.workflow.helpers import train

pytestmark = pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")


def loans(rows=3_000, seed=0):
    """`area` nearly gives `race` away, `income` partly does, and `debt` does not."""
    random = np.random.default_rng(seed)
    is_b = random.random(rows) < 0.25
    area = np.where(random.random(rows) < 0.9, is_b, ~is_b) * 3 + random.integers(0, 3, rows)
    income, debt = random.normal(-0.6 * is_b), random.normal(size=rows)
    risk = 1.2 * is_b - 0.6 * income + debt - 2
    columns = {"race": np.where(is_b, "b", "a"), "area": np.array(list("uvwxyz"))[area]}
    outcome = random.logistic(size=rows) < risk
    return pl.DataFrame(columns | {"income": income, "debt": debt, "y": outcome.astype(int)})


@pytest.mark.parametrize("is_weighted", [False, True])
def test_each_level_has_its_own_auc_and_flag_ratio(is_weighted):
    rows = loans()
    weights = np.random.default_rng(1).integers(1, 4, len(rows)) if is_weighted else None
    truth, scores, race = (rows[name].to_numpy() for name in ("y", "debt", "race"))
    found = ginigrove.evaluate(truth, scores=scores, threshold=1, by={"race": race}, weight=weights)
    subgroups, rates = found.by["race"], {}
    for level in subgroups.levels:
        own = race == level.level
        part = None if weights is None else weights[own]
        area, rates[level.level] = level.metrics["roc_auc"], np.average(scores[own] >= 1, 0, part)
        assert area.value == pytest.approx(
            roc_auc_score(truth[own], scores[own], sample_weight=part)
        )
        alone = ginigrove.evaluate(truth[own], scores=scores[own], weight=part).metrics["roc_auc"]
        assert (area.low, area.high) == pytest.approx((alone.low, alone.high), abs=0.004)
    ratio = subgroups.levels[1].metrics["flag_ratio"]
    assert subgroups.reference == "a" and ratio.value == pytest.approx(rates["b"] / rates["a"])
    if not is_weighted:
        counts = [
            n for level in "ba" for n in (sum(scores[race == level] >= 1), sum(race == level))
        ]
        katz = stats.contingency.relative_risk(*counts).confidence_interval()
        assert (ratio.low, ratio.high) == pytest.approx(tuple(katz), rel=0.01)


def test_the_columns_that_stand_in_are_named_wherever_there_is_a_model():
    rows, later = loans(), loans(seed=1)
    model = train(rows, drop="race", by="race")
    proxies = model.evaluation.proxies["race"]
    assert not proxies.is_used and list(proxies.columns) == ["area", "income"]
    table = stats.contingency.crosstab(rows["race"], rows["area"]).count
    assert proxies.columns["area"] == pytest.approx(stats.contingency.association(table), abs=0.005)
    whole = train(rows)
    for e in ginigrove.evaluate(later, model=whole, by="race"), whole.decide(data=later, by="race"):
        own = getattr(e, "evaluation", e).proxies["race"]
        assert own.is_used and list(own.columns) == ["area", "income"]
    assert ginigrove.evaluate(later, target="y", scores="debt", by="race").proxies is None


def test_refits_are_the_models_that_dropping_each_gives(tmp_path):
    rows = loans()
    train(rows, by="race", proxies=2).save(tmp_path / "m.grove")
    refits = ginigrove.load(tmp_path / "m.grove").evaluation.proxies["race"].refits
    assert (refits.level, refits.reference, refits.metric) == ("b", "a", "f1")
    assert [own.without for own in refits.models] == [
        (),
        ("race",),
        ("race", "area"),
        ("race", "income"),
        ("race", "area", "income"),
    ]
    for own in refits.models[::2]:
        e = train(rows, by="race", drop=own.without).evaluation
        assert own.flag_ratio == e.by["race"].levels[1].metrics["flag_ratio"]
        assert own.figure == e.metrics["f1"]
    assert refits.models[0].flag_ratio.low > 2 > 1 > refits.models[-1].flag_ratio.low
    with pytest.raises(ginigrove.InputError, match="needs --by"):
        train(rows, proxies=2)
