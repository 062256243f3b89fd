"""The working-memory games on SmolLM2, against one whole pass of the model for each request."""

from pathlib import Path
from typing import Any

from _timing import Timed, show_ratio

from memrig.answers import YesNo
from memrig.benchmarks.base import Assembly, ChatBenchmark, Episode, Item, Measured
from memrig.benchmarks.working_memory.benchmark import WorkingMemory
from memrig.benchmarks.working_memory.settings import Settings
from memrig.exchange import Request, Sampling, assistant, user
from memrig.stats import Estimate

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TURNS = 100


def guess(method: str) -> tuple[Timed, Estimate]:
    keys: dict[str, Any] = {"systems": "s", "protocols": "reference", "tasks": "number_guessing"}
    keys |= {"max_tokens": 4, "number_guessing": {"method": method}}
    benchmark = Settings.model_validate(keys).benchmark()
    assert isinstance(benchmark, ChatBenchmark)
    items = list(benchmark.assemble(Assembly(0, None, Path())))
    timed = Timed(MODEL).play(benchmark, items, {})
    measured = [
        Measured(item, tuple(benchmark.measure(item, transcripts)))
        for item in items
        for transcripts in [[p.transcript for p in timed.playings if p.item is item]]
    ]
    return timed, next(s.estimate for s in benchmark.score(measured) if s.metric == "yes_sum")


class UnendingGame(WorkingMemory):
    """The yes-no game without its ending, which a small model reaches within a few turns."""

    def play(self, item: Item) -> Episode:
        things = ["golf ball", "washing machine", "school bus", "pencil", "tennis court", "cat"]
        messages = (user("Pick an object, and keep it secret."), assistant("I have one."))
        for turn in range(TURNS):
            question = f"Is your object bigger than a {things[turn % 6]}? Answer only Yes or No."
            messages += (user(question),)
            said = yield Request(messages, YesNo(), Sampling(max_tokens=4))
            messages += (assistant((said.parsed or "unsure").capitalize()),)


def main() -> None:
    (exact, point), (sampled, interval) = guess("auto"), guess("sampled")
    print(f"guessing sum, exact: {point.value:.3f}")
    print(
        f"guessing sum, sampled: {interval.value:.3f} ({interval.low:.3f} to {interval.high:.3f})"
    )
    show_ratio("exact guessing / sampling with reuse", sampled.seconds, exact.seconds)
    show_ratio("exact guessing, speed-up", sampled.plain_seconds("sampling", 40), exact.seconds)

    item = Item("game", "reference", "yes_no", "hidden", {})
    game = Timed(MODEL).play(UnendingGame(Settings(systems=("s",))), [item], {})
    show_ratio(f"{TURNS}-turn game, speed-up", game.plain_seconds("game", 10), game.seconds)


if __name__ == "__main__":
    main()
