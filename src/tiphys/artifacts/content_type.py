"""The media type of a file, from its name."""

import mimetypes
import posixpath

BINARY = "application/octet-stream"


def content_type(*names: str) -> str:
    """The type that the first known extension among the names gives."""
    for name in names:
        extension = posixpath.splitext(name)[1]
        kind, encoding = mimetypes.guess_type(f"file{extension}")
        # Never a Content-Encoding: a client would unpack the file on its way.
        if encoding:
            return "application/gzip" if encoding == "gzip" else BINARY
        if kind := "text/plain" if extension == ".log" else kind:
            return f"{kind}; charset=utf-8" if kind.startswith("text/") else kind
    return BINARY
