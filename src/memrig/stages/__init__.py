"""One module for each stage. Its `run(plan, job, output)` writes the job's tables to `output`."""

import importlib

from memrig.errors import MemrigError, suggest
from memrig.files import atomic
from memrig.plan import STAGE_VERSIONS, Plan


def run_job(plan: Plan, stage: str, job: str) -> None:
    for kind, name, valid in (("stage", stage, STAGE_VERSIONS), ("job", job, plan.jobs(stage))):
        if name not in valid:
            raise MemrigError(f"This run has no {kind} '{name}'.", suggest(name, valid))
    with atomic(plan.run.output(stage, job)) as output:
        importlib.import_module(f"memrig.stages.{stage}").run(plan, job, output)
