from hypothesis import given, settings
from hypothesis import strategies as st

from memrig.answers import Choice, extract
from memrig.benchmarks.m3eval.withheld import restored, withheld

WORDS = ["the", "A", "B", "red", "Red,", "kite", "Video", "1", "2.5", "man's", "Straße", "no", "**"]
JOINTS = ["The answer is ", "not ", " or ", ". ", "\n", "B. ", "(C) ", "<think>", "</think>", " "]
texts = st.lists(st.sampled_from(WORDS), min_size=1, max_size=4).map(" ".join)


@settings(max_examples=300)
@given(st.lists(texts, min_size=2, max_size=4), st.data())
def test_a_reply_reads_the_same_with_its_options_withheld(options, data):
    pieces = st.sampled_from([*options, *map(str.upper, options), *JOINTS])
    reply = "".join(data.draw(st.lists(pieces, max_size=5)))
    found = restored(withheld({"text": "Which?", "options": options}), [reply])["options"]
    assert extract(reply, Choice(tuple(found))) == extract(reply, Choice(tuple(options)))
