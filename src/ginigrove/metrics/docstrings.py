"""The description of each parameter that the public metrics share, written once."""

import inspect
from collections.abc import Callable
from typing import TypeVar

Function = TypeVar("Function", bound=Callable[..., object])

# For each parameter's name, this gives its type and then its description.
_PARAMETERS = {
    "y_true": ("array-like of shape (n_samples,)", "True labels, all of one type."),
    "y_pred": ("array-like of shape (n_samples,)", "Predicted labels."),
    "y1": ("array-like of shape (n_samples,)", "One rater's labels."),
    "y2": ("array-like of shape (n_samples,)", "The other rater's labels."),
    "y_score": ("array-like", "The positive class's scores. Areas also take a column a class."),
    "y_proba": ("array-like", "The positive class's probability a row, or a column a class."),
    "sample_weight": ("array-like of shape (n_samples,)", "The rows' weights, 0 or more."),
    "labels": ("list", "The classes, in order: those to count, or those of the score columns."),
    "pos_label": ("label", "The positive class, of two."),
    "average": ("str or None", "'macro', 'micro' or 'weighted' mean; None for every class."),
    "zero_division": ("{'warn', 0, 1, nan}", "What 0/0 counts as. 'warn' is 0, with a warning."),
    "drop_intermediate": ("bool", "Leave out points that do not change the curve's shape."),
    "beta": ("float", "How many times as much recall counts as precision."),
    "adjusted": ("bool", "Rescale so that chance is 0."),
    "weights": ("{'linear', 'quadratic', None}", "Penalise disagreement by distance in `labels`."),
    "replace_undefined_by": ("float", "The result where chance alone gives full agreement."),
    "max_fpr": ("float", "Take the standardised area up to this false positive rate."),
    "multi_class": ("{'raise', 'ovr', 'ovo'}", "Each class against the rest, or each pair."),
    "scale_by_half": ("bool or 'auto'", "Halve the loss. 'auto' does so for two classes."),
    "counts": ("array-like", "A count or weight for each class. Several nodes are one a row."),
    "left": ("array-like", "One child's count or weight for each class."),
    "right": ("array-like", "The next child's. Series or frames are matched by class."),
    "others": ("array-like", "Those of any further children, an argument each."),
    "warn_for": ("collection of str", "Which of 'precision', 'recall' and 'f-score' may warn."),
    "target_names": ("list of str", "A name to show for each of the classes, in their order."),
    "digits": ("int", "The decimals to print."),
    "output_dict": ("bool", "Give the unrounded figures as a dict, and not as text."),
    "normalize": ("bool", "Take the mean over rows, not the sum."),
}


def documented(returns: str, **own: tuple[str, str]) -> Callable[[Function], Function]:
    """Put numpydoc's Parameters and Returns before a docstring's Examples."""

    def decorate(function: Function) -> Function:
        lines = ["Parameters", "----------"]
        for name, parameter in inspect.signature(function).parameters.items():
            kind, meaning = (_PARAMETERS | own)[name]
            if parameter.default is not parameter.empty:
                kind += f", default={parameter.default!r}"
            lines += [f"{name} : {kind}", f"    {meaning}"]
        lines += ["", "Returns", "-------", returns, "", "Examples"]
        function.__doc__ = (inspect.getdoc(function) or "").replace("Examples", "\n".join(lines))
        return function

    return decorate
