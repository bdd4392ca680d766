"""`Model`, its decision, and its file."""

from functools import partial

from ginigrove.pickles import moved_object

__getattr__ = partial(moved_object, "workflow.model")
