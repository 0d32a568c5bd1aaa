from tests.support.bucket_stub import BucketStub
from tests.support.cli import manifest, shell
from tests.support.servers import web_server

UNPACKED = {"archive": {"none": {}}}


def test_a_retried_step_replaces_its_folder_and_a_loop_fills_it_together(cli):
    out, given = f"{cli.folder}/out-{{{{pod.name}}}}", f"{cli.folder}/given"
    write = shell(
        "write",
        f"mkdir {out}; touch {out}/{{{{inputs.parameters.n}}}}-{{{{retries}}}}; "
        "test {{retries}} = 1",
        inputs={"parameters": [{"name": "n"}]},
        outputs={"artifacts": [{"name": "d", "path": out, "s3": {"key": "d"}, **UNPACKED}]},
        retryStrategy={"limit": "1"},
    )
    read = shell(
        "read",
        f"ls {given} > {cli.folder}/seen",
        inputs={"artifacts": [{"name": "d", "path": given, "s3": {"key": "d"}}]},
    )
    item = {"parameters": [{"name": "n", "value": "{{item}}"}]}
    loop = {"name": "write", "template": "write", "arguments": item, "withItems": ["a", "b"]}
    main = {"name": "main", "steps": [[loop], [{"name": "read", "template": "read"}]]}
    cli("run", cli.write(manifest(main, write, read)))
    assert (cli.folder / "seen").read_text().split() == ["a-1", "b-1"]


def test_a_run_and_cp_use_the_server_key_and_type_that_the_artifact_names(cli):
    bucket = BucketStub()
    with web_server(bucket) as server, web_server(lambda request: (400, {}, b"")) as other:
        cli.environment |= {"AWS_ENDPOINT_URL_S3": other.url, "AWS_EC2_METADATA_DISABLED": "true"}
        selector = {"name": "keys", "key": "k"}
        place = {"endpoint": server.url, "bucket": "bucket", "region": "r"}
        place |= {"accessKeySecret": selector, "secretKeySecret": selector}
        path, site = f"{cli.folder}/report.html", f"{cli.folder}/site"
        outputs = [
            {"name": "page", "path": path, "s3": place | {"key": "a//b"}, **UNPACKED},
            {"name": "site", "path": site, "s3": place | {"key": "d"}, **UNPACKED},
            {"name": "packed", "path": path, "s3": place | {"key": "packed.html"}},
        ]
        keys = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}}
        cli("apply", cli.write(keys | {"stringData": {"k": "v"}}))
        step = shell("main", f"echo page > {path}; mkdir {site}", outputs={"artifacts": outputs})
        cli("run", cli.write(manifest(step)))
        bucket.objects["a/b"] = b"another"
        cli("cp", "w", "copy", "--artifact-name", "page")
        bucket.objects |= {"d/x//y": b"first", "d/x/y": b"second"}
        refusal = cli("cp", "w", "both", "--artifact-name", "site", status=1).stderr
    assert "'x//y' and 'x/y' would be copied to the same file" in refusal
    assert [path.read_text() for path in (cli.folder / "both").rglob("y")] == ["first"]
    assert bucket.types == {"a//b": "text/html; charset=utf-8", "packed.html": "application/gzip"}
    (copy,) = [path for path in (cli.folder / "copy").rglob("*") if path.is_file()]
    assert copy.read_text() == "page\n"
    assert not other.requests
