"""Sprig's functions for paths, URLs and host names."""

import posixpath
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote

from tiphys.expressions import text
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.functions import Function
from tiphys.expressions.host import current_host
from tiphys.expressions.language.operators import as_string
from tiphys.expressions.limits import MAX_STEPS, spend

_URL = re.compile(
    r"(?:(?P<scheme>[a-zA-Z][a-zA-Z0-9+.-]*+):)?(?P<rest>[^?#]*)"
    r"(?:\?(?P<query>[^#]*))?(?:#(?P<fragment>.*))?",
    re.DOTALL,
)
_HOST = re.compile(r"(?:\[(?P<address>[^\]]*)\]|(?P<name>[^\s\[\]\\^`{|}:]*))(?::[0-9]*)?")
_USER = re.compile(r"[\w\-.:~!$&'()*+,;=%@]*", re.ASCII)
_URL_FIELDS = ("scheme", "userinfo", "host", "path", "query", "opaque", "fragment")


def _clean(path: str) -> str:
    return posixpath.normpath(path).replace("//", "/")


def _base(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2] or ("/" if path else ".")


def _extension(path: str) -> str:
    _, dot, extension = path.rpartition("/")[2].rpartition(".")
    return dot and dot + extension


def _refuse(reason: str) -> ExpressionError:
    return ExpressionError(f"unable to parse url: {reason}")


def _unescape(part: str) -> str:
    spend(part.count("%"))
    if bad := re.search(r"%(?![0-9a-fA-F]{2}).{0,2}", part):
        raise _refuse(f"invalid URL escape {text.quote(bad[0])}")
    return unquote(part, errors="surrogateescape")


def _escape(part: str, safe: str) -> str:
    spend(len(part) // 4)
    return quote(text.to_bytes(part), safe)


def _user_info(written: str) -> str:
    if not _USER.fullmatch(written):
        raise _refuse("net/url: invalid userinfo")
    return ":".join(_escape(_unescape(part), "$&+,;=") for part in written.split(":", 1))


def _parse_url(url: str) -> dict[str, str]:
    match = _URL.fullmatch(url)
    if not match or re.search(r"[\x00-\x1f\x7f]", url.partition("#")[0]):
        raise _refuse("net/url: invalid control character in URL")
    scheme, rest, query, fragment = match.groups("")
    parts = dict.fromkeys((*_URL_FIELDS, "hostname"), "")
    parts |= {"scheme": scheme.lower(), "query": query, "fragment": _unescape(fragment)}
    if scheme and not rest.startswith("/"):
        return parts | {"opaque": rest}
    if ":" in rest.partition("/")[0]:
        raise _refuse("first path segment in URL cannot contain colon")
    if rest.startswith("//") and (scheme or not rest.startswith("///")):
        authority, slash, path = rest[2:].partition("/")
        user, _, host = authority.rpartition("@")
        if not (found := _HOST.fullmatch(host)):
            raise _refuse(f"invalid host or port {text.quote(host)}")
        parts["hostname"] = _unescape(found["address"] or found["name"] or "")
        parts["host"], parts["userinfo"], rest = _unescape(host), _user_info(user), slash + path
    return parts | {"path": _unescape(rest)}


def _join_url(parts: Mapping[str, Any]) -> str:
    scheme, user, host, path, query, opaque, fragment = (
        as_string(parts.get(field, "")) for field in _URL_FIELDS
    )
    url = scheme and scheme + ":"
    if opaque:
        url += opaque
    else:
        if host or user or (scheme and path):
            url += "//" + (user and _user_info(user) + "@") + _escape(host, "!$&'()*+,;=:[]<>\"")
        if host and path and not path.startswith("/"):
            url += "/"
        elif not url and ":" in path.partition("/")[0]:
            url = "./"
        url += "*" if path == "*" else _escape(path, "$&+,/:;=@")
    return url + (query and "?" + query) + (fragment and "#" + _escape(fragment, "$&+,/:;=?@!()*"))


def _address_of(name: str) -> str:
    # The call blocks, so one expression may make only a few.
    spend(MAX_STEPS // 10)
    try:
        return current_host().resolve(name)
    except (OSError, ValueError) as error:
        raise ExpressionError(f"lookup {name}: {error}") from None


_PATHS = {
    "base": Function("string", _base),
    "dir": Function("string", lambda path: _clean(path[: path.rfind("/") + 1])),
    "clean": Function("string", _clean),
    "ext": Function("string", _extension),
    "isAbs": Function("string", lambda path: path.startswith("/")),
}
FUNCTIONS = {
    **_PATHS,
    **{f"os{name[0].upper()}{name[1:]}": function for name, function in _PATHS.items()},
    "urlParse": Function("string", _parse_url),
    "urlJoin": Function("map", _join_url),
    "getHostByName": Function("string", _address_of),
}
