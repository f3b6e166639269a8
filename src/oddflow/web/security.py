"""Who may use the app: a browser on this machine that was given the token."""

import secrets
from urllib.parse import quote, urlencode

from flask import Flask, Response, abort, make_response, render_template, request

LOOPBACK_NAMES = ("127.0.0.1", "localhost")

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # Under no-referrer, a form's Origin would be "null".
    "X-Content-Type-Options": "nosniff",
}


def new_token() -> str:
    return secrets.token_urlsafe(32)


def protect(app: Flask, token: str) -> None:
    """Check the host, the token and the origin of every request, before any view sees it."""

    def is_token(given: str) -> bool:
        return secrets.compare_digest(given.encode(errors="replace"), token.encode())

    @app.before_request
    def check() -> Response | None:
        # Any port will do, since a tunnel may change it. Another name would be DNS rebinding.
        if request.headers.get("Host", "").partition(":")[0] not in LOOPBACK_NAMES:
            abort(421, "oddflow answers only to 127.0.0.1 and localhost.")
        if request.blueprint == "assets":  # The style sheet and the script hold no data.
            return None
        if request.method == "GET" and is_token(request.args.get("token", "")):
            return _sign_in(token)
        if not is_token(request.cookies.get(_cookie_name(), "")):
            abort(401, "Open the link that oddflow serve printed. It changes at each start.")
        # A cookie is sent whichever port the page came from, so the origin must match exactly.
        is_own_page = request.headers.get("Origin") == f"http://{request.host}"
        if request.method not in ("GET", "HEAD") and not is_own_page:
            abort(403, "A change must come from one of oddflow's own pages.")
        return None

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response


def local_path(target: str) -> str:
    """Give a path on this server, so that no redirect can lead off it.

    >>> local_path("/incidents?page=2"), local_path("//example.com"), local_path("http://x/")
    ('/incidents?page=2', '/example.com', '/http://x/')
    """
    return "/" + quote(target.lstrip("/"), safe="/?&=%+:#,")


def _sign_in(token: str) -> Response:
    """Swap the token in the address for a cookie.

    A page moves the browser on, and not a redirect: after a link from elsewhere, a redirect would
    count as cross-site and go without the cookie.
    """
    query = urlencode([pair for pair in request.args.items(multi=True) if pair[0] != "token"])
    target = local_path(quote(request.path) + (query and f"?{query}"))
    response = make_response(render_template("forward.html", target=target))
    response.set_cookie(_cookie_name(), token, httponly=True, samesite="Strict")
    return response


def _cookie_name() -> str:
    """Name it for the port, so that two apps on one machine do not sign each other out."""
    return f"oddflow-{request.host.partition(':')[2]}"
