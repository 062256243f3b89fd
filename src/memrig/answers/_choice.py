"""One of a list: lettered options, or names."""

import re
from collections.abc import Iterator, Mapping
from string import ascii_uppercase
from typing import NamedTuple

from memrig.answers._prose import (
    HEDGED,
    IGNORANCE,
    NEGATION,
    SUPPOSITION,
    clause_before,
    committed,
    is_refusal,
    plain,
    sentence_before,
    sentence_from,
)

# Past this many characters beside an option's text, a reply that happens to use the option's
# words is a description and not an answer.
_SHORT_REPLY = 200

_WORD = re.compile(r"\d+(?:[.,]\d+)+|[^\W_]+(?:'[^\W_]+)?")
_ARTICLES = {"a", "an", "the"}
# Too common in prose to be an answer, except at the end of a sentence.
_COMMON = re.compile(r"yes|no|none|one|both|neither|all|other|same|first|second|[\d.,]+")
_DETERMINER = re.compile(r"(?:no|one|none|all)[ -]\w", re.I)  # "no idea" is not the option "No"

_LETTER = re.compile(
    r"(?P<marked>\b(?:option|choice|letter):? [\"'(\[]?|[\"'(\[{<]{1,2} ?)?"
    r"(?<![\w'-])(?<!\w\.)(?P<letter>[a-z])(?!\w|[-'.]\w)(?P<closed> ?[)\]}>]|[\"']?[.:]|[\"'])?"
    r"|'(?P<quoted>[a-z])'",
    re.I,
)
_AFTER_A_LETTER = re.compile(
    r" (?:is|was|because|since|as|or|and|seems|fits|matches|would|[B-H](?!-))\b"
)
_ALTERNATIVE = re.compile(
    r"[\"')\]]{0,2} ?\?|[\"')\].,]{0,3} ?\(?(?:or|unless|if|maybe|perhaps|possibly)\b", re.I
)
_LIST_JOINT = re.compile(r"[\"')\]}]{0,2} ?(?:[,/&;+|]|and\b|, and\b) ?", re.I)
_DISMISSAL = re.compile(
    r"[\"')\]:,]{0,2}(?: -)? ?(?:(?:is|was|are|seems|looks|would be) (?:\w+ly )?)?"
    r"(?:wrong|incorrect|false|unlikely|absent|ruled out|eliminated|no(?=[.,]|$))\b"
    r"|[\"')\]]{0,2} (?:(?:is|was|are|does|do|did|can|could|would) ?(?:not|n't|never)|can't)\b",
    re.I | re.M,
)
_ALSO_POSSIBLE = re.compile(r"\)? (?:is (?:also|equally|possible)|could|might|may)\b")
_CONCLUSION = re.compile(r" ?(?:(?:so|therefore|thus|hence),? (?:it's |it is )?)?", re.I)
_ENDORSEMENT = re.compile(
    r"[\"')\]]{0,2} is (?:the )?(?:correct|right|best|answer|my answer|most accurate)\b", re.I
)


class _Mention(NamedTuple):
    answer: str  # HEDGED when it fits several options, or a letter and its text disagree
    start: int
    end: int
    lettered: bool = False


def official_choice(reply: str, options: tuple[str, ...]) -> str | None:
    text = reply.rpartition("</think>")[2].strip()
    lines = (
        re.fullmatch(r"The final answer is ([A-Z])\s*[.!?\u3002\uff01\uff1f]*", line.strip())
        for line in reversed(text.split("\n"))
    )
    letter = next((line[1] for line in lines if line), text)
    return letter if letter in tuple(ascii_uppercase[: len(options)]) else None


def choice(text: str, options: tuple[str, ...]) -> str | None:
    reader = _Reader(dict(zip(ascii_uppercase, options, strict=False)), lettered=True)
    return committed(text, reader.opening, reader.unannounced)


def named(text: str, names: tuple[str, ...]) -> str | None:
    reader = _Reader({name: name for name in names}, lettered=False)
    return committed(text, reader.opening, reader.unannounced)


def compared_words(text: str) -> tuple[str, ...]:
    """The words by which an option's text is recognised in a reply."""
    return tuple(word[0].casefold() for word in _words(plain(text)))


def _words(text: str) -> list[re.Match[str]]:
    return [word for word in _WORD.finditer(text) if word[0].casefold() not in _ARTICLES]


class _Reader:
    def __init__(self, texts: Mapping[str, str], lettered: bool) -> None:
        self._lettered = lettered
        self._answers = set(texts)
        self._longest = max(map(len, texts.values()), default=0)
        self._phrases: dict[tuple[str, ...], set[str]] = {}
        for answer, text in texts.items():
            if phrase := compared_words(text):
                self._phrases.setdefault(phrase, set()).add(answer)
        self._lengths = sorted({len(phrase) for phrase in self._phrases}, reverse=True)
        self._first_words = {phrase[0] for phrase in self._phrases}

    def opening(self, text: str) -> str | None:
        """The option that the text starts with, unless another is offered beside it."""
        text = text[: 2 * self._longest + _SHORT_REPLY]
        mentions = self._mentions(text)
        if not mentions or _words(text[: mentions[0].start]):
            return None
        first = mentions[0]
        if _DISMISSAL.match(text, first.end) or _DETERMINER.fullmatch(
            text, first.start, first.end + 2
        ):
            return None
        if _ALTERNATIVE.match(text, first.end):
            return HEDGED
        for other in mentions[1:]:
            if other.answer != first.answer and not _DISMISSAL.match(text, other.end):
                between = text[first.end : other.start]
                listed = _LIST_JOINT.fullmatch(between) or (
                    between.strip(".") in ("\n", " ", " - ") and _ends_line(text, other.end)
                )
                doubted = SUPPOSITION.search(between) or _ALSO_POSSIBLE.match(text, other.end)
                if listed or (doubted and _in_one_sentence(between)):
                    return HEDGED
        return first.answer

    def unannounced(self, text: str) -> str | None:
        mentions = self._mentions(text)
        if not mentions:
            return None
        first = mentions[0]
        if len(mentions) == 1 and not _words(text[: first.start] + text[first.end :]):
            return self.opening(text)
        for singled_out in (_endorsed, _alone_on_a_line):
            if answers := {mention.answer for mention in singled_out(text, mentions)}:
                return answers.pop() if len(answers) == 1 else HEDGED
        if first.lettered and not _words(text[: first.start]):
            # The explanation after a letter may well name the other options' texts.
            rivals = [m for m in mentions if m.lettered and m.answer != first.answer]
            if _ends_line(text, first.end):
                rivals = [rival for rival in rivals if not _is_discussed(text, rival)]
            if not any(_is_affirmed(text, rival) for rival in rivals):
                return self.opening(text) or self._in_prose(text, mentions[1:], first)
        if _concludes(text, mentions):
            return mentions[-1].answer
        return self._in_prose(text, mentions)

    def _in_prose(
        self, text: str, mentions: list[_Mention], doubted: _Mention | None = None
    ) -> str | None:
        """The only option that the text speaks for."""
        if doubted and not _DISMISSAL.match(text, doubted.end):
            return HEDGED
        if is_refusal(text) or IGNORANCE.search(text):
            return None
        affirmed: list[_Mention] = []
        for mention in mentions:
            if _is_affirmed(text, mention):
                affirmed.append(mention)
                if mention.answer != affirmed[0].answer:
                    return HEDGED
        if not affirmed:
            return None
        last = affirmed[-1]
        around = sentence_before(text, last.start) + " " + sentence_from(text, last.end)
        if SUPPOSITION.search(around) or re.search(r"\?|\bor\b", around):
            return HEDGED
        if self._lettered and not any(mention.lettered for mention in affirmed):
            if len(text) - (last.end - last.start) > _SHORT_REPLY:
                return None
            if _COMMON.fullmatch(text[last.start : last.end].casefold()) and not (
                re.match(r"[.,!]|$", text[last.end :]) and _follows_verb(text, last)
            ):
                return None
        return last.answer

    def _mentions(self, text: str) -> list[_Mention]:
        """Options in order of appearance. A letter and the text that it quotes are one mention."""
        quotes = list(self._quotes(text))
        mentions: list[_Mention] = []
        taken = 0
        for found in _LETTER.finditer(text) if self._lettered else ():
            letter = found["letter"] or found["quoted"]
            position = found.start("letter" if found["letter"] else "quoted")
            while taken < len(quotes) and quotes[taken][0].end <= position:
                mentions.append(quotes[taken][0])
                taken += 1
            quote, fits = quotes[taken] if taken < len(quotes) else (None, set())
            answer = letter.upper() if letter.upper() in self._answers else HEDGED
            if quote and quote.start <= position:
                # Part of an option's text, or a text that is itself another option's letter.
                if quote.end - quote.start == 1 and answer and answer not in fits:
                    quotes[taken] = quote._replace(answer=HEDGED), fits
                continue
            end = found.end()
            if quote and not _adjoining(text, end, quote.start):
                quote = None
            labels_its_text = quote and found["closed"] and answer in fits
            if not (labels_its_text or _is_letter(text, found, letter, bool(answer))):
                continue
            if quote:
                answer, end = answer if answer in fits else HEDGED, quote.end
                taken += 1
            mentions.append(_Mention(answer, found.start(), end, lettered=True))
        return mentions + [quote for quote, _ in quotes[taken:]]

    def _quotes(self, text: str) -> Iterator[tuple[_Mention, set[str]]]:
        """Each option's text that is not inside a longer one, with the options that it fits."""
        words = _words(text)
        folded = [word[0].casefold() for word in words]
        covered = 0
        for index, word in enumerate(folded):
            for length in self._lengths if word in self._first_words else ():
                if not covered < index + length <= len(words):
                    continue
                if fits := self._phrases.get(tuple(folded[index : index + length])):
                    covered = index + length
                    answer = min(fits) if len(fits) == 1 else HEDGED
                    yield _Mention(answer, words[index].start(), words[covered - 1].end()), fits


def _is_letter(text: str, found: re.Match[str], letter: str, offered: bool) -> bool:
    """Tells an option's letter from an article, a pronoun and the B of "plan B"."""
    before = text[max(0, found.start() - 24) : found.start()]
    runs_on = not found["closed"] and re.match(r" [\"']?\w", text[found.end() : found.end() + 3])
    if letter in "Ii" and not offered:
        return False
    if runs_on and (letter.islower() or letter in "AI"):
        by_name = (found["marked"] or " ")[0].isalpha() and letter.isupper()
        return by_name or bool(_AFTER_A_LETTER.match(text, found.end()))
    if found["marked"] or not re.search(r"\w $", before):
        return offered or not runs_on
    return bool(
        re.search(
            r"\b(?:is|it's|be|was|not|or|and|nor|but|so|with|than|out|maybe|perhaps|probably"
            r"|likely|definitely|clearly|think|therefore|thus|hence|both|either|neither|between"
            r"|leaves|options|answer|actually|[A-Z]) $",
            before,
            re.I,
        )
    )


def _adjoining(text: str, end: int, start: int) -> bool:
    """Whether only punctuation parts a letter from a text, as in "B. The kettle" or "B (blue)"."""
    return start - end < 12 and not _words(text[end:start]) and "\n" not in text[end:start]


def _in_one_sentence(text: str) -> bool:
    return not re.search(r"[.!?] |\n", text)


def _ends_line(text: str, position: int) -> bool:
    return bool(re.match(r"[.)\"']{0,2}(?:\n|$| \(?[A-Z][.)])", text[position : position + 8]))


def _follows_verb(text: str, mention: _Mention) -> bool:
    before = sentence_before(text, mention.start)
    return not before or bool(re.search(r"(?:\b(?:is|are|was|were|in)|'s) $", before))


def _is_affirmed(text: str, mention: _Mention) -> bool:
    return not (
        _DISMISSAL.match(text, mention.end) or NEGATION.search(clause_before(text, mention.start))
    )


def _is_discussed(text: str, mention: _Mention) -> bool:
    """As in "Option A appears in the other video", which does not choose A."""
    return bool(
        re.match(
            r"\)? (?:appears (?:only )?in|refers|describes|belongs|comes from|(?:is|was) from)\b",
            text[mention.end : mention.end + 20],
        )
    )


def _concludes(text: str, mentions: list[_Mention]) -> bool:
    """Whether the only letter ends the reply, after prose that names other options' texts."""
    *earlier, last = mentions
    return (
        last.lettered
        and not any(mention.lettered for mention in earlier)
        and bool(re.fullmatch(r"[.)!]{0,2}", text[last.end :]))
        and bool(_CONCLUSION.fullmatch(sentence_before(text, last.start)))
        and not is_refusal(text)
    )


def _endorsed(text: str, mentions: list[_Mention]) -> Iterator[_Mention]:
    """Mentions such as "B is correct"."""
    for mention in mentions:
        if _ENDORSEMENT.match(text, mention.end) and _is_affirmed(text, mention):
            before = sentence_before(text, mention.start)
            doubted = SUPPOSITION.search(before) or re.search(r"\b(?:or|and) $", before)
            asked = sentence_from(text, mention.end).endswith("?")
            yield mention._replace(answer=HEDGED) if doubted or asked else mention


def _alone_on_a_line(text: str, mentions: list[_Mention]) -> Iterator[_Mention]:
    """A letter with a line to itself, as M3Eval asks for, if it has the last word or the first."""
    for mention in mentions:
        starts_line = mention.start == 0 or text[mention.start - 1] == "\n"
        bare = mention.lettered and mention.end - mention.start <= 3
        if starts_line and bare and text[mention.end : mention.end + 1] in ("", "\n"):
            yield mention
