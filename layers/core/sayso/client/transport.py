"""How one request reaches a deployment."""

from collections.abc import Callable, Mapping

from sayso.errors import SetupError, Unavailable

Headers = Mapping[str, str]

Transport = Callable[[str, str, Headers, bytes], tuple[int, Headers, bytes]]
"""From method, path with query, headers and body to status, headers and body.

It raises `Unavailable` when no reply came.
"""

Signer = Callable[[str, str, Headers, bytes], Headers]
"""From method, URL, headers and body to the headers to send."""

_SECONDS_TO_CONNECT = 5
_SECONDS_TO_ANSWER = 35  # API Gateway answers within 30, if only to say that it gave up.


class HttpTransport:
    def __init__(self, url: str, sign: Signer | None = None) -> None:
        import httpx2

        if not url.lower().startswith(("http://", "https://")):
            raise SetupError("bad_url", f"{url!r} is not an http:// or https:// URL.")
        self._url = url.rstrip("/")
        self._sign = sign
        self._http = httpx2.Client(
            timeout=httpx2.Timeout(_SECONDS_TO_ANSWER, connect=_SECONDS_TO_CONNECT),
            limits=httpx2.Limits(max_connections=None),  # Each wait holds one open.
            trust_env=sign is not None,  # A proxy cannot reach a dev server on loopback.
        )

    def __call__(
        self, method: str, target: str, headers: Headers, body: bytes
    ) -> tuple[int, Headers, bytes]:
        import httpx2

        url = self._url + target
        if self._sign:
            headers = self._sign(method, url, headers, body)
        try:
            encoded = httpx2.Headers(headers, encoding="utf-8")
            reply = self._http.request(method, url, headers=encoded, content=body)
        except httpx2.RequestError as error:
            problem = f"No reply from {self._url}: {str(error) or type(error).__name__}."
            raise Unavailable("unreachable", problem) from error
        return reply.status_code, reply.headers, reply.content

    def close(self) -> None:
        self._http.close()
