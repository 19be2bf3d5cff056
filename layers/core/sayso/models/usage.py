"""How many tokens a request used."""

import re

from sayso.core.values import Usage
from sayso.models.loose import Fields, fields

_COUNT = re.compile(r"([0-9]{1,12})(\.[0-9]*)?")
_BYTES_PER_TOKEN = 4


def read_usage(usage: Fields) -> Usage:
    read = _tokens(usage, "prompt_tokens", "input_tokens") or 0
    written = _tokens(usage, "completion_tokens", "output_tokens") or 0
    of_read = fields(usage.get("prompt_tokens_details") or usage.get("input_tokens_details"))
    of_written = fields(
        usage.get("completion_tokens_details") or usage.get("output_tokens_details")
    )
    cached_names = ("cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens")
    return Usage(
        prompt_tokens=read,
        completion_tokens=written,
        total_tokens=max(_tokens(usage, "total_tokens") or 0, read + written),
        cached_tokens=_tokens(usage | of_read, *cached_names),
        reasoning_tokens=_tokens(usage | of_written, "reasoning_tokens"),
    )


def estimate_usage(request: bytes, reply: bytes) -> Usage:
    return Usage(total_tokens=(len(request) + len(reply)) // _BYTES_PER_TOKEN)


def _tokens(usage: Fields, *names: str) -> int | None:
    counts = (_COUNT.fullmatch(str(usage.get(name))) for name in names)
    return max((int(match[1]) for match in counts if match), default=None)
