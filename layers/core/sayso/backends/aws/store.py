"""The store on S3, in a bucket that keeps versions."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any

from botocore.exceptions import ClientError

from sayso.backends.aws.clients import Clients, error_code, reaching
from sayso.core.conversation.files import disposition
from sayso.core.values import Attachment
from sayso.errors import Unavailable
from sayso.storage.ports import Listed, Stored

# A lost race, an overlapping write, and a condition on an object that is gone.
_CONFLICTS = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")
_MOST_DELETES = 1000

_Version = Mapping[str, Any]


class S3Store:
    def __init__(self, clients: Clients, bucket: str) -> None:
        self._clients = clients
        self._bucket = bucket

    def get(self, key: str) -> Stored | None:
        with reaching("S3"):
            try:
                reply = self._clients["s3"].get_object(Bucket=self._bucket, Key=key)
            except ClientError as error:
                if error_code(error) == "NoSuchKey":
                    return None
                raise
            return Stored(reply["Body"].read(), reply["ETag"])

    def put(self, key: str, body: bytes, version: str | None) -> str | None:
        condition = {"IfMatch": version} if version else {"IfNoneMatch": "*"}
        with reaching("S3"):
            try:
                reply = self._clients["s3"].put_object(
                    Bucket=self._bucket, Key=key, Body=body, **condition
                )
            except ClientError as error:
                if error_code(error) in _CONFLICTS:
                    return None
                raise
        return str(reply["ETag"])

    def list(self, prefix: str, after: str, limit: int) -> Sequence[Listed]:
        # S3 may return a short page with more to come, so follow its pages up to the limit.
        pages = (
            self._clients["s3"]
            .get_paginator("list_objects_v2")
            .paginate(
                Bucket=self._bucket,
                Prefix=prefix,
                PaginationConfig={"MaxItems": limit, "PageSize": limit},
                **({"StartAfter": after} if after else {}),
            )
        )
        with reaching("S3"):
            items = [item for page in pages for item in page.get("Contents") or ()]
        return [Listed(item["Key"], item["LastModified"]) for item in items]

    def delete(self, key: str, version: str | None = None) -> None:
        """Removes each version by its id. That leaves no delete marker to slow a listing."""
        history = self._history(key)
        current = [item for item in history if item["IsLatest"]]
        if version and not any(item.get("ETag") == version for item in current):
            return
        # The current one goes last. Otherwise an older one would take its place for a while.
        self._remove([item for item in history if not item["IsLatest"]])
        self._remove(current)

    def signed_url(self, key: str, file: Attachment, lasts: timedelta) -> str:
        wanted = {
            "Bucket": self._bucket,
            "Key": key,
            "ResponseContentType": file.media_type,
            "ResponseContentDisposition": disposition(file),
            "ResponseCacheControl": "no-store",
        }
        seconds = max(1, round(lasts.total_seconds()))
        with reaching("S3"):
            signer = self._clients.s3_for_urls()
            return str(signer.generate_presigned_url("get_object", wanted, seconds))

    def versions(self, key: str) -> Iterator[bytes]:
        for item in (item for item in self._history(key) if "ETag" in item):
            with reaching("S3"):
                reply = self._clients["s3"].get_object(
                    Bucket=self._bucket, Key=key, VersionId=item["VersionId"]
                )
                body = reply["Body"].read()
            yield body

    def replaced(self, prefix: str) -> set[str]:
        paginator = self._clients["s3"].get_paginator("list_object_versions")
        with reaching("S3"):
            pages = paginator.paginate(Bucket=self._bucket, Prefix=prefix)
            versions = (item for page in pages for item in page.get("Versions", ()))
            return {item["Key"] for item in versions if not item["IsLatest"]}

    def forget(self, key: str) -> None:
        self._remove([item for item in self._history(key) if not item["IsLatest"]])

    def _history(self, key: str) -> Sequence[_Version]:
        """An object's versions and delete markers. S3 lists them before any longer key's."""
        paginator = self._clients["s3"].get_paginator("list_object_versions")
        history = []
        with reaching("S3"):
            for page in paginator.paginate(Bucket=self._bucket, Prefix=key):
                items = (*page.get("Versions", ()), *page.get("DeleteMarkers", ()))
                history += [item for item in items if item["Key"] == key]
                if page.get("NextKeyMarker") != key:
                    break
        return history

    def _remove(self, versions: Sequence[_Version]) -> None:
        named = [{"Key": item["Key"], "VersionId": item["VersionId"]} for item in versions]
        for first in range(0, len(named), _MOST_DELETES):
            batch = {"Objects": named[first : first + _MOST_DELETES], "Quiet": True}
            with reaching("S3"):
                reply = self._clients["s3"].delete_objects(Bucket=self._bucket, Delete=batch)
            if errors := reply.get("Errors"):  # These come with a 200.
                problem = f"S3 answered DeleteObjects with {errors[0]['Code']}."
                raise Unavailable("aws_error", problem)
