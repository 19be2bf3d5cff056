"""How botocore finds and reads its descriptions of AWS's services, which every cold start does."""

import gzip
import os
from pathlib import Path
from typing import Any

from botocore.loaders import JSONFileLoader, Loader
from pydantic_core import from_json


class _Files(JSONFileLoader):
    def load_file(self, file_path: str) -> Any:
        """As plain dicts. Building ordered ones takes three times as long."""
        if (packed := Path(f"{file_path}.json.gz")).is_file():
            return from_json(gzip.decompress(packed.read_bytes()))
        if (plain := Path(f"{file_path}.json")).is_file():
            return from_json(plain.read_bytes())
        return None


class Descriptions(Loader):
    FILE_LOADER_CLASS = _Files

    def list_available_services(self, type_name: str) -> list[str]:  # noqa: ARG002
        """By the names of their folders, without a walk through all 400 or a `Path` for each."""
        return os.listdir(self.BUILTIN_DATA_PATH)  # noqa: PTH208
