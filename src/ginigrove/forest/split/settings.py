"""How a tree is grown, as plain numbers."""

from typing import NamedTuple

UNLIMITED = 2**62


class Settings(NamedTuple):
    max_features: int
    max_depth: int = UNLIMITED
    min_split_rows: int = 2  # rows are distinct in-bag rows
    min_leaf_rows: int = 1
    min_leaf_share: float = 0.0  # of the tree's weight
    min_decrease: float = 0.0  # in Gini, times the node's share of the tree's weight
    max_ordered_levels: int = UNLIMITED  # a category with more keeps its levels in sorted order


class ExtraSettings(NamedTuple):
    """The settings that most fits leave alone."""

    is_entropy: bool = False
    directions: tuple[int, ...] | None = None  # the monotonic constraint on each column
    max_leaves: int | None = None
    leaf_cost: float = 0.0  # scikit-learn's `ccp_alpha`


class SearchPaths(NamedTuple):
    """The sizes at which each search is used. All find the same cut, so only the speed changes.

    The defaults are measured; the tests set other values to force each path.
    """

    max_packed_draws: int = 2**21 - 1  # above it, two classes are searched like many
    max_compare_work: int = 800  # rows * blocks of candidates
    free_blocks: int = 2  # many classes: so many blocks cost no more than a histogram
    weighted_blocks: int = 6  # that a block costs as much as, where rows have weights
    min_count_rows: int = 64  # from here on, a few-valued column is counted without gathering
    max_sort_rows: int = 32  # many classes: up to here, sort without making buckets
    min_bucket_bits: int = 5
    max_bucket_bits: int = 10
    bucket_growth: int = 4  # bucket bits are half of this plus the bits of the node's size
    max_exact_buckets: int = 4096
    cells_a_row: int = 4  # many classes: in a histogram that has a bucket per rank
    sparse_row_cost: float = 3.0  # of reading a stored cell by row, where by column is 1
    least_block_rows: int = 8192  # the smallest of the `blocks`
    block_growth: int = 8  # from one of those to the next
    max_quadratic_sort: int = 112  # above it, radix sort
