"""The history that one model turn sends. Only that much is read from the store."""

from functools import partial

from sayso.core.conversation import files, shortening
from sayso.core.conversation.fit import MOST_ROOM, Entry, Fit, Plan
from sayso.core.conversation.window import window_start
from sayso.core.values import META, Message
from sayso.steps.engine import Engine
from sayso.storage.files import read
from sayso.storage.heads import Run


class History:
    def __init__(self, engine: Engine, run: Run, window: int | None) -> None:
        self._engine = engine
        self._run = run
        self._archive = archive = engine.runs.archive
        self._refusals = 0
        self._abridged: dict[int, str] = {}  # So that a refusal fetches no result again.
        self._length = archive.length(run.head, run.state)

        fit = run.state.fit or Fit()
        if fit.room < MOST_ROOM and fit.deploy != engine.deploy():
            fit = fit.model_copy(update={"room": MOST_ROOM, "deploy": None})
        self._stored = {n: archive.messages(run.head, run.state, n, n + 1)[0] for n in fit.kept}
        self._stored.update(enumerate(archive.messages(run.head, run.state, fit.start), fit.start))
        start = fit.start
        if window:
            start = max(start, list(self._stored)[window_start([*self._stored.values()], window)])
        cuts = dict(fit.cuts)
        self._plan = Plan(fit, (self._entry(n, cuts.get(n), start) for n in self._stored))
        if start > fit.start:
            self._plan.start_at(start)
        self._plan.keep_within_room()

    @property
    def fit(self) -> Fit:
        fit = self._plan.fit
        return fit.model_copy(update={"deploy": self._engine.deploy()}) if self._refusals else fit

    @property
    def left_out(self) -> int:
        fit = self._plan.fit
        return fit.start - len(fit.kept)

    @property
    def has_shortened(self) -> bool:
        """Also while pages are being read of a message that has since been left out."""
        fit = self._plan.fit
        sent = (message for n, message in self._stored.items() if n >= fit.start)
        tools = (call["function"]["name"] for m in sent for call in m.get("tool_calls", ()))
        return bool(fit.cuts) or (fit.has_dropped and shortening.READ_MORE in tools)

    @property
    def note(self) -> str:
        """What the model is told of the turns that there was no room for."""
        if not self._plan.fit.has_dropped:
            return ""
        return (
            f"This conversation is too long to send whole, so {self.left_out:,} earlier messages "
            "are left out. Calls made in them may have taken effect. Ask rather than guess."
        )

    def messages(self) -> list[Message]:
        fit = self._plan.fit
        cuts, places = dict(fit.cuts), (*fit.kept, *range(fit.start, self._length))
        sent = [self._shortened(n, cuts[n]) if n in cuts else self._whole(n) for n in places]
        return files.for_model(sent, partial(read, self._engine.store, self._run.origin))

    def shrink(self) -> bool:
        """The model refused the last `messages` as too long. Returns whether less can be sent."""
        self._refusals += 1
        return self._plan.halve(trusts_last_turn=self._refusals == 1)

    def forgo_files(self) -> bool:
        """Or a file that the model refuses would be in every later request, and fail them all."""
        return self._plan.forgo_files()

    def _entry(self, place: int, cut: int | None, start: int) -> Entry:
        """A result that is already shortened, or outside the window, need not be measured."""
        message = self._whole(place) if cut is None and place >= start else self._stored[place]
        size = cut or shortening.size_of(message)
        return Entry(place, shortening.kind_of(message), size, shortening.size_of_files(message))

    def _whole(self, place: int) -> Message:
        return self._archive.with_whole_result(self._run.origin, self._stored[place])

    def _shortened(self, place: int, size: int) -> Message:
        message = self._stored[place]
        excerpt, text = message.get(META, {}).get("excerpt", 0), shortening.text_of(message)
        head, tail = shortening.ends(text, size)
        if len(head) < excerpt:  # The run holds enough of this result, and then its notes.
            tail = text[max(excerpt, len(text) - len(tail)) :]
        elif excerpt:
            text = self._abridged.get(place) or shortening.text_of(self._whole(place))
            head, tail = shortening.ends(text, size)
            self._abridged[place] = head + tail
        return shortening.shortened(message, place, size, head, tail)
