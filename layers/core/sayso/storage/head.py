"""The one stored object that decides a run: a checkpoint, and the commits since."""

from datetime import datetime
from typing import Self

from pydantic import Field

from sayso.core.checkpoint import Checkpoint
from sayso.core.events import Commit
from sayso.core.state import State, Transition
from sayso.core.values import Frozen, Origin
from sayso.storage import index

FORMAT = 2


class Segment(Frozen):
    """Names an immutable object that holds a stretch of finished turns."""

    format: int = FORMAT
    hash: str
    bytes: int
    """Of its messages. 0 once a later segment has taken those over, and left it its commits."""

    first_commit: int
    first_message: int
    messages: int
    requesters: int
    """How many of the checkpoint's requesters, which only grow, came before `first_commit`."""


class Head(Frozen):
    format: int = Field(default=FORMAT, ge=FORMAT, le=FORMAT)
    revision: int = 0
    """Grows with every write, so that no two versions of the object have the same content."""

    origin: Origin
    published: int = 0
    """The news of every commit before this one has reached the bus."""

    watched_until: datetime | None = None
    """A wake-up is on its way, and until then a commit arms no other. The last one clears this."""

    hints: tuple[str, ...] = ()
    """The run's keys in the index that are not yet removed. Of its marks, only the latest."""

    archive: Segment | None = None
    """The newest segment, which lists the earlier ones."""

    checkpoint: Checkpoint
    commits: tuple[Commit, ...] = ()

    @property
    def archived_messages(self) -> int:
        return self.archive.first_message + self.archive.messages if self.archive else 0

    def fold(self) -> State:
        return State.fold(self.origin, self.checkpoint, self.commits)

    def changed(self, **changes: object) -> Self:
        return self.model_copy(update=changes | {"revision": self.revision + 1})

    def after(
        self, folded: State, transition: Transition, id: str, at: datetime
    ) -> tuple[Self, State] | None:
        """The head and state that a transition leads to, or None if it has nothing to say."""
        state = folded.copy()
        state.now = at
        transition(state)
        if not state.has_recorded:
            return None
        commit = Commit(id=id, at=at, events=state.close_commit())
        hints = index.remembered(self.hints, state, commit)
        return self.changed(commits=(*self.commits, commit), hints=hints), state
