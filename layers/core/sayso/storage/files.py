"""A run's files, and the uploads in which large ones arrive."""

from sayso.core.conversation import files
from sayso.core.values import Attachment, Origin
from sayso.errors import Conflict, Unreadable
from sayso.storage import keys
from sayso.storage.blobs import keys_under, put_once
from sayso.storage.ports import Store


def keep(store: Store, origin: Origin, file: Attachment, data: bytes) -> Attachment:
    """Not through `Objects`, whose cache one file would empty."""
    put_once(store, keys.file(origin, file.id), data)
    return file


def find(store: Store, origin: Origin, id: str) -> bytes | None:
    stored = store.get(keys.file(origin, id))
    if stored and files.id_of(stored.body) != id:
        raise _damaged(origin, id)
    return stored.body if stored else None


def read(store: Store, origin: Origin, id: str) -> bytes:
    """For a file that the run names."""
    if (data := find(store, origin, id)) is None:
        raise _damaged(origin, id)
    return data


def put_part(store: Store, upload: str, number: int, data: bytes) -> None:
    if put_once(store, f"{keys.upload(upload)}{number:03}", data) != data:
        raise Conflict("id_in_use", f"id: part {number} of {upload} was sent with other data.")


def join_parts(store: Store, upload: str) -> bytes:
    parts = map(store.get, keys_under(store, keys.upload(upload)))
    return b"".join(part.body for part in parts if part)


def remove_upload(store: Store, upload: str) -> None:
    for key in list(keys_under(store, keys.upload(upload))):
        store.delete(key)


def _damaged(origin: Origin, id: str) -> Unreadable:
    return Unreadable("damaged_run", f"The object {keys.file(origin, id)} is missing or damaged.")
