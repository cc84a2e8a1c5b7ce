"""What every request must pass before it reaches a route."""

from collections.abc import Awaitable, Callable, Iterable

from fastapi import Request, Response
from fastapi.responses import JSONResponse

MAX_BODY_BYTES = 4 * 2**20
MAX_RECORD_BYTES = 4 * 2**30  # these go to the disk as they arrive

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

Next = Callable[[Request], Awaitable[Response]]


def refusal(status: int, message: str) -> Response:
    # A message may quote input that has no UTF-8 form.
    return JSONResponse({"error": message.encode(errors="replace").decode()}, status)


def guard(hosts: Iterable[str]) -> Callable[[Request, Next], Awaitable[Response]]:
    """Checking Host stops DNS rebinding, and checking Origin stops other sites' pages."""
    allowed = {(f"[{host}]" if ":" in host else host).lower() for host in (*_LOOPBACK, *hosts)}

    async def check(request: Request, call_next: Next) -> Response:
        headers = request.headers
        host = headers.get("host", "").lower()
        name, _, port = host.rpartition(":")
        if host not in allowed and not (name in allowed and port.isdecimal()):
            return refusal(403, "this Host is not allowed; the server's --allow-host adds one")
        if headers.get("origin", f"http://{host}").lower() != f"http://{host}":
            return refusal(403, "requests from another Origin are refused")
        if "transfer-encoding" in headers:
            return refusal(411, "a request body must state its Content-Length")
        limit = MAX_RECORD_BYTES if request.url.path == "/api/records" else MAX_BODY_BYTES
        if int(headers.get("content-length", 0)) > limit:
            return refusal(413, f"an upload may have at most {limit // 2**20:,} MB")
        response = await call_next(request)
        response.headers.update(_HEADERS)
        return response

    return check
