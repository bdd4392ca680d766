"""How a tree is grown, as plain numbers."""

from typing import NamedTuple

UNLIMITED = 2**62


class Settings(NamedTuple):
    max_features: int
    max_depth: int = UNLIMITED
    min_split_rows: int = 2  # These rows are distinct rows of the bag.
    min_leaf_rows: int = 1
    min_leaf_share: float = 0.0  # It is a share of the tree's weight.
    min_decrease: float = 0.0  # The fall in Gini, times the node's share of the tree's weight.
    max_ordered_levels: int = UNLIMITED  # A category with more levels keeps them in sorted order.
    # Where a node has no missing value, draw a side for one. Otherwise it takes the larger child.
    draws_missing_side: bool = False


class ExtraSettings(NamedTuple):
    """The settings that most fits leave alone."""

    is_entropy: bool = False
    directions: tuple[int, ...] | None = None  # The monotonic constraint on each column.
    max_leaves: int | None = None
    leaf_cost: float = 0.0  # This is scikit-learn's `ccp_alpha`.


class SearchPaths(NamedTuple):
    """The sizes at which each search is used. All find the same cut, so only the speed changes.

    The defaults are measured; the tests set other values to force each path.
    """

    max_packed_draws: int = 2**21 - 1  # With more draws, two classes are searched like many.
    max_compare_work: int = 800  # It is measured in rows * blocks of candidates.
    free_blocks: int = 2  # With many classes, so many blocks cost no more than a histogram.
    weighted_blocks: int = 6  # Where rows have weights, a block costs as much as so many.
    min_count_rows: int = 64  # From here on, a few-valued column is counted without gathering.
    max_sort_rows: int = 32  # With many classes, so few rows are sorted without buckets.
    min_bucket_bits: int = 5
    max_bucket_bits: int = 10
    bucket_growth: int = 4  # The bucket bits are half of this plus the bits of the node's size.
    max_exact_buckets: int = 4096
    cells_a_row: int = 4  # With many classes, this bounds a histogram that has a bucket a rank.
    sparse_row_cost: float = 3.0  # The cost of reading a stored cell by row, where by column is 1.
    least_block_rows: int = 8192  # The size of the smallest of the `blocks`.
    block_growth: int = 8  # Each tier of blocks is so many times as large as the last.
    max_quadratic_sort: int = 112  # More rows are sorted by radix.
