"""Thinking blocks, which are never searched for an answer."""

import re

_TAG = re.compile(r"<(/?)think(?:ing)?>", re.IGNORECASE)


def has_thinking(reply: str) -> bool:
    """Whether the reply holds thinking. An empty block, as sent with thinking off, is none."""
    return any(part.strip() for part in _split(reply)[0])


def without_thinking(reply: str) -> str:
    return _split(reply)[1]


def _split(reply: str) -> tuple[list[str], str]:
    """The thoughts, and the text outside them. A reply that ends mid-thought has no such text."""
    thoughts: list[str] = []
    spoken: list[str] = []
    inside, position = False, 0
    for tag in _TAG.finditer(reply):
        (thoughts if inside else spoken).append(reply[position : tag.start()])
        closes = bool(tag[1])
        if closes and not inside:  # the chat template opened the block, before the reply began
            thoughts += spoken
            spoken = []
        inside, position = not closes, tag.end()
    if inside:
        return [*thoughts, reply[position:]], ""
    return thoughts, "\n".join([*spoken, reply[position:]])
