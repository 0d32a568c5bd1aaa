"""Sprig's encodings and checksums. A decoder that fails returns its error's text."""

import base64
import hashlib
import re
import zlib

from tiphys.expressions.functions import Function
from tiphys.expressions.limits import spend
from tiphys.expressions.sprig.conventions import forgiving
from tiphys.expressions.text import from_base64, from_bytes, to_base64, to_bytes


def _to_base32(text: str) -> str:
    spend(len(text))
    return base64.b32encode(to_bytes(text)).decode()


def _from_base32(text: str) -> str:
    spend(len(text))
    packed = text.replace("\n", "").replace("\r", "")
    try:
        return from_bytes(base64.b32decode(packed))
    except ValueError:
        stray = re.search(r"[^A-Z2-7]", packed)
        fault = stray.start() if stray else len(packed) // 8 * 8
        return f"illegal base32 data at input byte {fault}"


def _digest(algorithm: str) -> Function:
    return Function("string", lambda text: hashlib.new(algorithm, to_bytes(text)).hexdigest())


FUNCTIONS = {
    "b64enc": Function("string", lambda text: to_base64(to_bytes(text))),
    "b64dec": Function("string", forgiving(lambda text: from_bytes(from_base64(text)), str)),
    "b32enc": Function("string", _to_base32),
    "b32dec": Function("string", _from_base32),
    "sha1sum": _digest("sha1"),
    "sha256sum": _digest("sha256"),
    "sha512sum": _digest("sha512"),
    "adler32sum": Function("string", lambda text: str(zlib.adler32(to_bytes(text)))),
}
