"""A large table's node, copied so that its subtree reads neighbouring memory.

The rows of a deep node lie far apart, and each rank then costs a cache miss. So the first node that
fits a block is copied there, column by column, and its descendants read the block. There are tiers
of blocks, since the rows of a descendant soon lie far apart in a large block too.

A row is copied in words of four bytes, so a block's column holds up to four of the table's.
"""

from typing import NamedTuple

import numpy as np

from ginigrove.forest.split.ranking import CopiedColumns, RankedColumns
from ginigrove.forest.split.settings import SearchPaths
from ginigrove.runtime.jit.compile import inline, routine
from ginigrove.runtime.jit.lanes import WIDTH, gather_words, lane_numbers, store
from ginigrove.runtime.jit.pointers import Buffer, Int32s, Int64s, UInt8s, advance, aligned_zeros

_ROWS_IN_CACHE = 128


class Blocks(NamedTuple):
    most_rows: Int64s  # Each tier's most rows, ascending, and then more than the table has.
    n_tiers: int
    n_words: int  # The number of words in a row.
    words: Int32s
    ranks: UInt8s  # This is the memory of `words`, as bytes.
    word_start: Int64s  # Where each word of each tier begins in `words`.
    start: Int64s  # Where each column of each tier begins in `ranks`.
    first_held: Int64s  # For each tier, where in the bag the node that it holds begins.
    places: Int32s  # The place of each item of the bag, as in `Node`.


def new_blocks(ranked: RankedColumns, n_rows: int, paths: SearchPaths) -> Blocks:
    sizes = paths.least_block_rows * float(paths.block_growth) ** np.arange(32)
    sizes = sizes[(sizes <= n_rows // 2) & (ranked.row_log > 0)].astype(np.int64)
    n_words = int(ranked.offset.max(initial=0)) // 4 + 1
    lengths = np.repeat(sizes + 2 * WIDTH, n_words)
    words = aligned_zeros(np.int32, lengths.sum() + 1)
    word_start = (np.cumsum(lengths) - lengths).reshape(-1, n_words)
    start = 4 * word_start[:, ranked.offset // 4] + ranked.offset % 4
    return Blocks(
        most_rows=np.append(sizes, n_rows + 1),
        n_tiers=len(sizes),
        n_words=n_words,
        words=words,
        ranks=words.view(np.uint8),
        word_start=word_start.ravel(),
        start=start.ravel(),
        first_held=np.empty_like(sizes),
        places=np.zeros(n_rows + 2 * WIDTH if len(sizes) else 0, np.int32),
    )


@inline
def tier_of(size: int, blocks: Blocks) -> int:
    """Return the tier of a node with so many rows, or `n_tiers` if it is too large for any."""
    tier = 0
    while size > blocks.most_rows[tier]:
        tier += 1
    return tier


@inline
def block_columns(tier: int, n_columns: int, blocks: Blocks) -> CopiedColumns:
    return CopiedColumns(blocks.ranks, advance(blocks.start, tier * n_columns), 2)


@routine
def fill_block(
    tier: int, rows: Buffer, places: Buffer, size: int, ranked: RankedColumns, blocks: Blocks
) -> None:
    """Copy the rows' ranks, and note their places. Like `divide`, it writes past the node."""
    for first in range(0, size, _ROWS_IN_CACHE):
        for word in range(blocks.n_words):
            source = advance(ranked.by_row, 4 * word)
            target = advance(blocks.words, blocks.word_start[tier * blocks.n_words + word])
            for start in range(first, min(first + _ROWS_IN_CACHE, size), WIDTH):
                store(target, start, gather_words(source, rows, start, ranked.row_log))
    for start in range(0, size, WIDTH):
        store(places, start, lane_numbers() + start)
