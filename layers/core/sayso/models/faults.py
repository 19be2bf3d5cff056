"""Naming a server's error, and judging whether another try can help."""

import re
from collections.abc import Mapping
from datetime import timedelta

from sayso.core.values import Failure
from sayso.http.retry_after import retry_after
from sayso.models.loose import Fields, fields, first, parse, string
from sayso.steps.ports import ModelError

_LONGEST_WAIT = timedelta(days=1)
_SEARCHED = 2000  # Characters of an error's text. What follows is at most an echo of the request.

# Rate limits speak of quotas too, so billing is judged by the error's type and code alone.
_BILLING = re.compile(
    r"insufficient_\w*quota|balance|spend_limit|billing|arrearage"
    r"|billoverdue|notpurchased|freetieronly|budgetlimit"
)
# DashScope's limit per minute has OpenAI's code for no credit. Only its text tells them apart.
_THROTTLE = re.compile(r"^allocated quota exceeded|^(?!free ).*error-code#token-limit")
_BAD_KEY = re.compile(r"invalid_api_key|api key not valid|valid api key")
_MISSING_RIGHT = re.compile(r"not authorized to perform|security token|signature")
_FILTERED = re.compile(r"content_filter|_policy\b|policy_violation|data_inspection")
_MALFORMED_CALL = re.compile(r"tool_use_failed|output_parse_failed|malformed_function_call")
_OUR_FAULT = re.compile(r"invalid|image|mismatch")
_TOO_LONG = re.compile(
    r"""
      (?<!search_)context[_\ ](length|size|window|limit|overflow)    # Most servers
    | (prompt|input|request)[_\ ](is\ )?too[_\ ](long|large)         # Anthropic, Bedrock, Ollama
    | input\ (length|token\ count|tokens\ exceed)                    # DashScope, Gemini, OpenAI
    | maximum\ (prompt|model)\ length | prompt\ exceeds\ max         # xAI, vLLM, Z.ai
    | max_tokens\ must\ be\ at\ least\ 1,\ got\ -                    # vLLM, of the room left
    | reduce\ the\ length\ of\ the\ (messages|prompt)                # Groq, Cerebras
    | too\ many\ (input\ tokens|total\ text\ bytes|tokens(?!,\ please\ wait|\ per))  # Bedrock
    | model\ token\ limit | prompt\ token\ count                     # Moonshot, Copilot
    | `inputs`\ (tokens\ \+|must\ have\ less)                        # Hugging Face
    | (content|output|text)':\ string\ too\ long                     # OpenAI, of one message
    | payload\ size\ exceeds                                         # Gemini
    """,
    re.VERBOSE,
)

_SUMMARIES = {
    "model_quota": "The model's account has no credit or quota left.",
    "model_auth": "The model's server refused the credentials.",
    "model_rate_limited": "The model's server is limiting the rate of requests.",
    "context_too_long": "The request is too long for the model.",
    "content_filtered": "The provider's content filter stopped the request.",
    "malformed_call": "The model wrote a tool call that its server could not read.",
    "model_not_found": "The server has no such model or route. Check the name, base URL and API.",
    "model_unavailable": "The model's server failed.",
    "model_needs_responses": "The model takes tools only on Responses: set SAYSO_MODEL_API.",
    "model_bad_request": "The model's server refused the request.",
}
_RETRYABLE = ("model_rate_limited", "model_unavailable", "malformed_call")


def fault(code: str, message: str = "", *, retryable: bool = False) -> ModelError:
    return ModelError(Failure(code=code, message=message or _SUMMARIES[code]), retryable)


def http_fault(status: int, headers: Mapping[str, str], body: bytes) -> ModelError:
    reply = first(parse(body))
    error = reply.get("error") or reply or body.decode(errors="replace")
    if isinstance(error, str) and reply.get("message"):  # The text is only the status's name.
        error = reply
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
    text = _text(error)
    said = text[:_SEARCHED].lower()
    code = _name(status, error, said)
    # A complaint about a key tends to quote a part of it, which masking would not find.
    may_quote_key = code == "model_auth" and status != 403 and not _MISSING_RIGHT.search(said)
    quote = f"{sign}: {text}" if text and not may_quote_key else sign
    return ModelError(
        Failure(code=code, message=f"{_SUMMARIES[code]} ({string(quote)})"),
        code in _RETRYABLE and headers.get("x-should-retry") != "false",
        retry_after(headers, _LONGEST_WAIT),
    )


def _name(status: int, error: Fields, said: str) -> str:
    """Sayso's code for the error. Where several match, the first below wins."""
    labels = _labels(error)
    is_throttle = _THROTTLE.search(said)
    # One request that is larger than a whole minute's allowance will not pass by waiting.
    is_over_allowance = said.startswith("request too large")
    signs = {
        "model_quota": status == 402 or (_BILLING.search(labels) and not is_throttle),
        "model_rate_limited": (status == 429 or is_throttle) and not is_over_allowance,
        "malformed_call": _MALFORMED_CALL.search(labels),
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


def _text(error: Fields) -> str:
    own = error.get("message") or error.get("Message") or error.get("detail") or ""
    upstream = fields(error.get("metadata")).get("raw") or ""  # OpenRouter quotes its provider.
    return " ".join(f"{own} {upstream}".split())


def _labels(error: Fields) -> str:
    return f"{string(error.get('type'))} {string(error.get('code'))}".lower()
