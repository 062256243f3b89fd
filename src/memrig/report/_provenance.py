"""What was run, on what, and which gates it passed. Paths and addresses stay out."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from memrig import records
from memrig.report._grids import Cell, Grid
from memrig.report._results import Results, grouped

_PLACE = re.compile(r"[/~]|[A-Za-z]:\\|\w+://")
# They decide how work is shared out, and no result.
_SCHEDULING = {"shards", "concurrency", "timeout", "cache_mb", "measure_shards"}


def _shown(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_shown, value))
    if isinstance(value, str):
        return "(a path or address)" if _PLACE.match(value) else value
    return json.dumps(value)


def flattened(settings: Mapping[str, Any], show: Callable[[Any], str] = _shown) -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, value in sorted(settings.items()):
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": text for inner, text in flattened(value, show).items()}
        elif value is not None:
            flat[key] = show(value)
    return flat


def gates(results: Results) -> Grid:
    """The table holds only checks that passed, because one that fails stops the run."""
    checks = records.CHECKS.rows([results.tables])
    rows = [(check["gate"], check["description"], f"{check['rows']:,}") for check in checks]
    return _grid(["After", "Expected, and found", "Rows"], rows, labels=2)


def provenance(results: Results) -> Iterator[tuple[str, Grid]]:
    config = results.config
    systems = [row for n, s in config.get("systems", {}).items() for row in _system(n, s)]
    run = {key: value for key, value in config.items() if not isinstance(value, dict)}
    evaluations = [row for e in results.evaluations for row in _settings(e.name, e.settings)]
    files = grouped(records.ASSETS.rows([results.tables]), lambda row: (row["kind"], row["asset"]))
    assets = [
        (_shown(asset), kind, own[0]["revision"] or "", own[0]["licence"] or "", str(len(own)))
        for (kind, asset), own in files.items()
    ]
    facts = [(f["key"], _shown(f["value"])) for f in results.facts if f["key"] != "config"]
    grids = {
        "Systems": _grid(["System", "Key", "Value"], systems),
        "Settings": _grid(["Of", "Key", "Value"], [*_settings("the run", run), *evaluations]),
        "Models and datasets": _grid(["Asset", "Kind", "Revision", "Licence", "Files"], assets, 4),
        "Versions and identities": _grid(["Key", "Value"], facts),
    }
    return ((title, grid) for title, grid in grids.items() if grid.rows)


def _system(name: str, settings: Mapping[str, Any]) -> Iterator[tuple[str, str, str]]:
    """Options and arguments are free-form, and may hold a secret. A scripted player's can't."""
    if settings.get("backend") != "scripted":
        nested = [key for key, value in settings.items() if isinstance(value, dict | list)]
        settings = {**settings, **{key: "(set)" if settings[key] else None for key in nested}}
    return _settings(name, settings)


def _settings(owner: str, settings: Mapping[str, Any]) -> Iterator[tuple[str, str, str]]:
    kept = flattened({key: value for key, value in settings.items() if key not in _SCHEDULING})
    return (("" if at else owner, *setting) for at, setting in enumerate(kept.items()))


def _grid(header: list[str], rows: Iterable[Iterable[str]], labels: int | None = None) -> Grid:
    return Grid("", "", header, labels or len(header), [list(map(Cell, row)) for row in rows])
