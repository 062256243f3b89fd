"""memrig measures memory in language models, video-language models and video world models.

Only the names in `__all__` are public. Every submodule is internal and may change.
"""

from memrig.errors import MemrigError
from memrig.exchange import Footage, Message, Picture, Prompt, Reply

__all__ = ["Footage", "MemrigError", "Message", "Picture", "Prompt", "Reply"]
