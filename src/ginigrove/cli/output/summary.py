"""An evaluation in words, for someone who must act on it."""

from collections import Counter
from collections.abc import Iterable

from ginigrove.cli.output import figures
from ginigrove.cli.output.terminal import say, say_json, tell_warnings, wrapped
from ginigrove.report.words import provenance
from ginigrove.runtime.text import counted, quote, quote_some
from ginigrove.workflow.results.evaluation import Evaluation, ForestFacts

_KIND_NAMES = {"number": "numeric", "category": "categorical", "date": "date"}


def present(evaluation: Evaluation, as_json: bool, score: str = "probability") -> None:
    if as_json:
        say_json(evaluation.to_dict())
    else:
        say(summary_lines(evaluation, score))
    tell_warnings(evaluation.warnings)


def summary_lines(evaluation: Evaluation, score: str) -> list[str]:
    """`score` is what the threshold is a threshold of."""
    return paragraphs(
        wrapped(_decision(evaluation, score)) + wrapped(_outcome(evaluation)),
        fact_lines(facts(evaluation) | _threshold_facts(evaluation)),
        figures.matrix_lines(evaluation),
        figures.metric_lines(evaluation),
        wrapped(provenance(evaluation, evaluation.basis)),
        figures.class_lines(evaluation) if evaluation.per_class else [],
        figures.importance_lines(evaluation) if evaluation.importance else [],
    )


def paragraphs(*blocks: list[str]) -> list[str]:
    return [line for block in blocks if block for line in ("", *block)][1:]


def fact_lines(named: dict[str, str | None]) -> list[str]:
    lines = (wrapped(text, f"{name:<16}") for name, text in named.items() if text)
    return [line for fact in lines for line in fact]


def facts(evaluation: Evaluation) -> dict[str, str | None]:
    e, positive = evaluation, None
    if e.confusion is not None:
        cases = int(e.confusion.tp + e.confusion.fn)
        positive = (
            f"{quote(e.positive)}, {cases:,} of {counted(e.rows, 'row')} ({cases / e.rows:.1%})"
        )
    return {
        "Target": f"{quote(e.target)}, {len(e.classes):,} class{'es' * (len(e.classes) > 1)}",
        "Read as": e.reading,
        "Columns": _columns(e.columns),
        "Forest": _forest(e.forest),
        "Positive class": positive,
        "Goal": _goal(e),
    }


def _decision(evaluation: Evaluation, score: str) -> str:
    if evaluation.threshold is not None:
        return (
            f"Decision: flag a row as {quote(evaluation.positive)} when {score} >= "
            f"{evaluation.threshold!r}"
        )
    if not score:
        return "Decision: the predicted labels, as given."
    kind = "cheapest" if evaluation.goal else "most probable"
    return f"Decision: give each row its {kind} class."


def _outcome(evaluation: Evaluation) -> str:
    rows = counted(evaluation.rows, "row")
    if (c := evaluation.confusion) is None:
        right = sum(counts[index] for index, counts in enumerate(evaluation.matrix))
        commonest = max(evaluation.classes.values())
        return f"Of {rows} it gets {right:,} right; always guessing one class gets {commonest:,}."
    return (
        f"Of {rows} it flags {int(c.tp + c.fp):,}: {int(c.tp):,} rightly and {int(c.fp):,} "
        f"wrongly. It misses {counted(int(c.fn), 'real case')}."
    )


def _forest(forest: ForestFacts | None) -> str | None:
    if forest is None:
        return None
    return (
        f"{counted(forest.trees, 'tree')}, at least {counted(forest.min_samples_leaf, 'row')} a "
        f"leaf, {counted(forest.max_features, 'column')} tried a split{' (tuned)' * forest.tuned}"
    )


def _goal(evaluation: Evaluation) -> str | None:
    goal, floor = evaluation.goal, evaluation.floor
    if floor is None:
        return goal
    surety = "at face value"
    if floor.confidence is not None:
        surety = f"with {100 * floor.confidence:g}% confidence"
    if floor.supported:
        return f"{goal}, met {surety}"
    instead = (
        "" if floor.nearest is None else f"; set for {floor.metric}>={floor.nearest:g} instead"
    )
    return f"{goal}, NOT met {surety}{instead}"


def _threshold_facts(evaluation: Evaluation) -> dict[str, str | None]:
    if evaluation.threshold is None:
        return {}
    if (s := evaluation.stability) is None:
        return {"Threshold": f"{evaluation.threshold!r}, fixed beforehand"}
    return {
        "Threshold": repr(evaluation.threshold),
        "Its stability": (
            f"95% of resamples choose {s.low:.4g} to {s.high:.4g}, and flag "
            f"{s.fewest_flagged:.1%} to {s.most_flagged:.1%} of rows"
        ),
    }


def _columns(columns: dict[str, str]) -> str:
    def named(kind: str) -> Iterable[str]:
        return (name for name, own in columns.items() if own == kind)

    kinds = Counter(columns.values())
    used = [f"{kinds[kind]:,} {word}" for kind, word in _KIND_NAMES.items() if kinds[kind]]
    roles = {"group": "grouped by", "time": "ordered by", "ignored": "left out"}
    others = [f"{words} {quote_some(named(kind))}" for kind, words in roles.items() if kinds[kind]]
    return "; ".join([", ".join(used), *others])
