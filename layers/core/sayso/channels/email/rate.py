"""Keeping the mails of all runs together under a rate, past which SNS drops its subscriber."""

from contextlib import suppress
from datetime import datetime, timedelta

from sayso.core.values import Frozen
from sayso.deployment import Backend, Mail
from sayso.steps.ports import NotYet
from sayso.storage import keys
from sayso.storage.ports import Store

_SECOND = timedelta(seconds=1)


class _Recent(Frozen):
    times: tuple[datetime, ...] = ()


def send_within_rate(backend: Backend, mail: Mail) -> None:
    if backend.mails_per_second:
        take_slot(backend.store, backend.clock.now(), backend.mails_per_second)
    backend.mailer().send(mail)


def take_slot(store: Store, now: datetime, per_second: int) -> None:
    """Count one more mail in the present second, or raise `NotYet`."""
    stored, recent = store.get(keys.MAIL_RATE), _Recent()
    with suppress(ValueError):  # It matters for only a second, so a damaged one is replaced.
        recent = _Recent.model_validate_json(stored.body) if stored else recent
    times = [time for time in recent.times if abs(now - time) < _SECOND]
    if len(times) >= per_second:
        raise NotYet(min(times) + _SECOND - now)
    body = _Recent(times=(*times, now)).model_dump_json().encode()
    if store.put(keys.MAIL_RATE, body, stored.version if stored else None) is None:
        raise NotYet(_SECOND / per_second)
