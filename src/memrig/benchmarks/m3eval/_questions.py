"""Builds the paper's kinds of question about one pair of videos from its events."""

import heapq
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, product
from typing import TypeVar

from memrig.benchmarks.m3eval import cells
from memrig.benchmarks.m3eval._choice_items import CORRECT, INTRUSION, WRONG, Option
from memrig.benchmarks.m3eval._footage import Pair, words
from memrig.benchmarks.m3eval.events import Event
from memrig.benchmarks.m3eval.prompts import fill
from memrig.benchmarks.m3eval.settings import Settings
from memrig.identity import derive_seed, digest

_BORROWED = 64  # other pairs' events that may serve one pair as foils
_PLACES = {(0,): "Video 1", (1,): "Video 2", (0, 1): "Both videos", (): "Neither video"}

_T = TypeVar("_T")


@dataclass(frozen=True)
class Question:
    key: str  # the same wherever this question is asked
    template: str  # of the stem
    subject: str  # the event or the table's question, which goes into the stem
    options: tuple[Option, ...]
    target: int | None = None  # which of the pair it is about; None if it asks which
    evidence: tuple[tuple[str, str], ...] = ()  # each video and fact that has to be seen

    def stem(self, video: str) -> str:
        return fill(self.template, video=video, question=self.subject, event=self.subject)


def sentence(text: str) -> str:
    """One style for all, so that how a row was typed does not give the true option away."""
    return _capitalised(text) + ("" if text.endswith((".", "!", "?", "。")) else ".")


def fact(*texts: str) -> str:
    """An event, or a question with its answer, as scripted players know it."""
    return " | ".join(" ".join(words(text)) for text in texts)


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _answer(text: str) -> str:
    return _capitalised(text.removesuffix(".") or text)


def _distinct(texts: Iterable[str]) -> list[str]:
    return list({words(text): text for text in texts if text}.values())


class QuestionMaker:
    """Choices follow a hash of the candidates' own text, so that other rows rarely move them."""

    def __init__(self, pair: Pair, pairs: Sequence[Pair], settings: Settings, seed: int) -> None:
        self._pair = pair
        self._pairs = pairs
        self._settings = settings
        self._prompts = settings.prompts
        self._seed = seed

    def questions(self, kind: str, true_events: bool) -> list[Question]:
        """As many about one video as about the other. Empty if the events support none."""
        if kind == cells.FALSE_MEMORY:
            return self._false_memory() if true_events else self._absent_events()
        if kind in (cells.SPATIAL, cells.TEMPORAL):
            sides = (self._pick(self._pair.only_in(side), kind) for side in (0, 1))
            return [
                question
                for index, events in enumerate(zip(*sides, strict=False))
                for question in self._where(kind, index, [e.event for e in events], [(0,), (1,)])
            ]
        make = self._details if kind == cells.DETAIL else self._storylines
        about = (islice(make(kind, side), self._settings.questions) for side in (0, 1))
        return [
            # One step apart, so that with two rotations the key takes each place equally often.
            replace(question, options=self._shuffled(question.options, kind, index, step))
            for index, twins in enumerate(zip(*about, strict=False))
            for step, question in enumerate(twins)
        ]

    def _details(self, kind: str, side: int) -> Iterator[Question]:
        """The table's own questions if any can be used, and otherwise questions on events."""
        ranked, seen = self._ranked(self._pair.events[side], kind), set[str]()
        for make in (self._asked_detail, self._event_detail):
            for question in filter(None, (make(event, side) for event in ranked)):
                if question.key not in seen:
                    seen.add(question.key)
                    yield question
            if seen:
                return

    def _asked_detail(self, event: Event, side: int) -> Question | None:
        """The table's own question. The competitor's answer to it is the first intrusion."""
        if not event.question:
            return None

        def on_topic(events: Iterable[Event]) -> list[Event]:
            same = [e for e in events if e.question and words(e.topic) == words(event.topic)]
            ranked = self._ranked(same, event.question)
            return sorted(ranked, key=lambda e: words(e.question) != words(event.question))

        own, rival = on_topic(self._pair.events[side]), on_topic(self._pair.events[1 - side])
        right = {words(e.answer) for e in own if words(e.question) == words(event.question)}
        in_own = {words(e.answer) for e in own}
        # An answer that the target also has, to another question, is a less clear intrusion.
        rival.sort(
            key=lambda e: words(e.question) != words(event.question) and words(e.answer) in in_own
        )
        lures = _distinct(e.answer for e in rival if words(e.answer) not in right)[:2]
        foils = [event.foil_answer, *(e.foil_answer for e in own + rival)]
        foils += [e.answer for e in on_topic(self._borrowed)]
        taken = in_own | {words(e.answer) for e in rival}
        foil = next((text for text in foils if text and words(text) not in taken), None)
        if len(right) > 1 or len(lures) < 2 or foil is None:
            return None
        options = self._detail_options([event.answer, *lures, foil], _answer, event.question)
        key = self._key(cells.DETAIL, side, event.question)
        evidence = ((event.video, fact(event.question, event.answer)),)
        return Question(key, self._prompts.detail, event.question, options, side, evidence)

    def _event_detail(self, event: Event, side: int) -> Question | None:
        """For tables without questions: which of four events belongs to the target."""
        if not self._foils or self._pair.sides_with(event.event) != [side]:
            return None
        lures = [e.event for e in self._ranked(self._pair.only_in(1 - side), event.event)[:2]]
        # Another row's foil: one that resembled the true option would point at it.
        foils = self._ranked_texts(self._foils, event.event)
        foils.sort(key=lambda text: text == event.foil)
        if len(lures) < 2:
            return None
        options = self._detail_options([event.event, *lures, foils[0]], sentence)
        key = self._key(cells.DETAIL, side, event.event)
        evidence = ((event.video, fact(event.event)),)
        return Question(key, self._prompts.event, "", options, side, evidence)

    def _detail_options(
        self, texts: Sequence[str], style: Callable[[str], str], *question: str
    ) -> tuple[Option, ...]:
        return tuple(
            Option(style(text), role, {"account": [fact(*question, text)]})
            for text, role in zip(texts, (CORRECT, INTRUSION, INTRUSION, WRONG), strict=True)
        )

    def _storylines(self, kind: str, side: int) -> Iterator[Question]:
        """Four accounts of a run of events. Each of two slots is either true or corrupted."""
        if kind == cells.CONTENT and len(self._foils) < 2:
            return
        events = self._pair.events[side]
        length = min(len(events), self._settings.storyline_events)
        width = 2 if kind == cells.ORDER else 1
        counts = Counter(words(event.event) for event in events)
        usable = [
            at
            for at in range(len(events) - width + 1)
            if all(counts[words(event.event)] == 1 for event in events[at : at + width])
            and (width == 1 or events[at].end <= events[at + 1].start)
        ]
        candidates = {
            fact(events[a].event, events[b].event): (a, b)
            for index, a in enumerate(usable)
            for b in usable[index + 1 : index + length]
            if a + width <= b and b + width - a <= length
        }
        last_resort = []
        for name in self._ranked_texts(candidates, kind):
            a, b = candidates[name]
            slots = [events[at : at + width] for at in (a, b)]
            corrupted = self._corruptions(kind, side, slots)
            if not corrupted:
                continue
            first = max(0, min(a - (length - (b + width - a)) // 2, len(events) - length))
            options = []
            for spoiled in product((False, True), repeat=2):
                texts = [event.event for event in events]
                for at, text, spoil in zip((a, b), corrupted, spoiled, strict=True):
                    if spoil:
                        texts[at : at + width] = text
                told = texts[first : first + length]
                claim = {"account": [fact(text) for text in told]}
                role = WRONG if any(spoiled) else CORRECT
                options.append(Option(" ".join(map(sentence, told)), role, claim))
            key = self._key(kind, side, name)
            evidence = tuple((event.video, fact(event.event)) for slot in slots for event in slot)
            question = Question(key, self._prompts.storyline, "", tuple(options), side, evidence)
            # A word that only the two corruptions have would mark both of them.
            true_words = words(" ".join(e.event for e in events[first : first + length]))
            one, other = (set(words(" ".join(text))) for text in corrupted)
            if (one & other).issubset(true_words):
                yield question
            else:
                last_resort.append(question)
        yield from last_resort

    def _corruptions(
        self, kind: str, side: int, slots: Sequence[Sequence[Event]]
    ) -> list[list[str]]:
        if kind == cells.ORDER:
            return [[event.event for event in reversed(slot)] for slot in slots]
        chosen: list[str] = []
        for (event,) in slots:
            if kind == cells.SOURCE:
                rivals = self._pair.only_in(1 - side)
                same = [e for e in rivals if e.question and e.question == event.question]
                pools = [[e.event for e in same], [e.event for e in rivals]]
            else:
                pools = [[event.foil] if event.foil else [], self._foils]
            fitting = (text for pool in pools for text in self._most_like(event, pool))
            text = next((t for t in fitting if words(t) not in map(words, chosen)), None)
            if text is None:
                return []
            chosen.append(text)
        return [[text] for text in chosen]

    def _absent_events(self) -> list[Question]:
        foils = self._ranked_texts(self._foils, cells.FALSE_MEMORY)[: 2 * self._settings.questions]
        return [
            question
            for index, foil in enumerate(foils)
            for question in self._where(cells.FALSE_MEMORY, index, [foil], list(_PLACES))
        ]

    def _false_memory(self) -> list[Question]:
        """Sets in which each option is right once. "Both" is offered only where it can be."""
        kind = cells.FALSE_MEMORY
        first, second = (self._pick(self._pair.only_in(side), kind) for side in (0, 1))
        shared = _distinct(
            e.event for e in self._pair.events[0] if len(self._pair.sides_with(e.event)) == 2
        )
        both = self._ranked_texts(shared, kind)
        sets = zip(first, second, self._ranked_texts(self._foils, kind), strict=False)
        questions: list[Question] = []
        for index, (a, b, foil) in enumerate(sets):
            texts = [a.event, b.event, foil, *both[index : index + 1]]
            places = [place for place in _PLACES if place != (0, 1) or len(texts) == 4]
            questions += self._where(kind, index, texts, places)
        return questions

    def _where(
        self, kind: str, index: int, texts: Sequence[str], places: Sequence[tuple[int, ...]]
    ) -> Iterator[Question]:
        is_grounding = kind != cells.FALSE_MEMORY
        template = self._prompts.grounding if is_grounding else self._prompts.false_memory
        for text in texts:
            sides = tuple(self._pair.sides_with(text))
            options = tuple(
                Option(
                    _PLACES[place],
                    CORRECT if place == sides else WRONG,
                    {"fact": fact(text), "videos": [side + 1 for side in place]},
                )
                for place in self._shuffled(places, kind, index)
            )
            evidence = tuple((self._pair.videos[side], fact(text)) for side in sides)
            key = self._key(kind, 0, text)
            yield Question(key, template, sentence(text), options, None, evidence)

    @cached_property
    def _foils(self) -> list[str]:
        """The pair's own foils or, where it has fewer than two, other pairs' events as well."""
        own = _distinct(event.foil for side in self._pair.events for event in side)
        return own if len(own) > 1 else _distinct([*own, *(e.event for e in self._borrowed)])

    @cached_property
    def _borrowed(self) -> list[Event]:
        others = (pair for pair in self._pairs if pair is not self._pair)
        lenders = heapq.nsmallest(_BORROWED, others, key=lambda pair: self._rank(pair.name))
        events = [event for pair in lenders for side in pair.events for event in side]
        absent = (event for event in events if not self._pair.sides_with(event.event))
        return list(islice(absent, _BORROWED))

    def _most_like(self, event: Event, texts: Iterable[str]) -> list[str]:
        own = set(words(event.event))
        ranked = self._ranked_texts(texts, event.event)
        return sorted(ranked, key=lambda text: -len(own.intersection(words(text))))

    def _pick(self, events: Iterable[Event], purpose: str) -> list[Event]:
        return self._ranked(events, purpose)[: self._settings.questions]

    def _ranked(self, events: Iterable[Event], purpose: str) -> list[Event]:
        return sorted(events, key=lambda e: self._rank(fact(purpose, e.event, e.question)))

    def _ranked_texts(self, texts: Iterable[str], purpose: str) -> list[str]:
        return sorted(texts, key=lambda text: self._rank(fact(purpose, text)))

    def _rank(self, name: str) -> str:
        return digest(self._seed, self._pair.name, name)

    def _key(self, kind: str, side: int, text: str) -> str:
        return digest(self._pair.name, kind, side, fact(text))[:12]

    def _shuffled(
        self, options: Sequence[_T], kind: str, index: int, step: int = 0
    ) -> tuple[_T, ...]:
        rng = random.Random(derive_seed(self._seed, self._pair.name, kind, index))
        order = rng.sample(options, len(options))
        return (*order[step:], *order[:step])
