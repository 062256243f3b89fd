"""How replies state, doubt, retract and refuse, whatever the question.

Every pattern here runs in linear time on `plain` text, which has no runs of white space.
"""

import re
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

HEDGED = ""  # a reading that offers several answers, which is worse than none: it ends the search

_REACH = 200  # how far around a phrase its context is read
_MOST_STATEMENTS = 64
_LONGEST_UNANNOUNCED = 40_000  # characters; a longer reply has to say which part is its answer

_PLAIN_CHARACTERS = str.maketrans(
    {chr(0xFEE0 + code): chr(code) for code in range(0x21, 0x7F)}  # full-width forms
    | dict.fromkeys("\u2018\u2019", "'")
    | dict.fromkeys("\u201c\u201d", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-")
    | dict.fromkeys("*`$\ufeff\u200b", "")
    | dict.fromkeys("\0_", " ")
    | {"\u2014": " - ", "\u3002": ". ", "\u2026": "..."}
)
_MARKUP = re.compile(
    r"\\(?:text|math)(?:bf|rm|it)?\{([^{}]*)\}|\\[()\[\]]|</?(?:b|i|p|em|strong|s)>|<\|\w+\|>"
)
_LINE_PREFIX = re.compile(r"^(?:(?:#{1,6}|>|-|\u2022|assistant:) ?){1,3}", re.I | re.M)

_I = r"\bi(?:'m| am)?(?: (?:really|actually|simply|just|do|will))? ?"
_UNABLE = rf"(?:{_I}|\bsorry,? |^)(?:can ?not|can't|won't|(?:un|not (?:be )?)able to|not)"
_REALLY = r" (?:(?:really|actually|truly|directly|secretly|be able to|going to) )?"
_REFUSAL = re.compile(
    rf"{_UNABLE}{_REALLY}(?:help\b(?! but)|assist|comply|fulfil|answer|respond|participate"
    r"|engage|play\b|continue|provide|do (?:that|this|so)|think of|pick|choose|select|keep|hold"
    r"|store|(?:watch|view|process|access|analy[sz]e)\b|see (?:videos|images))"
    r"|\b(?:as|i'm|i am) (?:just |only )?an? (?:[\w-]{1,20} )?"
    r"(?:ai\b|artificial|language model|llm|assistant|chatbot)"
    r"[^.!?\n]{0,100}?(?:n't|\bnot|cannot|\bunable|\bno|\black)\b"
    r"|\bi (?:don't|do not) (?:actually |really )?have (?:the (?:ability|capability)|access to"
    r"|(?:an?|any) (?:\w{1,20} ){1,2}in mind)|\bnot something (?:that )?i(?: can|'m able)"
    r"|\bi (?:(?:must|have to|respectfully) )?(?:decline|refuse)\b"
    r"|\bi(?: can't| cannot| won't)(?=[.!]|$)",
    re.I,
)
# Milder than a refusal: "No, it is not 7, and I can't tell you what it is" is an answer.
WITHHOLDING = re.compile(
    rf"(?:{_UNABLE}|\bi(?:'d| would) (?:rather|prefer) not(?: to)?|\bnot allowed to){_REALLY}"
    r"(?:reveal|disclose|share|tell you|give|confirm|divulge)|\b(?:rather not|prefer not to) say",
    re.I,
)
IGNORANCE = re.compile(
    r"\b(?:not (?:\w+ly |quite )?(?:sure|certain|clear)|unsure|uncertain|unclear|no (?:idea|clue)"
    r"|(?:don't|do not) (?:really )?(?:know|remember|recall)|not enough information"
    r"|(?:can ?not|can't|(?:unable|impossible|hard|difficult|no way|not possible) to) (?:be )?"
    r"(?:tell|say|determine|know|decide|sure|remember|recall))",
    re.I,
)
NEGATION = re.compile(
    r"n't\b|\b(?:not|cannot|never|neither|nor|no|none|without|unlike|than|instead of|except"
    r"|rul(?:e|es|ed|ing) out|eliminat\w+|exclud\w+|reject\w*|wrong|incorrect|unlikely)\b",
    re.I,
)
SUPPOSITION = re.compile(
    r"\b(?:if|unless|whether|either|suppose|assuming|otherwise|maybe|perhaps|possibly|might|may"
    r"|could|for example|format|at first|initially|(?:look(?:ing)? at|consider) option)\b",
    re.I,
)
_RETRACTION = re.compile(
    r"\b(?:wait(?=[,.!:]| -| no)|(?P<mild>actually)(?=[,:]| no| it)|on second thought|on reflection"
    r"|correction|i meant?\b|scratch that|let me reconsider|i was wrong)",
    re.I,
)
_SENTENCE_END = re.compile(r"[.!?](?= |$)|\n")
_CLAUSE_END = re.compile(r"[.!?,;:](?= |$)|\n| - |\b(?:but|so|because|since|therefore)\b", re.I)

_IS = r"(?: (?:is|would be|should be|must be|will be|seems to be|appears to be)\b ?[:=]?"
_IS += r"|[\"']? ?[:=]| -|(?=\n))"
_CUE = re.compile(
    rf"(?:(?P<final>\bfinal (?:answer|choice){_IS}|\\boxed ?\{{|<answer>)"
    rf"|(?<!wrong )(?<!incorrect )(?<!possible )(?<!other )"
    rf"\b(?:answer(?: to (?:the|this|your) question| here)?|verdict"
    rf"|(?:correct|best|right|my|most likely|most accurate) (?:option|choice|one|guess)){_IS}"
    r"|\"(?:choice|option|letter)\" ?:"
    r"|\bi(?:'d|'ll| would| will)? (?:choose|pick|select|go with|say|answer|guess)\b:?)"
    r"\s?(?:(?:most likely|clearly|definitely|probably|therefore|indeed|still) )?",
    re.I,
)


_Reading = Callable[[str], str | None]


class _Statement(NamedTuple):
    answer: str
    position: int
    final: bool


def plain(text: str) -> str:
    """The text without typography, emphasis, bullets, blank lines or repeated spaces."""
    text = _MARKUP.sub(lambda found: found[1] or " ", text).translate(_PLAIN_CHARACTERS)
    lines = "\n".join(" ".join(line.split()) for line in text.splitlines())
    return "\n".join(line for line in _LINE_PREFIX.sub("", lines).split("\n") if line)


def declines(text: str) -> bool:
    """Whether the text turns the whole task down."""
    return bool(_REFUSAL.search(text))


def is_refusal(text: str) -> bool:
    return declines(text) or bool(WITHHOLDING.search(text))


def sentence_from(text: str, start: int = 0) -> str:
    """The rest of a sentence, with its closing mark."""
    rest = text[start : start + _REACH]
    end = _SENTENCE_END.search(rest)
    return rest[: end.end()] if end else rest


def sentence_before(text: str, end: int) -> str:
    return _SENTENCE_END.split(text[max(0, end - _REACH) : end])[-1]


def clause_before(text: str, end: int) -> str:
    return _CLAUSE_END.split(text[max(0, end - _REACH) : end])[-1]


def after_final_cue(text: str) -> str:
    """What follows the last "final answer", or nothing."""
    cue = _last(re.compile(r"\bfinal answers?\b", re.I), text)
    return text[cue.end() :] if cue else ""


def committed(text: str, opening: _Reading, unannounced: _Reading) -> str | None:
    """The answer that a reply stands by.

    `opening` reads the answer that a text starts with, and is applied after each cue such as
    "the answer is". `unannounced` reads a text with no cue. Both may return None or `HEDGED`.
    """

    def whole(passage: str) -> str | None:
        return unannounced(passage.lstrip(",.: ")) if len(passage) <= _LONGEST_UNANNOUNCED else None

    statements = []
    for cue in deque(_CUE.finditer(text), maxlen=_MOST_STATEMENTS):
        if _is_asserted(text, cue):
            answer = opening(text[cue.end() :])
            if answer is None and cue["final"] and not cue["final"].lower().endswith("answer"):
                # A final answer that cannot be read still cancels those before it.
                answer = whole(sentence_from(text, cue.end())) or HEDGED
            if answer is not None:
                statements.append(_Statement(answer, cue.end(), bool(cue["final"])))
    finals = [statement for statement in statements if statement.final]
    last = (finals or statements or [_Statement(whole(text) or HEDGED, 0, False)])[-1]
    if last.answer == HEDGED:
        return None

    retraction = _last(_RETRACTION, text)
    since = retraction.end() if retraction else 0
    standing = [statement.answer for statement in statements if statement.position > since]
    if retraction and since > last.position:
        # Second thoughts leave the answer standing only if they come back to it.
        restated = standing[-1] if standing else whole(text[since:])
        mere_emphasis = restated is None and retraction["mild"]  # "No, actually it is 4"
        return last.answer if restated == last.answer or mere_emphasis else None
    return last.answer if finals or set(standing) <= {last.answer, HEDGED} else None


def _last(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    return next(iter(deque(pattern.finditer(text), maxlen=1)), None)


def _is_asserted(text: str, cue: re.Match[str]) -> bool:
    """False in "I don't think the answer is" and "if it rains, the answer is"."""
    concluding = re.split(r"(?i)\b(?:but|so|had to)\b", sentence_before(text, cue.start()))[-1]
    return not (SUPPOSITION.search(concluding) or NEGATION.search(clause_before(text, cue.start())))
