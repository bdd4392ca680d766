from tests.report.helpers import run  # noqa: F401
