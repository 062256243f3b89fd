"""How the report presents MemoBench."""

from collections.abc import Mapping

from memrig.benchmarks.memobench.clips import TASK, Truth
from memrig.benchmarks.memobench.phases import Phases
from memrig.benchmarks.settings import GENERATED
from memrig.report.declarations import (
    PERCENT,
    Exhibit,
    Film,
    Json,
    Metric,
    Moment,
    Panel,
    Pick,
    Presentation,
    Unit,
)

_PHASES = {"O": "Visible", "H": "Out of view", "R": "Back in view"}
_DIMENSIONS = {
    "InstructionFollowing": "Instruction following",
    "ObjectBackground": "Object and background",
    "ContinuityOfMemory": "Continuity of memory",
    "PhysicsAdherence": "Physics adherence",
}
_PIXELS = {"PSNR": Unit(2, " dB", span=(10, 30)), "SSIM": Unit(3, span=(0, 1))}
# How far through each phase its frames are taken.
_MOMENTS = {"O": (0, 0.5), "H": (1 / 3, 2 / 3), "R": (0.5, 1)}


def _leaderboard(condition: str, ending: str = "") -> list[Panel]:
    judged = [Pick(TASK, condition, name, label) for name, label in _DIMENSIONS.items()]
    return [
        *(
            Panel(
                f"{name} of the whole clip{ending}", [Pick(TASK, condition, f"GT_ALL_{name}", name)]
            )
            for name in _PIXELS
        ),
        Panel(f"Judge's questions passed{ending}", judged),
    ]


def _by_phase(name: str, ending: str = "") -> list[Pick]:
    return [Pick(TASK, "all", f"GT_{p}_{name}", label + ending) for p, label in _PHASES.items()]


def _film(spec: Json, values: Mapping[str, float | None]) -> Film | None:
    if not spec.get("truth"):
        return None
    truth = Truth.model_validate(spec["truth"])
    true = Phases(truth.frames, truth.exit, truth.reenter)
    frames = values.get("num_frames")
    generated = true.scaled_to(int(frames)) if frames else None

    def frame(phases: Phases, phase: str, share: float) -> int:
        first, last = phases.span(phase)
        return round(first + share * (last - first))

    moments = [
        Moment(
            label, frame(true, phase, share), frame(generated, phase, share) if generated else None
        )
        for phase, label in _PHASES.items()
        for share in _MOMENTS[phase]
    ]
    return Film(truth.source, spec.get("prompt", ""), moments)


def _judged_key(spec: Json, asked: Json) -> str | None:
    questions = (spec.get("bank") or {}).get("questions", ())
    question = next((q for q in questions if q["number"] == asked["number"]), None)
    return f"{question['passes_on']} ({_DIMENSIONS[question['dimension']]})" if question else None


PRESENTATION = Presentation(
    title="MemoBench",
    question="Does an object in a generated video keep changing while it is out of view?",
    words={"all": "all clips"},
    metrics={
        **{name: Metric(label, PERCENT) for name, label in _DIMENSIONS.items()},
        **{
            f"GT_{phase}_{name}": Metric(f"{name}, {label.lower()}", unit)
            for phase, label in {**_PHASES, "ALL": "Whole clip"}.items()
            for name, unit in _PIXELS.items()
        },
    },
    per_item={name: Metric(label) for name, label in _DIMENSIONS.items()},
    exhibits=[
        Exhibit(
            "leaderboard",
            "Leaderboard",
            "Means over clips; higher is better. The paper defines no overall score, so the rows "
            "are in the order of the first column.",
            _leaderboard("all"),
            is_leaderboard=True,
        ),
        Exhibit(
            "phases",
            "Fidelity by phase",
            "Likeness to the true video while the target is visible, out of view and back in view.",
            [
                Panel(f"{name}{unit.suffix and ', in dB'}", _by_phase(name), "lines", "Target")
                for name, unit in _PIXELS.items()
            ],
        ),
        Exhibit(
            "splits",
            "Synthetic and real clips",
            "The leaderboard's columns, for each split.",
            _leaderboard("(?P<split>synthetic|real)", ", {split}"),
        ),
    ],
    profile=[
        _leaderboard("all")[-1],
        *(
            Panel(f"{name} against the true video", _by_phase(name, f", {name}"))
            for name in _PIXELS
        ),
    ],
    profile_caveat="PSNR and SSIM reward any likeness to the true video, and a camera that never "
    "looks away can do well on the judge's questions. Look at the frames before calling it memory.",
    fits_published=lambda settings, specs: settings.get("dataset", GENERATED) != GENERATED,
    published_caveat="Measured by the authors on the whole published dataset, with Gemini 3.1 Pro "
    "as the judge. They apply only if your dataset is that one.",
    is_behind=lambda condition, metric, cell: condition in ("all", cell),
    judged_key=_judged_key,
    film=_film,
)
