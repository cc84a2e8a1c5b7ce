"""`bluke serve`."""

import contextlib
import socket
from collections.abc import Sequence
from pathlib import Path

from bluke_agents.cli.parsing import parse
from bluke_env import BlukeError
from bluke_env.errors import checked_integer, import_extra


def serve(
    opponents: tuple[str, ...] = ("ppo", "expert", "montecarlo", "heuristic", "random"),
    /,
    port: int = 8000,
    host: str = "127.0.0.1",
    allow_host: tuple[str, ...] = (),
    hint: str = "ppo",
    judge: str = "expert",
    folder: Path = Path("matches/web"),
) -> None:
    """Serve the table and the replay page. There are no accounts: whoever can reach it can play.

    Args:
        opponents: The agent specs that the pages offer.
        port: 0 takes any free port.
        host: The address to listen on.
        allow_host: Further names by which browsers may reach the server.
        hint: The agent that gives hints.
        judge: The search that reviews a finished match.
        folder: Where matches are kept.
    """
    import_extra("fastapi", "web")
    uvicorn = import_extra("uvicorn", "web")
    from bluke_agents.play.web.app import create_app

    checked_integer("port", port, 0, 65535)
    app = create_app(opponents, hint, folder, [host, *allow_host], judge)
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise BlukeError(f"cannot listen on {host} port {port}: {error.strerror}") from None
    with listener, contextlib.suppress(KeyboardInterrupt):
        name = f"[{host}]" if ":" in host else host
        print(f"Bluke is at http://{name}:{listener.getsockname()[1]}/ (Ctrl-C stops it)", flush=True)
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def main(arguments: Sequence[str]) -> None:
    parse(serve, "serve", arguments)
