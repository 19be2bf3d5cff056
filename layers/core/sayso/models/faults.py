"""Naming what went wrong with a request, and judging whether it may pass."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

from sayso.core.values import Failure, Usage
from sayso.models.loose import Fields, fields, objects, parse, string
from sayso.steps.ports import ModelError

_LONGEST_WAIT = timedelta(days=1)

# Rate limits speak of quotas too, so billing is judged by the error's type and code alone.
_BILLING = re.compile(r"insufficient_\w*quota|balance|spend_limit|billing|arrearage")
_BAD_KEY = re.compile(r"invalid_api_key|api key not valid|valid api key")
_FILTERED = re.compile(r"content_filter|_policy\b|policy_violation|data_inspection")
_OUR_FAULT = re.compile(r"invalid|image|mismatch")
_TOO_LONG = re.compile(
    r"context[_ ](length|size|window)|(prompt|input) is too long|input (length|token count)"
)

_SUMMARIES = {
    "model_quota": "The model's account has no credit or quota left.",
    "model_auth": "The model's server refused the credentials.",
    "model_rate_limited": "The model's server is limiting the rate of requests.",
    "context_too_long": "The conversation is too long for the model. Give the agent a `window`.",
    "content_filtered": "The provider's content filter stopped the request.",
    "model_not_found": "The server has no such model or route. Check the name, base URL and API.",
    "model_unavailable": "The model's server failed.",
    "model_needs_responses": "The model takes tools only on Responses: set SAYSO_MODEL_API.",
    "model_bad_request": "The model's server refused the request.",
}


def fault(
    code: str, message: str, *, retryable: bool = False, usage: Usage | None = None
) -> ModelError:
    return ModelError(Failure(code=code, message=message), retryable, usage=usage)


def http_fault(status: int, headers: Mapping[str, str], body: bytes) -> ModelError:
    reply = next(iter(objects(parse(body))), {})
    error = reply.get("error") or reply or body.decode(errors="replace")
    return _classify(status, _as_fields(error), headers, f"HTTP {status}")


def reported_fault(error: object, headers: Mapping[str, str]) -> ModelError:
    """An error inside a 200. Gateways give the status that they got as its code."""
    details = _as_fields(error)
    code = str(details.get("code"))
    if re.fullmatch("[45][0-9][0-9]", code):
        status = int(code)
    elif "rate_limit" in code:
        status = 429
    else:
        status = 400 if _OUR_FAULT.search(_labels(details)) else 500
    return _classify(status, details, headers, "error in the reply")


def _classify(status: int, error: Fields, headers: Mapping[str, str], sign: str) -> ModelError:
    said = " ".join(str(error.get("message") or error.get("detail") or "").split())
    code = _name(status, error, said.lower())
    # What servers say of a wrong key tends to quote a part of it.
    is_about_key = code == "model_auth" and status != 403
    quote = f"{sign}: {said}" if said and not is_about_key else sign
    retryable = code in ("model_rate_limited", "model_unavailable")
    return ModelError(
        Failure(code=code, message=f"{_SUMMARIES[code]} ({string(quote)})"),
        retryable and headers.get("x-should-retry") != "false",
        _retry_after(headers),
    )


def _name(status: int, error: Fields, said: str) -> str:
    labels = _labels(error)
    signs = {
        "model_quota": status == 402 or _BILLING.search(labels),
        "model_rate_limited": status == 429,
        "content_filtered": _FILTERED.search(labels),
        "model_auth": status in (401, 403) or _BAD_KEY.search(f"{labels} {said}"),
        "context_too_long": status == 413 or _TOO_LONG.search(f"{labels} {said}"),
        "model_not_found": status in (404, 405) or status < 400 or "model_not_found" in labels,
        "model_unavailable": status in (408, 409) or status >= 500,
        "model_needs_responses": error.get("param") == "reasoning_effort" and "tools" in said,
    }
    return next((code for code, is_shown in signs.items() if is_shown), "model_bad_request")


def _as_fields(error: object) -> Fields:
    return fields(error) or {"message": error}


def _labels(error: Fields) -> str:
    return f"{string(error.get('type'))} {string(error.get('code'))}".lower()


def _retry_after(headers: Mapping[str, str]) -> timedelta:
    seconds = 0.0
    for name, unit in (("retry-after", 1), ("retry-after-ms", 0.001)):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", headers.get(name, "")):
            seconds = float(headers[name]) * unit
    if date := _date(headers.get("retry-after")):
        seconds = (date - (_date(headers.get("date")) or datetime.now(UTC))).total_seconds()
    return timedelta(seconds=min(max(seconds, 0), _LONGEST_WAIT.total_seconds()))


def _date(text: str | None) -> datetime | None:
    try:
        return parsedate_to_datetime(text or "").replace(tzinfo=UTC)  # HTTP's dates are in GMT.
    except (ValueError, OverflowError):
        return None
