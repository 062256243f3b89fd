"""What the Snakefile and its rules ask of memrig, so that they stay short."""

import shlex
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memrig import shipped
from memrig.config import load_config
from memrig.errors import MemrigError
from memrig.plan import STAGE_VERSIONS, Plan, split_shard
from memrig.prepare import prepare
from memrig.systems.base import Needs

# -P keeps the run's folder off the import path.
MEMRIG = f"{shlex.quote(sys.executable)} -P -m memrig"


@dataclass(frozen=True)
class Workflow:
    plan: Plan
    lock: object = None  # held for as long as Snakemake runs

    @classmethod
    def start(cls, snakemake: Any, options: Mapping[str, Any]) -> "Workflow":
        """Plans the run, unless `memrig run` or this job's controller already has."""
        snakemake.register_resource("local_gpus", 1)
        try:
            if options.get("planned") or not snakemake.is_main_process:
                return cls(Plan.of_run(Path.cwd()))
            *others, path = snakemake.overwrite_configfiles or [shipped.CONFIGS / "demo.yaml"]
            if others or set(snakemake.config_settings.config) - {"out"}:
                raise MemrigError(
                    "memrig takes one `--configfile`, and only `out` from `--config`.",
                    "Put every other setting in the config file.",
                )
            folder = Path(str(options["out"])) if "out" in options else None
            return cls(*prepare(load_config(Path(path)), folder))
        except MemrigError as error:
            sys.exit(f"Error: {error}")

    @property
    def folder(self) -> str:
        return str(self.plan.run.root)

    def everything(self) -> list[str]:
        """Each job's output is a target, so that one which was discarded is made again."""
        return self._relative(self.plan.outputs(*STAGE_VERSIONS))

    def inputs(self, stage: str) -> Callable[[Any], list[str]]:
        return lambda wildcards: self._relative(
            self.plan.inputs(stage, wildcards.get("job", "all"))
        )

    def gates_before(self, stage: str) -> list[str]:
        return self._relative(self.plan.gates_before(stage))

    def version(self, stage: str) -> int:
        return STAGE_VERSIONS[stage]

    def threads(self, wildcards: Any) -> int:
        return self._needs(wildcards).threads

    def gpus(self, wildcards: Any) -> int:
        """Systems that use this machine's GPUs take turns."""
        return int(bool(self._needs(wildcards).gpus and shutil.which("nvidia-smi")))

    def show_scores(self) -> None:
        if self.lock and self.plan.run.database.exists():
            from memrig.summary import show_scores

            show_scores(self.plan.run)

    def show_failures(self) -> None:
        if self.lock and (failures := self.plan.run.read_failures()):
            print(f"\nError: {failures}", file=sys.stderr)

    def _needs(self, wildcards: Any) -> Needs:
        return self.plan.config.systems[split_shard(wildcards.job)[0]].needs

    def _relative(self, paths: Iterable[Path]) -> list[str]:
        return [str(path.relative_to(self.plan.run.root)) for path in paths]
