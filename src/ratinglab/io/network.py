"""Naming the real cause of a failed HTTP request."""

import re

# The libraries wrap one error in another, and only the text of the first survives them all.
_CAUSES = {
    r"certificate verify failed: (.+?)\.? \(_ssl": r"its certificate is not accepted (\1)",
    r"SSLError": "no TLS connection could be agreed on",
    r"ProxyError": "the proxy cannot be reached, or refuses",
    r"too many (\d{3}) error responses": r"it answered HTTP \1",
    r"(\d{3}) (?:Client|Server) Error": r"it answered HTTP \1",
    r"failed with error code (\d{3})": r"it answered HTTP \1",
    r"NameResolutionError": "its name is unknown",
    r"NewConnectionError|ConnectTimeoutError": "it cannot be reached",
    r"Read timed out": "it stopped answering",
    r"Connection (?:aborted|broken|reset)|RemoteDisconnected": "the connection broke off",
}


def failure_cause(error: BaseException) -> str | None:
    """What went wrong with the server, or None if `error` is not about a request."""
    for pattern, cause in _CAUSES.items():
        if match := re.search(pattern, str(error)):
            return match.expand(cause)
    return None
