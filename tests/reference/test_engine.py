"""Nothing starts that the model forbids, and all that it allows does start."""

from collections import Counter

import pytest

from tests.reference.trial import Trial

_ALWAYS = {"started after a yes", "started after an edit", "refused decision", "deploy"}


@pytest.mark.parametrize(
    ("features", "trials", "must_reach"),
    [
        ((), 20, {"started unasked", "quorum_unreachable", "reject", "respond"}),
        (("allow", "edit_alone", "requester"), 7, set()),
        (("limit", "deny"), 7, {"denied", "started unasked"}),
        (("standing",), 10, {"started on a standing approval", "revoke"}),
        (("owners",), 7, {"handover", "recheck"}),
        (("outside",), 7, {"outside call", "claim"}),
        (("leavers", "standing"), 7, {"lead leaves", "lead returns"}),
        (None, 10, set()),
    ],
    ids=["tiers", "decisions", "limits", "standing", "owners", "outside", "leavers", "mixed"],
)
def test_the_engine_agrees_with_the_model(tmp_path, features, trials, must_reach):
    stories = (Trial(seed, tmp_path / str(seed), features).play() for seed in range(trials))
    assert set(sum(stories, Counter())) >= _ALWAYS | must_reach
