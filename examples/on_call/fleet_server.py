"""An MCP server that stands in for your infrastructure's. It knows nothing of Sayso."""

from pathlib import Path
from typing import Literal

from mcp.server.mcpserver import MCPServer

Service = Literal["checkout", "search"]

# Sayso starts a server anew for each call, so what has happened is kept in a file.
LOG = Path(__file__).with_name("fleet.log")

server = MCPServer("fleet", log_level="WARNING")


def record(event: str) -> str:
    with LOG.open("a") as log:
        print(event, file=log)
    return event


@server.tool()
def recent_changes() -> str:
    """List what has been done to the services, oldest first."""
    return LOG.read_text() if LOG.exists() else "Nothing."


@server.tool()
def drain(service: Service) -> str:
    """Move traffic off a service until its next restart."""
    return record(f"Drained {service}.")


@server.tool()
def restart(service: Service) -> str:
    """Restart a service."""
    return record(f"Restarted {service}.")


@server.tool()
def destroy(service: Service) -> str:
    """Delete a service and its data."""
    return record(f"Destroyed {service}.")


if __name__ == "__main__":
    server.run()
