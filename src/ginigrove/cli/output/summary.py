"""An evaluation in words, for someone who must act on it."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ginigrove.cli.output import figures
from ginigrove.cli.output.groups import cost_lines, outcome_blocks, subgroup_blocks
from ginigrove.cli.output.terminal import fits, say, say_json, tell_warnings, wrapped
from ginigrove.report.decision_words import chosen_class, goal_status, without_threshold
from ginigrove.report.model_words import model_facts, provenance_facts
from ginigrove.report.words import correct_rows, has_only_flags, headline, percent, provenance
from ginigrove.runtime.records import to_json
from ginigrove.runtime.text import counted, quote, quote_some
from ginigrove.workflow.results.evaluation import Evaluation

if TYPE_CHECKING:
    from ginigrove.workflow.model.state import ModelState

_KINDS = {"number": "numeric", "category": "categorical", "date": "date", "text": "of text"}
_ROLES = {
    "group": "grouped by",
    "time": "ordered by",
    "weight": "weighted by",
    "ignored": "left out",
}


def present(
    evaluation: Evaluation,
    as_json: bool,
    score: str = "probability",
    more: Sequence[list[str]] = (),
) -> None:
    """Print an evaluation and its warnings. `score` names what the threshold is applied to."""
    if as_json:
        say_json(evaluation.to_dict())
    else:
        say(paragraphs(_summary_lines(evaluation, score), *more))
    tell_warnings(evaluation.warnings)


def present_model(model: "ModelState", as_json: bool, provenance: bool = False) -> None:
    """`present`, with what only a model holds."""
    odds = figures.odds_lines(to_json(model.diagnostics.effects), len(model.evaluation.labels) > 2)
    shape = []
    if model.predictor.blend.learner == "tree" and model.predictor.blend.forest is not None:
        from ginigrove.workflow.explain.tree_view import view_tree

        tree = view_tree(model.predictor, 0, 0)
        size = f"The tree has {counted(tree.n_nodes, 'node')} and is {tree.depth:,} deep."
        shape = wrapped(f"{size} `ginigrove show MODEL --tree 0` prints it.")
    made = fact_lines(provenance_facts(to_json(model.provenance) if provenance else None))
    made = [part for line in made for part in _halved(line)]
    present(model.evaluation, as_json, more=[odds, shape, made])


def _halved(line: str) -> list[str]:
    """A digest has no space to wrap at, so a narrow terminal gets it on two lines."""
    is_digest = re.fullmatch(r".{16}[0-9a-f]{64}", line)
    return [line[:-32], f"{line[-32:]:>48}"] if is_digest and not fits(line) else [line]


def _summary_lines(evaluation: Evaluation, score: str) -> list[str]:
    opening = [*_decision_sentences(evaluation, score), _outcome(evaluation)]
    return paragraphs(
        [line for sentence in opening for line in wrapped(sentence)],
        fact_lines(facts(evaluation) | _threshold_facts(evaluation)),
        cost_lines({"This decision": evaluation}),
        *outcome_blocks(evaluation),
        [] if has_only_flags(evaluation) else figures.matrix_lines(evaluation),
        figures.metric_lines(evaluation),
        wrapped(provenance(evaluation, evaluation.basis)),
        figures.class_lines(evaluation) if evaluation.per_class else [],
        *subgroup_blocks(evaluation),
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
        if e.weighted is not None:
            weight = e.weighted.classes.get(str(e.positive), 0)
            positive += f", {percent(weight / e.weighted.total)} by weight"
    classes = f"{len(e.classes):,} class{'es' * (len(e.classes) > 1)}"
    return {
        "Target": None if e.target is None else f"{quote(e.target)}, {classes}",
        "Read as": e.reading,
        "Columns": _columns(e.columns),
        **model_facts(e),
        "Positive class": positive,
        "Goal": goal_status(e.goal, e.floor),
        "Review goal": goal_status(e.review.goal, e.review.floor) if e.review else None,
        "Abstain goal": goal_status(a.goal, a.floor) if (a := e.abstention) else None,
    }


def _decision_sentences(e: Evaluation, score: str) -> list[str]:
    passes = f"{score} {'<=' if e.flags_low else '>='}"
    if e.threshold is not None:
        rule = f"flag a row as {quote(e.positive)} when {passes} {e.threshold!r}"
    elif condition := without_threshold(e, score, e.flags_low):
        rule = f"flag a row as {quote(e.positive)} {condition}"
    else:
        rule = f"give each row {chosen_class(e)}." if score else "the predicted labels, as given."
    sentences = [f"Decision: {rule}"]
    if e.review is not None:
        sentences.append(f"Of the rest, review a row when {passes} {e.review.threshold!r}")
    if e.abstention is not None:
        unsure = f"the probability of its class < {e.abstention.threshold!r}"
        sentences.append(f"Leave a row undecided when {unsure}")
    return sentences


def _outcome(evaluation: Evaluation) -> str:
    if has_only_flags(evaluation):
        return headline(evaluation)
    rows = counted(evaluation.rows, "row")
    if (c := evaluation.confusion) is None:
        right, commonest = correct_rows(evaluation), max(map(sum, evaluation.matrix))
        return f"Of {rows} it gets {right:,} right; always guessing one class gets {commonest:,}."
    flags = f"{int(c.tp + c.fp):,}: {int(c.tp):,} rightly and {int(c.fp):,} wrongly"
    return f"Of {rows} it flags {flags}. It misses {counted(int(c.fn), 'real case')}."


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
