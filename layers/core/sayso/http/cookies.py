"""Cookies, as API Gateway hands them over and takes them back."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from http.cookies import SimpleCookie


@dataclass(frozen=True)
class Cookie:
    """No script can read it, and no other site's form sends it."""

    name: str
    value: str
    lifetime: timedelta
    """Zero removes the cookie."""

    path: str = "/"
    needs_https: bool = True

    def header(self) -> str:
        """The value of a `Set-Cookie` header."""
        cookie = SimpleCookie({self.name: self.value})[self.name]
        cookie["max-age"] = int(self.lifetime.total_seconds())
        cookie["path"] = self.path
        cookie["secure"] = self.needs_https
        cookie["httponly"] = True
        cookie["samesite"] = "Lax"
        return cookie.OutputString()


def read_cookies(pairs: Iterable[str]) -> dict[str, str]:
    """Each pair is read alone, so that another app's malformed cookie hides none of ours."""
    cookies: dict[str, str] = {}
    for pair in pairs:
        name, _, value = pair.strip().partition("=")
        # Of two with one name, a browser sends the one with the longer path first.
        cookies.setdefault(name, SimpleCookie().value_decode(value)[0])
    return cookies
