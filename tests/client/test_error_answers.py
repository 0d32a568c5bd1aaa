"""What the client makes of an error's answer, from our server, from Argo's and from a proxy."""

import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from tiphys.base import errors
from tiphys.client.http import Connection
from tiphys.kube.client.errors import Invalid, QuotaExceeded
from tiphys.operations.requests import Refused
from tiphys.server.http.errors import error_response
from tiphys.service.options import Options
from tiphys.spec.problems import InvalidInput


def raised_by(response):
    async def answer(request):
        return response

    async def call():
        app = web.Application()
        app.router.add_post("/", answer)
        async with Server(app, host="127.0.0.1") as server:
            connection = Connection(Options(server=str(server.make_url("/"))))
            with pytest.raises(errors.PortError) as raised:
                await connection.send("POST", "", None)
            await connection.close()
        return raised.value

    return asyncio.run(call())


@pytest.mark.parametrize(
    ("error", "kind", "code"),
    [
        (InvalidInput("bad"), Refused, "INVALID_INPUT"),
        (errors.NotFound("gone"), errors.NotFound, "NOT_FOUND"),
        (errors.AlreadyExists("'w' already exists"), errors.AlreadyExists, "ALREADY_EXISTS"),
        (errors.Conflict("changed"), errors.Conflict, "CONFLICT"),
        (QuotaExceeded("full"), errors.Forbidden, "QUOTA_EXCEEDED"),
        (errors.DiskFull("full"), errors.Unavailable, "DISK_FULL"),
        (KeyError("ours"), errors.PortError, "INTERNAL"),
        (Invalid("a 400 always ends a command with 2"), Refused, "REFUSED"),
    ],
)
def test_an_error_keeps_its_code_on_the_way_from_the_server(error, kind, code):
    raised = raised_by(error_response(error))
    assert (type(raised), raised.code.name) == (kind, code)


@pytest.mark.parametrize(
    ("status", "body", "kind", "code"),
    [
        (400, '{"code":3,"message":"bad"}', Refused, "REFUSED"),
        (400, '{"message":"bad","errorCode":"OF_A_LATER_VERSION"}', Refused, "REFUSED"),
        (401, '{"code":16,"message":"who?"}', errors.Unauthorized, "UNAUTHORIZED"),
        (409, '{"code":6,"message":"w already exists"}', errors.AlreadyExists, "ALREADY_EXISTS"),
        (409, '{"code":6,"message":"modified"}', errors.Conflict, "CONFLICT"),
        (408, "", errors.Unavailable, "REQUEST_TIMEOUT"),
        (429, "[]", errors.Throttled, "THROTTLED"),
        (502, "<html>", errors.Unavailable, "UNAVAILABLE"),
        (418, "tea", errors.PortError, "FAILED"),
    ],
)
def test_an_answer_with_no_known_code_gets_the_one_of_its_status(status, body, kind, code):
    raised = raised_by(web.Response(status=status, text=body))
    assert (type(raised), raised.code.name) == (kind, code)
