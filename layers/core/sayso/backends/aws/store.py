"""The store on S3."""

from collections.abc import Sequence

from botocore.exceptions import ClientError

from sayso.backends.aws.clients import Clients, error_code, reaching
from sayso.storage.ports import Listed, Stored

# A lost race, an overlapping write, and a condition on an object that is gone.
_CONFLICTS = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")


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
        condition = {"IfMatch": version} if version else {}
        with reaching("S3"):
            try:
                self._clients["s3"].delete_object(Bucket=self._bucket, Key=key, **condition)
            except ClientError as error:
                if error_code(error) not in ("PreconditionFailed", "NoSuchKey"):
                    raise
