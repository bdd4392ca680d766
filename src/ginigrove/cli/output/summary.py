"""An evaluation in words, for someone who must act on it."""

from ginigrove.cli.output import figures
from ginigrove.cli.output.terminal import say, say_json, tell_warnings, wrapped
from ginigrove.report.words import correct_rows, majority_class, provenance
from ginigrove.runtime.text import counted, quote, quote_some
from ginigrove.workflow.results.evaluation import Evaluation, ForestFacts

_KINDS = {"number": "numeric", "category": "categorical", "date": "date"}
_ROLES = {"group": "grouped by", "time": "ordered by", "ignored": "left out"}


def present(evaluation: Evaluation, as_json: bool, score: str = "probability") -> None:
    """Print an evaluation and its warnings. `score` names what the threshold is applied to."""
    if as_json:
        say_json(evaluation.to_dict())
    else:
        say(_summary_lines(evaluation, score))
    tell_warnings(evaluation.warnings)


def _summary_lines(evaluation: Evaluation, score: str) -> list[str]:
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
    return [line for name, text in named.items() if text for line in wrapped(text, f"{name:<16}")]


def facts(e: Evaluation) -> dict[str, str | None]:
    positive = None
    if e.confusion is not None:
        cases = int(e.confusion.tp + e.confusion.fn)
        share = f"{cases:,} of {counted(e.rows, 'row')} ({cases / e.rows:.1%})"
        positive = f"{quote(e.positive)}, {share}"
    return {
        "Target": f"{quote(e.target)}, {len(e.classes):,} class{'es' * (len(e.classes) > 1)}",
        "Read as": e.reading,
        "Columns": _columns(e.columns),
        "Forest": None if e.forest is None else _forest(e.forest),
        "Positive class": positive,
        "Goal": _goal(e),
    }


def _decision(e: Evaluation, score: str) -> str:
    if e.threshold is not None:
        return f"Decision: flag a row as {quote(e.positive)} when {score} >= {e.threshold!r}"
    if not score:
        return "Decision: the predicted labels, as given."
    return f"Decision: give each row its {'cheapest' if e.goal else 'most probable'} class."


def _outcome(evaluation: Evaluation) -> str:
    rows = counted(evaluation.rows, "row")
    if (c := evaluation.confusion) is None:
        right, (_, commonest) = correct_rows(evaluation), majority_class(evaluation)
        return f"Of {rows} it gets {right:,} right; always guessing one class gets {commonest:,}."
    flags = f"{int(c.tp + c.fp):,}: {int(c.tp):,} rightly and {int(c.fp):,} wrongly"
    return f"Of {rows} it flags {flags}. It misses {counted(int(c.fn), 'real case')}."


def _forest(forest: ForestFacts) -> str:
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
    if floor.nearest is None:
        return f"{goal}, NOT met {surety}"
    return f"{goal}, NOT met {surety}; set for {floor.metric}>={floor.nearest:g} instead"


def _threshold_facts(e: Evaluation) -> dict[str, str | None]:
    if (s := e.stability) is None:
        return {} if e.threshold is None else {"Threshold": f"{e.threshold!r}, fixed beforehand"}
    chosen = f"95% of resamples choose {s.low:.4g} to {s.high:.4g}"
    flagged = f"flag {s.fewest_flagged:.1%} to {s.most_flagged:.1%} of rows"
    return {"Threshold": repr(e.threshold), "Its stability": f"{chosen}, and {flagged}"}


def _columns(columns: dict[str, str]) -> str:
    names = {kind: [name for name in columns if columns[name] == kind] for kind in _KINDS | _ROLES}
    used = [f"{len(names[kind]):,} {word}" for kind, word in _KINDS.items() if names[kind]]
    others = [f"{word} {quote_some(names[role])}" for role, word in _ROLES.items() if names[role]]
    return "; ".join([", ".join(used), *others])
