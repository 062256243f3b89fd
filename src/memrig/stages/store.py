"""Merges every shard into the run's Parquet tables, and builds the database from them."""

import platform
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import duckdb
import pyarrow as pa

from memrig import answers, records
from memrig.files import atomic
from memrig.identity import canonical_json
from memrig.plan import STAGE_VERSIONS, Plan
from memrig.run_folder import FORMAT

_PACKAGES = (
    *("memrig", "av", "duckdb", "great-expectations", "numpy", "openai"),
    *("opencv-python-headless", "pyarrow", "pybullet", "scipy", "snakemake"),
)
# Shards may each have recorded the same row of these.
_REPEATED = (records.STIMULI, records.FRAMES, records.PROVENANCE)
_VIEWS = {
    "clip_metrics": """
        SELECT evaluation, system, protocol, items.spec ->> 'clip_id' AS clip_id,
               metric, value, item_values.problem
        FROM item_values JOIN items USING (evaluation, protocol, item_id)
        WHERE (items.spec ->> 'clip_id') IS NOT NULL""",
    "problems": """
        SELECT evaluation, system, item_id, error AS problem FROM responses WHERE error IS NOT NULL
        UNION SELECT evaluation, system, item_id, problem FROM videos WHERE problem IS NOT NULL
        UNION SELECT evaluation, system, item_id, problem FROM item_values
              SEMI JOIN videos USING (evaluation, system, item_id) WHERE problem IS NOT NULL""",
    "token_use": """
        SELECT evaluation, coalesce(judge, system) AS system, count(*) AS requests,
               sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens
        FROM responses WHERE outcome <> 'error' GROUP BY ALL""",
}


def run(plan: Plan, job: str, output: Path) -> None:
    shards = plan.inputs("store", job)
    with atomic(plan.run.tables) as tables:
        records.PROVENANCE.write(tables, [{"key": k, "value": v} for k, v in _provenance(plan)])
        for table in records.ALL:
            merged = table.read([*shards, tables])
            table.seal(tables, _distinct(merged, table.key) if table in _REPEATED else merged)
    with duckdb.connect(output) as database:
        for table in records.ALL:
            database.register("sealed", table.read([plan.run.tables]))
            database.execute(f"CREATE TABLE {table.name} AS FROM sealed")
        for name, query in _VIEWS.items():
            database.execute(f"CREATE VIEW {name} AS {query}")


def _distinct(table: pa.Table, key: list[str]) -> pa.Table:
    ordered = table.sort_by([(column, "ascending") for column in table.column_names])
    return ordered.filter(pa.array(~ordered.select(key).to_pandas().duplicated(), pa.bool_()))


def _provenance(plan: Plan) -> Iterator[tuple[str, str]]:
    yield "format", str(FORMAT)
    yield "config", canonical_json(plan.config.as_json(defaults=True))
    yield "version.python", platform.python_version()
    yield "version.extractor", str(answers.VERSION)
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            yield f"version.{package}", metadata.version(package)
    for stage, version in STAGE_VERSIONS.items():
        yield f"version.stage.{stage}", str(version)
    for evaluation in plan.config.evaluations.values():
        name, settings = evaluation.benchmark_name, evaluation.settings
        yield f"version.{name}.items", str(settings.version)
        yield f"version.{name}.scorer", str(settings.scorer_version)
