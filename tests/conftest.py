import os

# A model file holds the time of its training, and many tests compare files.
os.environ["SOURCE_DATE_EPOCH"] = "1800000000"


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no worker is left to finish one alone."""
    items.sort(key=lambda item: item.path.name not in ("test_bounds.py", "test_cluster.py"))
