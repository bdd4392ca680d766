"""The opening of a result: what is decided, what to expect of it, and what it costs."""

import math
from collections.abc import Iterator

from ginigrove.evaluation.results import Estimate, Performance, TotalCost
from ginigrove.report.blocks import Block, Cell, Headline, Note, Rank, Section, Table, Widget, name
from ginigrove.report.content import Content, ModelResult
from ginigrove.report.metrics import figure
from ginigrove.report.sections.mistakes import reviewed
from ginigrove.report.sections.rule import aim, goal_status, rule_sentences
from ginigrove.report.words import amount, face_value, has_only_flags, percent, tallies
from ginigrove.runtime.spelling import Label
from ginigrove.runtime.text import counted


def decision_cards(content: Content) -> Iterator[Section]:
    first, e = content.entries[0], content.evaluation
    rank = Rank.ASKED if content.comparison else Rank.CORE
    yield Section("rule", f"The rule{first.whose}", _opening(content), rank)
    yield Section("guessing", "Compared with guessing the commonest class", _guessing(e))
    yield Section("cost", f"The cost to expect on {_as_many(e)}", _costs(content), Rank.ASKED)
    for model in content.entries:
        own, rank = model.evaluation, Rank.ASKED if model is first else Rank.FOLDED
        yield Section("", f"The three bands{model.whose}{face_value(own)}", _bands(own), rank)
        yield Section("", f"The undecided rows{model.whose}", _undecided(own), rank)


def own_threshold(model: ModelResult) -> str:
    """Say which decision a section describes, since the page's slider shows others."""
    threshold = model.evaluation.threshold
    if threshold is None:
        return f"For the decision{model.whose}, which has no threshold."
    if model.name:
        return f"For {name(model.name)}, at its own threshold, {threshold!r}."
    return f"At the model's own threshold, {threshold!r}."


def _opening(content: Content) -> Iterator[Block]:
    model, e = content.entries[0], content.evaluation
    # The summary of a comparison has room only for the rule, and what to expect of it.
    lesser = Note if content.comparison else str
    yield from rule_sentences(e, model.score, model.low)
    yield lesser(aim(e))
    yield Headline(_expectation(e))
    yield from _bars(e)
    yield lesser(_counts(e))
    if e.total_cost:
        yield _saving(e, e.total_cost)
    if not has_only_flags(e):
        yield lesser(_against_guessing(e))
    if e.weighted:
        yield Note("Those counts are of rows. The shares, and all other counts, are weighted.")


def _expectation(e: Performance) -> str:
    if (left := e.abstention) is not None:
        if math.isnan(left.accuracy.value):
            return "It leaves every row undecided."
        kept, right = percent(left.kept.value), percent(left.accuracy.value)
        return f"It decides {kept} of these rows, and gets {right} of those right{face_value(e)}."
    if e.positive is None:
        right, wrong = _both_parts(e.metrics["accuracy"])
        return f"On new rows, expect it to get {right} right and {wrong} wrong."
    rows, sentences = "new rows", []
    if e.prevalence is not None:
        rows += f" of which {100 * e.prevalence:g}% are real cases"
    if not math.isnan(e.metrics["recall"].value):
        found, missed = _both_parts(e.metrics["recall"])
        if e.review:
            sentences.append(f"On {rows}, expect it to flag {found} of the real cases at once.")
        else:
            sentences.append(
                f"On {rows}, expect it to find {found} of the real cases and miss {missed}."
            )
    if not math.isnan(e.metrics["precision"].value):
        real, false = _both_parts(e.metrics["precision"])
        sentences.append(f"Of its flags, expect {real} to be real and {false} false alarms.")
    return " ".join(sentences)


def _both_parts(share: Estimate) -> tuple[str, str]:
    return percent(share.value), percent(1 - share.value)


def _bars(e: Performance) -> Iterator[Widget]:
    if e.abstention:
        bars = [("Of the decided rows", e.abstention.accuracy, "right", "missed", "wrong")]
    elif e.positive is None:
        bars = [("Of all rows", e.metrics["accuracy"], "right", "missed", "wrong")]
    else:
        rest = ("quiet", "reviewed or cleared") if e.review else ("missed", "missed")
        bars = [
            ("Of the real cases", e.metrics["recall"], "flagged", *rest),
            ("Of the flagged rows", e.metrics["precision"], "real", "alarm", "false alarms"),
        ]
    for title, share, good, tone, bad in bars:
        if not math.isnan(share.value):
            parts = [("found", share.value, good), (tone, 1 - share.value, bad)]
            yield Widget("bar.html", {"title": title, "parts": parts})


def _counts(e: Performance) -> str:
    rows = counted(e.rows, "row")
    if has_only_flags(e) and e.confusion:
        real = int(e.confusion.tp)
        return f"Of {rows} that it flagged, {real:,} proved real. What it missed is unknown."
    role = "chose the threshold" if e.stability else "recalibrated it"
    opening = f"On the {rows} that {role} (face value)," if e.corrected else f"Of {rows}"
    if e.abstention:
        opening += f" it leaves {e.abstention.undecided:,} undecided. If made to decide them all,"
    if (c := e.confusion) is None:
        right = sum(row[place] for place, row in enumerate(e.matrix))
        return f"{opening} it gets {right:,} right and {e.rows - right:,} wrong."
    tp, fp, fn = int(c.tp), int(c.fp), int(c.fn)
    flags = f"{tp + fp:,}: {tp:,} rightly and {fp:,} wrongly" if tp + fp else "none"
    if e.review:
        sent = f"{opening} it flags {flags}. It sends {e.review.bands[1].rows:,} to review"
        if e.weighted:  # How many of those rows are real cases is known only by weight.
            return f"{sent}, and clears the rest."
        real = int(reviewed(e)[0])
        return f"{sent}, {real:,} of them real, and misses {counted(fn - real, 'real case')}."
    if e.abstention:
        return f"{opening} it flags {flags}, and passes over {counted(fn, 'real case')}."
    return f"{opening} it flags {flags}. It misses {counted(fn, 'real case')}."


def _saving(e: Performance, cost: TotalCost) -> str:
    parts = []
    for policy, total in (("no row", cost.flag_none), ("every row", cost.flag_all)):
        if math.isnan(saving := total.value - cost.decision.value):
            return ""
        verb = "save" if saving >= 0 else "lose"
        parts.append(f"{verb} {amount(abs(saving))} against flagging {policy}")
    return f"On {_as_many(e)}, expect to {' and '.join(parts)}."


def _as_many(e: Performance) -> str:
    if e.weighted:
        return f"new rows that weigh {amount(e.weighted.total)}"
    return counted(e.rows, "new row")


def _against_guessing(e: Performance) -> str:
    """Say whether the decision follows the truth by more than chance, which MCC measures."""
    shares, cost = _class_shares(e), e.total_cost
    if "mcc" not in e.metrics or not e.metrics["mcc"].low > 0:
        if cost and cost.decision.high < min(cost.flag_none.value, cost.flag_all.value):
            return "It beats guessing, by what its mistakes cost."
        return "These rows do not show that it beats guessing."
    if e.positive is not None:
        chance = percent(shares[e.positive])
        return f"It beats guessing: of rows flagged at random, {chance} would be real."
    guess = _commonest(e)
    always = f"always answering {name(guess)} gets {percent(shares[guess])} right"
    if e.metrics["accuracy"].value > shares[guess]:
        return f"It beats guessing: {always}."
    return f"It beats guessing at random, though {always}."


def _class_shares(e: Performance) -> dict[Label, float]:
    """Return each class's share of the rows in use."""
    if (share := e.prevalence) is not None:
        return {label: share if label == e.positive else 1 - share for label in e.labels}
    sizes = list(map(sum, tallies(e).matrix))
    total = sum(sizes)
    return {label: size / total for label, size in zip(e.labels, sizes, strict=True)}


def _commonest(e: Performance) -> Label:
    """Return the commonest class. A tie goes to flagging nothing."""
    shares = _class_shares(e)
    return max(shares, key=lambda label: (shares[label], label != e.positive))


def _guessing(e: Performance) -> Iterator[Block]:
    if has_only_flags(e):
        return
    guess = _commonest(e)
    if e.positive is None:
        known = sum(row[place] > 0 for place, row in enumerate(e.matrix))
        rows = [["Classes ever recognised", f"{known:,}", "1"]]
    else:
        blind = percent(float(guess == e.positive))
        rows = [
            ["Real cases flagged", percent(e.metrics["recall"].value), blind],
            ["Other rows flagged", percent(1 - e.metrics["specificity"].value), blind],
        ]
    right = e.metrics["accuracy"].value, _class_shares(e)[guess]
    rows.append(["Rows it gets right", *map(percent, right)])
    yield Table("", ["On new rows", "This model", f"Always {name(guess)}"], rows)
    yield Note(
        "Always giving the same answer needs no model, yet can be right for most rows. So judge a "
        "model by the mistakes that matter to you."
    )


def _costs(content: Content) -> Iterator[Block]:
    if (first := content.evaluation.total_cost) is None:
        return
    totals = {
        name(model.name) if model.name else "This decision": model.evaluation.total_cost.decision
        for model in content.entries
        if model.evaluation.total_cost
    }
    totals |= {"Flag no row": first.flag_none, "Flag all": first.flag_all}
    rows = [(title, _total(total)) for title, total in totals.items()]
    yield Table("", ["", "Total (95% interval)"], rows)
    prices = (content.comparison and content.comparison.priced_by) or content.evaluation.goal
    yield Note(f"All false alarms and missed cases are priced by {prices}.")


def _total(total: Estimate) -> Cell:
    """Write a total, and its interval with no more digits than it can claim."""
    low, high = (float(f"{end:.4g}") for end in (total.low, total.high))
    interval = f"{amount(min(low, total.value))} to {amount(max(high, total.value))}"
    return Cell(amount(total.value), interval)


def _bands(e: Performance) -> Iterator[Block]:
    if e.review is None:
        return
    rows = [
        (b.band, f"{b.rows:,}", figure(b.share, "flagged"), figure(b.positive_rate, "precision"))
        for b in e.review.bands
    ]
    yield Table("", ["Band", "Rows", "Share", "Real cases among them"], rows)
    if e.review.goal:
        yield f"The goal of the review is {goal_status(e.review.goal, e.review.floor)}."


def _undecided(e: Performance) -> Iterator[Block]:
    if (left := e.abstention) is None:
        return
    yield "All other figures count the undecided rows as if they had been decided."
    rows = [("Share of rows kept", left.kept), ("Accuracy on those", left.accuracy)]
    yield Table("", ["", "Value (95% interval)"], [(t, figure(v, "accuracy")) for t, v in rows])
    if left.goal:
        yield f"The goal of abstaining is {goal_status(left.goal, left.floor)}."
