"""One contract, which both stores keep."""

import sqlite3
from datetime import UTC, datetime, timedelta

import boto3
import pytest
from botocore.awsrequest import AWSResponse
from moto import mock_aws

from sayso.backends.aws.clients import Clients
from sayso.backends.aws.store import S3Store
from sayso.backends.clock import SystemClock
from sayso.backends.local.database import Database
from sayso.backends.local.store import SqliteStore
from sayso.errors import Unavailable
from tests.support.emulated_aws import create_bucket


@pytest.fixture(params=["sqlite", "s3"])
def store(request, tmp_path):
    if request.param == "sqlite":
        yield SqliteStore(Database(tmp_path), SystemClock())
        return
    with mock_aws():
        yield S3Store(Clients(), create_bucket())


def test_a_database_that_is_let_go_closes_its_connection(tmp_path):
    connection = Database(tmp_path)._connection
    with pytest.raises(sqlite3.ProgrammingError, match="closed"):
        connection.execute("SELECT 1")


def test_what_is_put_comes_back_with_its_version(store):
    assert store.get("a") is None
    version = store.put("a", "東京".encode(), None)
    assert store.get("a") == ("東京".encode(), version)


def test_only_one_creation_wins(store):
    store.put("a", b"first", None)
    assert store.put("a", b"second", None) is None
    assert store.get("a").body == b"first"


def test_only_one_change_of_a_version_wins(store):
    version = store.put("a", b"0", None)
    assert store.put("a", b"1", version) not in (None, version)
    assert store.put("a", b"2", version) is None
    assert store.get("a").body == b"1"


def test_a_change_never_brings_a_deleted_object_back(store):
    version = store.put("a", b"0", None)
    store.delete("a")
    assert store.put("a", b"1", version) is None
    assert store.get("a") is None


def test_a_conditional_delete_spares_a_newer_version(store):
    old = store.put("a", b"0", None)
    new = store.put("a", b"1", old)
    store.delete("a", old)
    assert store.get("a").body == b"1"
    store.delete("a", new)
    store.delete("a", new)
    assert store.get("a") is None


def test_listing_pages_through_one_prefix_in_order(store):
    for key in ("runs/b", "runs/a", "runs/C", "runs0", "data/a"):
        store.put(key, b"", None)
    assert [item.key for item in store.list("runs/", "", 2)] == ["runs/C", "runs/a"]
    (last,) = store.list("runs/", "runs/a", 2)
    assert last.key == "runs/b"
    assert abs(last.modified - datetime.now(UTC)) < timedelta(hours=1)
    assert not store.list("waiting/", "", 2)


@pytest.mark.parametrize("store", ["s3"], indirect=True)
def test_a_delete_leaves_no_version_and_no_marker_and_spares_longer_keys(store):
    s3 = boto3.client("s3")
    store.put("a/10", b"", None)
    store.put("a/1", b"1", store.put("a/1", b"0", None))
    s3.delete_object(Bucket="sayso", Key="a/1")
    store.put("a/1", b"2", None)
    assert list(store.versions("a/1")) == [b"2", b"1", b"0"]
    store.delete("a/1")
    left = s3.list_object_versions(Bucket="sayso")
    assert [item["Key"] for item in left["Versions"] + left.get("DeleteMarkers", [])] == ["a/10"]


@pytest.mark.parametrize("store", ["s3"], indirect=True)
def test_a_delete_that_fails_half_way_never_uncovers_an_older_version(store):
    store.put("a", b"new", store.put("a", b"old", None))
    clients = Clients()
    refusal = (AWSResponse("", 200, {}, None), {"Errors": [{"Code": "InternalError"}]})
    answers = iter([refusal, None])
    clients["s3"].meta.events.register("before-call.s3.DeleteObjects", lambda **_: next(answers))
    with pytest.raises(Unavailable, match="InternalError"):
        S3Store(clients, "sayso").delete("a")
    assert store.get("a").body == b"new"
