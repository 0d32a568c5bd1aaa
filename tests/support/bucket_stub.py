"""Enough of the XML protocol that GCS and OSS share with S3, and GCS's own uploads."""

import json
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from joserfc.jwk import RSAKey

from tests.support.artifacts import location, secret

FOUND = {"ETag": '"e"', "Last-Modified": "Thu, 01 Jan 2026 00:00:00 GMT"}
RIGHTS = {"GET": "get", "HEAD": "get", "PUT": "put", "POST": "put", "DELETE": "delete"}
PAGE = 2
GOOGLE_KEY = RSAKey.generate_key(2048)


def in_bucket(kind, server, key, **more):
    """The location of a key in the stub's bucket, for the driver `kind`."""
    if kind == "gcs":
        account = {
            "gcs_base_url": server.url,
            "client_email": "test@example.invalid",
            "private_key_id": "1",
            "private_key": GOOGLE_KEY.as_pem(private=True).decode(),
        }
        login = {"serviceAccountKeySecret": secret(json.dumps(account))}
    else:
        login = {"accessKeySecret": secret("id"), "secretKeySecret": secret("key")}
        login |= {"endpoint": server.url} | ({"region": "r"} if kind == "s3" else {})
    return location(**{kind: {"bucket": "bucket", "key": key} | login | more})


class BucketStub:
    def __init__(self):
        self.objects, self.parts, self.types = {}, {}, {}
        self.rights = {"get", "put", "list", "delete"}

    def __call__(self, request):
        url = urlsplit(request.path)
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        bucket, _, key = unquote(url.path).removeprefix("/").partition("/")
        if is_upload := query.get("uploadType") == "media" and request.method == "POST":
            bucket, key = key.removeprefix("storage/v1/b/").removesuffix("/o"), query["name"]
        if bucket != "bucket":
            return 404, {}, b"<Error><Code>NoSuchBucket</Code></Error>"
        if (RIGHTS[request.method] if key else "list") not in self.rights:
            return 403, {}, b"<Error><Code>AccessDenied</Code></Error>"
        if not key:
            return 200, {}, self._listing(query.get("prefix", ""), query.get("continuation-token"))
        if is_upload or "uploads" in query or (request.method == "PUT" and not query):
            self.types[key] = request.headers["Content-Type"]
        if "uploads" in query or "uploadId" in query:
            return 200, FOUND, self._multipart(request, key, query)
        if is_upload or request.method == "PUT":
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

    def _listing(self, prefix, token):
        keys = sorted(key for key in self.objects if key.startswith(prefix))
        first = int(token or 0)
        entries = "".join(
            f"<Contents><Key>{escape(key)}</Key><Size>{len(self.objects[key])}</Size><ETag>e</ETag>"
            "<LastModified>2026-01-01T00:00:00.000Z</LastModified></Contents>"
            for key in keys[first : first + PAGE]
        )
        rest = "<IsTruncated>false</IsTruncated>"
        if first + PAGE < len(keys):
            rest = "<IsTruncated>true</IsTruncated>"
            rest += f"<NextContinuationToken>{first + PAGE}</NextContinuationToken>"
        namespace = "http://doc.s3.amazonaws.com/2006-03-01"
        return f'<ListBucketResult xmlns="{namespace}">{rest}{entries}</ListBucketResult>'.encode()

    def _multipart(self, request, key, query):
        if "uploads" in query:
            return b"<Result><UploadId>u</UploadId></Result>"
        if request.method == "PUT":
            self.parts[query["partNumber"]] = request.body
            return b""
        numbers = ElementTree.fromstring(request.body).iter("PartNumber")
        self.objects[key] = b"".join(self.parts.pop(number.text) for number in numbers)
        return b"<Result><ETag>e</ETag></Result>"
