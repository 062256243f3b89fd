"""memrig measures memory in language models, video-language models and video world models.

Only the names in `__all__` are public. Every submodule is internal and may change.
"""

from memrig.errors import MemrigError
from memrig.exchange import Footage, Message, Picture, Prompt, Reply
from memrig.results import Results, open_results

__all__ = [
    "Footage",
    "MemrigError",
    "Message",
    "Picture",
    "Prompt",
    "Reply",
    "Results",
    "open_results",
]
