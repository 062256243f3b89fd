"""Reads a run's database."""

from typing import Any

import duckdb

from memrig.errors import MemrigError
from memrig.run_folder import RunFolder


def select(run: RunFolder, sql: str) -> tuple[list[str], list[tuple[Any, ...]]]:
    """A query's column names and rows."""
    run.require()
    if not run.database.is_file():
        raise MemrigError(f"{run.root} has no results yet.", "Finish the run with `memrig run`.")
    try:
        offline: dict[str, Any] = {"autoinstall_known_extensions": False}
        with duckdb.connect(run.database, read_only=True, config=offline) as database:
            result = database.execute(sql)
            return [column[0] for column in result.description or []], result.fetchall()
    except duckdb.Error as error:
        raise MemrigError(
            f"{run.database}: {error}",
            "Correct the query. `SHOW TABLES` lists the tables and `DESCRIBE scores` shows one.",
        ) from error
