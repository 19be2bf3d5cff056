"""An AG-UI endpoint for an app's own back end, so that a stock chat UI can talk to an agent.

It stores nothing, so any process can serve any request. `thread` takes from a request the little
that a browser is trusted with, and `window` turns the run's events into what the browser shows.
"""

from sayso.integrations.ag_ui.chat import Chat

__all__ = ["Chat"]
