"""The live files of a Delta Lake table, whose folder also keeps the files that it has removed."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import printable

LOG_FOLDER = "_delta_log"
# A table may declare these. The first two are refused only where they are in use.
_KNOWN_FEATURES = {"deletionVectors", "columnMapping", "timestampNtz", "vacuumProtocolCheck"}


def live_files(folder: Path) -> dict[Path, dict[str, str | None]]:
    """Each file of the table's latest version, with the values of its partition columns."""
    live: dict[str, dict[str, Any]] = {}
    features, settings = set[str](), dict[str, str]()
    try:
        for actions in _versions(folder):
            for action in actions:
                live.pop((action.get("remove") or {}).get("path", ""), None)
            for action in actions:
                if added := action.get("add"):
                    live[added["path"]] = added
                if protocol := action.get("protocol"):
                    features = set(protocol.get("readerFeatures") or ())
                if about := action.get("metaData"):
                    settings = _as_dict(about.get("configuration"))
    except InputError:
        raise
    except (ValueError, KeyError, AttributeError, pl.exceptions.PolarsError) as error:
        raise _refusal(folder, "its log is damaged") from error
    if any(added.get("deletionVector") for added in live.values()):
        raise _refusal(folder, "it marks deleted rows with deletion vectors")
    if settings.get("delta.columnMapping.mode", "none") != "none":
        raise _refusal(folder, "it uses column mapping")
    if unknown := sorted(features - _KNOWN_FEATURES):
        raise _refusal(folder, f"it uses the feature {printable(unknown[0])}")
    names = {unquote(path): added for path, added in live.items()}
    if any(":/" in name or name.startswith("/") or ".." in Path(name).parts for name in names):
        raise _refusal(folder, "its files lie outside its folder")
    return {folder / name: _as_dict(added.get("partitionValues")) for name, added in names.items()}


def _versions(folder: Path) -> Iterator[list[dict[str, Any]]]:
    """The actions of the last checkpoint, and then those of each later commit."""
    log = folder / LOG_FOLDER
    commits = {int(file.stem): file for file in log.glob("[0-9]" * 20 + ".json")}
    checkpoints = sorted(log.glob("[0-9]" * 20 + ".checkpoint.parquet"))
    start = int(checkpoints[-1].name[:20]) + 1 if checkpoints else 0
    if checkpoints:
        yield pl.read_parquet(checkpoints[-1].read_bytes()).to_dicts()
    for version in range(start, max(commits, default=0) + 1):
        if version not in commits:
            raise _refusal(folder, f"its log lacks version {version}")
        lines = commits[version].read_bytes().splitlines()
        yield [json.loads(line) for line in lines if line.strip()]


def _as_dict(pairs: Any) -> dict[str, Any]:
    """A map of the log, which a checkpoint may store as a list of keys and values."""
    if isinstance(pairs, list):
        return {pair["key"]: pair["value"] for pair in pairs}
    return dict(pairs or {})


def _refusal(folder: Path, reason: str) -> InputError:
    return InputError(
        f"Cannot read the Delta Lake table {printable(str(folder))}, because {reason}. "
        "Read it with polars.read_delta, or save it as plain Parquet."
    )
