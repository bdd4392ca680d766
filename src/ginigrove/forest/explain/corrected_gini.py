"""The part of each split's decrease in Gini that holds up on rows the tree never saw.

A split decreases Gini by L * R / (L + R) * (gap . gap), where L and R weigh the children and gap is
the difference between their class shares. The search picks the split with the largest gap, so even
noise scores above zero. Here L, R and one of the two gaps come from out-of-bag rows. Where a column
says nothing of the class within a node, those rows' labels fall on either side at random, and the
expected decrease is exactly zero, whatever weights the classes have.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.explain.cells import Outline
from ginigrove.forest.trees import Trees
from ginigrove.runtime.jit.compile import kernel
from ginigrove.runtime.jit.lanes import WIDTH, floats, lane_sum, load, store
from ginigrove.runtime.jit.pointers import Buffer, pointers


class _Tally(NamedTuple):
    """Subtrees wait on a stack for their parent, so memory is depth * classes."""

    stride: int  # classes, rounded up to whole lanes
    labels: Buffer  # by out-of-bag row
    leaves: Buffer
    class_weights: Buffer  # of one out-of-bag row
    first_row: Buffer  # by node: a list of its rows, which -1 ends
    next_row: Buffer
    seen: Buffer  # stack by classes: the bag's weight
    unseen: Buffer  # likewise, out of bag
    unseen_totals: Buffer
    decreases: Buffer  # by column


def corrected_gini(
    tree: Trees, shape: Outline, leaves: Buffer, labels: Buffer, n_columns: int, n_classes: int
) -> NDArray[np.float64]:
    """By column, as shares of the tree's uncorrected decrease, from its out-of-bag rows."""
    # Weigh those rows to the bag's class shares, which balanced bagging and sampling both change.
    in_bag = np.bincount(tree.entry_class, tree.entry_weight, n_classes)
    class_weights = in_bag / np.maximum(np.bincount(labels, minlength=n_classes), 1)
    stride, height = -(-n_classes // WIDTH) * WIDTH, int(shape.depths.max()) + 1
    seen, unseen = np.empty((2, height * stride))
    tally = _Tally(
        stride, labels, leaves, class_weights, np.full(len(tree.nodes), -1, np.int32),
        np.empty_like(leaves), seen, unseen, np.empty(height), np.zeros(n_columns),
    )  # fmt: skip
    uncorrected = _add_decreases(tree, shape, tally)
    return tally.decreases / uncorrected if uncorrected else tally.decreases


@kernel
def _add_decreases(tree: Trees, shape: Outline, tally: _Tally) -> float:
    n_rows, top, uncorrected = len(tally.labels), 0, 0.0
    tree, shape, tally = pointers(tree), pointers(shape), pointers(tally)
    for row in range(n_rows):
        tally.next_row[row] = tally.first_row[tally.leaves[row]]
        tally.first_row[tally.leaves[row]] = row
    for turn in range(len(tree.nodes) - 1, -1, -1):
        place = shape.order[turn]
        node = tree.nodes[np.uint32(place)]
        if node.child < 0:
            first, total, row = top * tally.stride, 0.0, tally.first_row[place]
            for start in range(first, first + tally.stride, WIDTH):
                store(tally.seen, start, 0.0)
                store(tally.unseen, start, 0.0)
            for entry in range(node.slot, node.slot - node.child):
                tally.seen[first + tree.entry_class[entry]] = tree.entry_weight[entry]
            while row >= 0:
                tally.unseen[first + tally.labels[row]] += tally.class_weights[tally.labels[row]]
                total += tally.class_weights[tally.labels[row]]
                row = tally.next_row[row]
            tally.unseen_totals[top] = total
            top += 1
            continue
        # The left child is on top of the stack, and their sum replaces the right one.
        top -= 1
        left, right = shape.weights[node.child], shape.weights[node.child + 1]
        new_left, new_right = tally.unseen_totals[top], tally.unseen_totals[top - 1]
        over_left, over_right, squares, products = 1 / left, 1 / right, floats(0), floats(0)
        for start in range((top - 1) * tally.stride, top * tally.stride, WIDTH):
            on_left, on_right = load(tally.seen, start + tally.stride), load(tally.seen, start)
            gap = on_left * over_left - on_right * over_right
            store(tally.seen, start, on_left + on_right)
            on_left, on_right = load(tally.unseen, start + tally.stride), load(tally.unseen, start)
            store(tally.unseen, start, on_left + on_right)
            squares = squares + gap * gap
            products = products + gap * (on_left * new_right - on_right * new_left)
        uncorrected += lane_sum(squares) * left / (left + right) * right
        tally.unseen_totals[top - 1] = new_left + new_right
        tally.decreases[node.slot >> 1] += lane_sum(products) / max(new_left + new_right, 1e-300)
    return uncorrected
