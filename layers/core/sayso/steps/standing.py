"""Listing, revoking and erasing standing approvals."""

import re
from collections.abc import Callable
from contextlib import suppress

from sayso.core.calls.ledger import Book, Standing
from sayso.core.calls.policy import STANDING, Grant
from sayso.errors import BadRequest, NotFound, SetupError, Unreadable, bad_cursor
from sayso.schema import StandingPage, StandingView
from sayso.steps.engine import Engine
from sayso.storage import keys
from sayso.storage.blobs import keys_under

_BOOKS_PER_PAGE = 50
_KEY = "[0-9a-f]{32}"

Among = Callable[[Grant], bool]
"""Which standing approvals a person may see and revoke."""


def standing_page(
    engine: Engine, cursor: str | None, among: Among = lambda _: True
) -> StandingPage:
    if cursor and not re.fullmatch(_KEY, cursor):
        raise bad_cursor()
    folder = keys.LEDGER + STANDING
    listed = engine.store.list(folder, folder + cursor if cursor else "", _BOOKS_PER_PAGE)
    names = [item.key.removeprefix(folder) for item in listed]
    books = engine.in_parallel(lambda name: _read(engine, name), names)
    now = engine.clock.now()
    views = [
        _view(standing, book.uses_left(standing.grant, now))
        for book in books
        for standing in book.in_force(now)
        if among(standing.grant) and not _is_ended_by_a_deploy(engine, standing)
    ]
    last = names[-1] if len(names) == _BOOKS_PER_PAGE else None
    return StandingPage(standing=views, next=last)


def revoke(engine: Engine, id: str, by: str, among: Among = lambda _: True) -> None:
    """A call that has already reserved its use of the approval may still start."""
    missing = NotFound("no_such_standing", "There is no standing approval with that id.")
    if not (match := re.fullmatch(f"({_KEY})-[0-9a-f]+", id)):
        raise missing

    def revoked(book: Book) -> Book:
        if not ((standing := book.standing.get(id)) and among(standing.grant)):
            raise missing
        revoker = standing.revoked_by or by
        return book.with_standing(standing.model_copy(update={"revoked_by": revoker}))

    engine.runs.ledger.update(STANDING + match[1], revoked)


def erase_standing(engine: Engine, requester: str, by: str) -> None:
    """Every book is read, since the run that gave an approval may have been deleted since."""

    def erase(key: str) -> None:
        with suppress(Unreadable):
            name = key.removeprefix(keys.LEDGER)
            engine.runs.ledger.update(name, lambda book: book.without_requester(requester, by))

    engine.in_parallel(erase, list(keys_under(engine.store, keys.LEDGER + STANDING)))


def _read(engine: Engine, name: str) -> Book:
    try:
        return engine.runs.ledger.read(STANDING + name).book
    except Unreadable:  # It covers no call either.
        return Book()


def _is_ended_by_a_deploy(engine: Engine, standing: Standing) -> bool:
    from sayso.agent.standing import has_ended  # Few requests need the agents.

    try:
        agent = engine.agent(standing.agent)
        tool = agent.tool(standing.tool)
    except SetupError:  # It has to stay in sight while the agents file is broken.
        return False
    except (BadRequest, NotFound):
        return True
    delisted = engine.delisted(standing.grant.givers)
    return has_ended(standing, tool, agent.gates_of(tool.name), delisted)


def _view(standing: Standing, uses_left: int) -> StandingView:
    grant = standing.grant
    return StandingView(
        id=grant.id,
        agent=standing.agent,
        tool=standing.tool,
        scope=grant.offer.scope,
        requester=standing.requester,
        given_by=list(grant.names),
        expires_at=grant.until,
        uses_left=uses_left,
        run_id=standing.run_id,
        call_id=standing.call_id,
    )
