"""The one list of the kinds of warning."""

from enum import StrEnum, auto


class Code(StrEnum):
    """The stable name of a kind of warning. It equals its own name in lower case.

    Model files hold codes, so none may be removed. The manual explains each under "Warnings".
    """

    __repr__ = str.__repr__

    # The file.
    ASSUMED_ENCODING = auto()
    CLOSING_ROWS = auto()
    OTHER_SHEETS = auto()
    RAGGED_ROWS = auto()
    RENAMED_COLUMN = auto()
    SKIPPED_CELLS = auto()
    SKIPPED_FILE = auto()
    SKIPPED_ROWS = auto()

    # The columns and their cells.
    ASSUMED_FORMAT = auto()
    CHANGED_COLUMNS = auto()
    DRIFT = auto()
    EXTRA_COLUMNS = auto()
    IDENTIFIER = auto()
    MANY_COLUMNS = auto()
    MATCHED_COLUMN = auto()
    MATCHED_SPELLING = auto()
    MISSING_KEY = auto()
    MISSING_VALUE = auto()
    SPARSE_LEVELS = auto()
    UNPARSED_VALUE = auto()
    UNSEEN_CATEGORY = auto()
    UNUSABLE_COLUMN = auto()

    # The rows and their labels.
    DUPLICATES = auto()
    FEW_GROUPS = auto()
    FEW_POSITIVES = auto()
    FREQUENCY_TABLE = auto()
    GROUPED = auto()
    LATE_LABELS = auto()
    LEAKAGE = auto()
    MARKER_AS_CLASS = auto()
    MISSING_TARGET = auto()
    ONE_CLASS = auto()
    SELECTIVE_LABELS = auto()
    SINGLE_ROW_CLASS = auto()
    TRAINING_ROWS = auto()
    UNWEIGHTED = auto()

    # The fit.
    CROSS_VALIDATED = auto()
    NOT_CONVERGED = auto()
    PARTITIONED = auto()
    SMALL_BAGS = auto()
    UNSCORED_ROWS = auto()
    UNUSED_OPTION = auto()

    # The decision and its figures.
    BUDGET_TIES = auto()
    FEW_ERRORS = auto()
    FLAG_RATE = auto()
    FLAGS_ALL = auto()
    FLAGS_NONE = auto()
    FLOOR_MISSED = auto()
    FLOOR_UNSUPPORTED = auto()
    INVERTED_SCORES = auto()
    NEVER_PREDICTED = auto()
    NO_SIGNAL = auto()
    REVIEW_ALL = auto()
    REVIEW_EMPTY = auto()
    SHORT_PERIOD = auto()
    WITHIN_BUDGET = auto()

    # Monitoring and export.
    COARSE_PROFILE = auto()
    FEW_ROWS = auto()
    FLOAT32 = auto()
