"""A result is whole or absent, never cut."""

from tests.support.local_runner import shell


async def test_a_long_result_is_whole(bench):
    template = {"container": shell("echo begin; yes | head -n 200000")}
    report = await bench.run(template, captures_result=True)
    assert report.outputs.result == "begin" + "\ny" * 200_000


async def test_a_result_past_the_limit_leaves_its_size(host, monkeypatch):
    monkeypatch.setattr("tiphys.executor.collecting.MAX_PARAMETER_BYTES", 4)
    report = await host.run({"container": shell("echo 12345")}, captures_result=True)
    assert (report.phase, report.outputs.result, report.oversized_result) == ("Succeeded", None, 5)
