"""Published questions as hashes, which a bundle may hold.

An option's text matters to the extractor only where a reply quotes it. So an option is kept as the
hash of its words, and is found again in the very replies that hold those words.
"""

import hashlib
import re
from collections.abc import Mapping, Sequence
from typing import Any

from memrig.answers import compared_words, without_thinking

_OPTION = re.compile(r"sha256:([0-9a-f]{64}) \((\d{1,4}) words, (\d{1,5}) characters\)")


def withheld(spec: Mapping[str, Any]) -> dict[str, Any]:
    hidden = {**spec, "text": f"sha256:{_sha256(spec['text'])}", "cue": {}}
    if "options" in spec:
        hidden["options"] = list(map(_hashed, spec["options"]))
        # Scores ask whether two options are the same text, which their words can't tell.
        hidden["option_sha256"] = list(map(_sha256, spec["options"]))
    return hidden


def restored(spec: Mapping[str, Any], replies: Sequence[str]) -> Mapping[str, Any]:
    if "option_sha256" not in spec:
        return spec
    said = [compared_words(without_thinking(reply)) for reply in replies]
    return {**spec, "options": [_as_quoted(option, said) for option in spec["options"]]}


def _hashed(option: str) -> str:
    words = compared_words(option)
    return f"sha256:{_sha256(' '.join(words))} ({len(words)} words, {len(option)} characters)"


def _as_quoted(option: str, said: Sequence[Sequence[str]]) -> str:
    """Blank if no reply quotes it. The length stays, as it sets how far a reply is read."""
    hashed = _OPTION.fullmatch(option)
    if hashed is None:
        raise ValueError("a withheld option is not a hash")
    count, length = int(hashed[2]), int(hashed[3])
    phrases = (
        " ".join(words[at : at + count]) for words in said for at in range(len(words) - count + 1)
    )
    return next((phrase for phrase in phrases if _sha256(phrase) == hashed[1]), "").ljust(length)


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
