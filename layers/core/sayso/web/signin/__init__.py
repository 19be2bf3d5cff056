"""Signing in to the inbox, by a mailed link or through an OpenID Connect issuer."""

from sayso.web.signin.browser import check_form, to_sign_in
from sayso.web.signin.sessions import Viewer, viewer_of

__all__ = ["Viewer", "check_form", "to_sign_in", "viewer_of"]
