"""Enough of the XML protocol that GCS and OSS share with S3. No emulator of either installs."""

from urllib.parse import parse_qsl, unquote, urlsplit
from xml.etree import ElementTree
from xml.sax.saxutils import escape

FOUND = {"ETag": '"e"', "Last-Modified": "Thu, 01 Jan 2026 00:00:00 GMT"}


class BucketStub:
    def __init__(self):
        self.objects, self.parts = {}, {}

    def __call__(self, request):
        url = urlsplit(request.path)
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        bucket, _, key = unquote(url.path).lstrip("/").partition("/")
        if bucket != "bucket":
            return 404, {}, b"<Error><Code>NoSuchBucket</Code></Error>"
        if not key:
            return 200, {}, self._listing(query.get("prefix", ""))
        if "uploads" in query or "uploadId" in query:
            return 200, FOUND, self._multipart(request, key, query)
        if request.method == "PUT":
            self.objects[key] = request.body
            return 200, FOUND, b""
        if key not in self.objects:
            return 404, {}, b"<Error><Code>NoSuchKey</Code></Error>"
        if request.method == "DELETE":
            del self.objects[key]
            return 204, {}, b""
        content = self.objects[key]
        first, _, last = request.headers.get("Range", "").removeprefix("bytes=").partition("-")
        if not first:
            return 200, FOUND, content
        part = content[int(first) : int(last or len(content)) + 1]
        span = f"bytes {first}-{int(first) + len(part) - 1}/{len(content)}"
        return 206, FOUND | {"Content-Range": span}, part

    def _listing(self, prefix):
        entries = "".join(
            f"<Contents><Key>{escape(key)}</Key><Size>{len(content)}</Size><ETag>e</ETag>"
            "<LastModified>2026-01-01T00:00:00.000Z</LastModified></Contents>"
            for key, content in sorted(self.objects.items())
            if key.startswith(prefix)
        )
        complete = "<IsTruncated>false</IsTruncated>"
        return f"<ListBucketResult>{complete}{entries}</ListBucketResult>".encode()

    def _multipart(self, request, key, query):
        if "uploads" in query:
            return b"<Result><UploadId>u</UploadId></Result>"
        if request.method == "PUT":
            self.parts[query["partNumber"]] = request.body
            return b""
        numbers = ElementTree.fromstring(request.body).iter("PartNumber")
        self.objects[key] = b"".join(self.parts.pop(number.text) for number in numbers)
        return b"<Result><ETag>e</ETag></Result>"
