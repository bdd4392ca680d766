"""One walk of one tree for TreeSHAP, by Gauss-Legendre quadrature.

Let each column be known with probability t. A column's Shapley value is the integral over [0, 1] of
the derivative of the expected score with respect to that column's own t. The integrand is a
polynomial of degree below the number of columns on a path, so half as many points give it exactly.

At a split, let z be the share of the bag that has passed the earlier tests of the split's column,
and r the share of the node's weight that goes left. The row's `gap` is 1 - r if it goes left, -r if
it goes right, and 0 if it failed one of those earlier tests. Then

    known = t / ((1 - t) z + t)   is the probability that the column is known, if they were passed,
    r + known * gap               is the probability of going left.

A node's `reach` is the probability of reaching it, times the weight of the point t. A walk carries
the reach down the tree, and each node's expected score back up. A split credits its column with

    reach * (the left child's score - the right child's) * gap * d known / dt.

All that is carried lies in [0, 1], which is why depth costs no accuracy. The points fill the lanes,
so a row takes the same steps alone and in a batch, where the rows share the work on each split.
"""

from typing import NamedTuple

import numpy as np

from ginigrove.forest.explain.node_shares import (
    IS_WALKED,
    LEFT_IS_WALKED,
    RIGHT_IS_WALKED,
    NodeShares,
)
from ginigrove.forest.nodes import goes_right, left_child, split_column
from ginigrove.runtime.jit.compile import inline, unsigned
from ginigrove.runtime.jit.lanes import WIDTH, Lanes, floats, load, store, where
from ginigrove.runtime.jit.pointers import Buffer, Float64s, Int64s, advance, aligned_zeros


class TreePath(NamedTuple):
    """The nodes from the root to the current one, and their siblings.

    A node's place is twice its depth, plus 1 if it is a right child. Its part of `carried` has a
    spare row first, and then holds each row's reach, which its score replaces on the way up. A node
    that is not walked keeps its one score in the spare row, and so takes little of the cache.
    """

    latest: Int64s  # For each origin, the last place that a test of it led to, or the root's.
    stack: Int64s  # An item is a place to go down from, or the complement of one to come up to.
    nodes: Int64s  # This and the next four have an item for each place.
    flags: Int64s  # The node's `NodeShares.flags`.
    origins: Int64s  # The origin that the node's parent tests.
    earlier: Int64s  # What `latest` held for the origin that the node itself tests.
    bag_passing: Float64s  # The share z that has passed every test of the parent's origin.
    row_passing: Float64s  # 1 for a row that has passed them, as places by padded rows.
    gaps: Float64s  # Places by padded rows.
    known: Float64s  # Places by points.
    slopes: Float64s  # The derivative d known / dt, as places by points.
    carried: Float64s  # Places by rows by points.


class Walk(NamedTuple):
    """What a walk reads and writes, apart from its path."""

    nodes: Buffer
    by_node: NodeShares
    points: Buffer
    point_weights: Buffer
    origins: Buffer  # The origin of each column.
    cells: Buffer  # What the tree's splits compare, as columns by padded rows.
    credits: Buffer  # Origins by rows by lanes. The lanes add up to a Shapley value.


def new_path(n_depths: int, n_rows: int, n_points: int, n_origins: int) -> TreePath:
    """Make room for the walk of some rows. It can be used again for each tree."""
    n_places = 2 * n_depths
    stack, nodes, flags, origins, earlier = np.zeros((5, n_places), np.int64)
    row_passing, gaps = aligned_zeros(np.float64, 2 * n_places * padded(n_rows)).reshape(2, -1)
    known, slopes = aligned_zeros(np.float64, 2 * n_places * n_points).reshape(2, -1)
    row_passing[:n_rows] = 1
    return TreePath(
        latest=np.zeros(n_origins, np.int64),
        stack=stack,
        nodes=nodes,
        flags=flags,
        origins=origins,
        earlier=earlier,
        bag_passing=np.ones(n_places),
        row_passing=row_passing,
        gaps=gaps,
        known=known,
        slopes=slopes,
        carried=aligned_zeros(np.float64, n_places * (n_rows + 1) * n_points),
    )


@inline
def padded(count: int) -> int:
    """Round a count up to whole lanes."""
    return (count + WIDTH - 1) // WIDTH * WIDTH


@inline
def walk_tree(walk: Walk, path: TreePath, n_rows: int, n_points: int) -> None:
    """Add the credits of one tree. A split is visited before its children and again after them."""
    flags, shares = walk.by_node
    for row in range(1, n_rows + 1):
        for point in range(0, n_points, WIDTH):
            store(path.carried, row * n_points + point, load(walk.point_weights, point))
    path.stack[0], path.flags[0], top = 0, flags[0], 0
    while top >= 0:
        place = path.stack[top]
        if place < 0:
            _come_up(walk, path, ~place, path.flags[~place], n_rows, n_points)
            top -= 1
            continue
        left, own_flags = _left_place(place), path.flags[place]
        left_node = left_child(walk.nodes[unsigned(path.nodes[place])])
        _go_down(walk, path, place, own_flags, n_rows, n_points)
        # Each child is set up both to stand as a leaf and to be walked, which saves a branch.
        for side in range(2):
            spare_row = advance(path.carried, (left + side) * (n_rows + 1) * n_points)
            for point in range(0, n_points, WIDTH):
                store(spare_row, point, shares[left_node + side])
        if own_flags == IS_WALKED:  # Neither child is walked.
            _come_up(walk, path, place, own_flags, n_rows, n_points)
            top -= 1
            continue
        path.stack[top] = ~place
        for side in range(2):
            path.nodes[left + side] = left_node + side
            path.flags[left + side] = flags[left_node + side]
            path.stack[top + 1] = left + side
            top += own_flags & (RIGHT_IS_WALKED if side else LEFT_IS_WALKED) > 0


@inline
def _row_steps(flags: int, n_points: int) -> tuple[int, int]:
    """Return how far apart the rows of each child lie in `carried`, or 0 if it is not walked."""
    return (flags & LEFT_IS_WALKED > 0) * n_points, (flags & RIGHT_IS_WALKED > 0) * n_points


@inline
def _left_place(place: int) -> int:
    """Return the place of a node's left child."""
    return (place | 1) + 1


@inline
def _by_lanes(terms: Buffer, place: int, n_points: int) -> tuple[Lanes, Lanes]:
    """Load a place's first and last lanes of terms, so that a loop can keep them in registers."""
    return load(terms, place * n_points), load(terms, (place + 1) * n_points - WIDTH)


@inline
def _go_down(
    walk: Walk, path: TreePath, place: int, flags: int, n_rows: int, n_points: int
) -> None:
    """Test the rows, and divide the reach of a split between its children."""
    left, right, width = _left_place(place), _left_place(place) + 1, padded(n_rows)
    split, share = walk.nodes[unsigned(path.nodes[place])], walk.by_node.shares[path.nodes[place]]
    column = split_column(split)
    origin = walk.origins[column]
    path.latest[path.origins[place]] = place
    earlier = path.earlier[place] = path.latest[origin]
    path.origins[left] = path.origins[right] = origin

    z = path.bag_passing[earlier]
    path.bag_passing[left], path.bag_passing[right] = z * share, z * (1.0 - share)
    for point in range(0, n_points, WIDTH):
        t = load(walk.points, point)
        inverse = 1.0 / ((1.0 - t) * z + t)
        store(path.known, place * n_points + point, t * inverse)
        store(path.slopes, place * n_points + point, z * inverse * inverse)

    for row in range(0, width, WIDTH):
        cells = load(walk.cells, column * width + row)
        passed = load(path.row_passing, earlier * width + row)
        passes_right = where(goes_right(split, cells), passed, 0.0)
        passes_left = passed - passes_right
        store(path.row_passing, left * width + row, passes_left)
        store(path.row_passing, right * width + row, passes_right)
        store(path.gaps, place * width + row, passes_left - passed * share)

    if flags == IS_WALKED:
        return  # Neither child is walked, so neither needs its reach.
    left_step, right_step = _row_steps(flags, n_points)
    size = (n_rows + 1) * n_points
    own = advance(path.carried, place * size)
    lefts, rights = advance(path.carried, left * size), advance(path.carried, right * size)
    known = _by_lanes(path.known, place, n_points)
    for row in range(1, n_rows + 1):
        gap = path.gaps[place * width + row - 1]
        for point in range(0, n_points, WIDTH):
            reach = load(own, row * n_points + point)
            left_reach = reach * (share + known[point // WIDTH] * gap)
            store(lefts, row * left_step + point, left_reach)
            store(rights, row * right_step + point, reach - left_reach)


@inline
def _come_up(
    walk: Walk, path: TreePath, place: int, flags: int, n_rows: int, n_points: int
) -> None:
    """Credit a split's origin, and work out the split's expected score from its children's."""
    left, right = _left_place(place), _left_place(place) + 1
    origin, share = path.origins[left], walk.by_node.shares[path.nodes[place]]
    path.latest[origin] = path.earlier[place]
    size = (n_rows + 1) * n_points
    own = advance(path.carried, place * size)
    lefts, rights = advance(path.carried, left * size), advance(path.carried, right * size)
    left_step, right_step = _row_steps(flags, n_points)
    known, slopes = _by_lanes(path.known, place, n_points), _by_lanes(path.slopes, place, n_points)
    for row in range(1, n_rows + 1):
        gap = path.gaps[place * padded(n_rows) + row - 1]
        credit = floats(-0.0)  # The compiler may drop the addition of -0.0, but not that of 0.0.
        for point in range(0, n_points, WIDTH):
            item = row * n_points + point
            right_score = load(rights, row * right_step + point)
            difference = load(lefts, row * left_step + point) - right_score
            credit = credit + load(own, item) * slopes[point // WIDTH] * difference
            store(own, item, right_score + (share + known[point // WIDTH] * gap) * difference)
        item = (origin * n_rows + row - 1) * WIDTH
        store(walk.credits, item, load(walk.credits, item) + gap * credit)
