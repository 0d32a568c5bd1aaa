"""The servers and images that the suite expects. They all end with the lab."""

import shlex
import subprocess
import sys
from pathlib import Path

from lab.errors import run
from lab.layout import HOME, KUBELAB, NODE_IP, PROJECT

HERE = Path(__file__).parent
PORTS = {"minio": 9000, "postgres": 5432, "httpbin": 9100}
BUCKETS = ("my-bucket-2", "my-bucket-3", "plugin-bucket")
CLI_IMAGE = "quay.io/argoproj/argocli:latest"
PLUGIN_IMAGE = "ghcr.io/argoproj-labs/artifact-driver-s3:v0.3.1"
PLUGIN_PROGRAM = "/artifact-plugin"
PLUGIN_LIBRARIES = HOME / "argo-e2e-libraries"
SETUP_SCRIPTS = ("30-go.sh", "40-seaweedfs.sh", "50-databases.sh")
# Without a key, AWS's libraries would ask the cloud's metadata address for one.
NO_METADATA_LOOKUP = {"AWS_EC2_METADATA_DISABLED": "true"}

# The lab's /run is its own, and in memory.
POSTGRES = """
install -d -o postgres /run/postgresql && cd /run/postgresql
[ ! -e data/postmaster.pid ] || exit 0
bin=$(printf '%s\\n' /usr/lib/postgresql/*/bin | tail -n 1)
echo password > password
as_postgres="setpriv --reuid=postgres --regid=postgres --clear-groups"
$as_postgres "$bin/initdb" --no-sync --auth=scram-sha-256 --pwfile=password data
echo 'host all all 10.0.0.0/8 scram-sha-256' >> data/pg_hba.conf
$as_postgres "$bin/pg_ctl" start -D data -l log -o '-h 0.0.0.0 -F' < /dev/null
"""


def download() -> None:
    """Install what the stand-ins are made of. It cannot be done from inside the lab."""
    for script in SETUP_SCRIPTS:
        run("bash", PROJECT / ".ci/setup" / script)
    pip = ("uv", "pip", "install", "--compile-bytecode", f"--python={sys.executable}")
    run(*pip, f"--target={PLUGIN_LIBRARIES}", "grpcio", "protobuf")


def image(*arguments: str | Path) -> None:
    settings = [f"--env={name}={value}" for name, value in NO_METADATA_LOOKUP.items()]
    run(KUBELAB, "image", *arguments, *settings)


def on_node(script: str) -> None:
    run(KUBELAB, "exec", "--node", "--", "bash", "-ec", script)


def start(tree: Path) -> None:
    argosay = tree / "test/e2e/images/argosay/v2/argosay"
    cowsay = f"--add={HERE}/cowsay:/usr/local/bin/cowsay"
    image("argoproj/argosay:v1", "docker/whalesay", "--base=debian", cowsay, "--cmd=cowsay")
    on_v1 = ("--base=argoproj/argosay:v1", f"--add={argosay}:/argosay")
    image("argoproj/argosay:v2", *on_v1, "--entrypoint=/argosay")
    image(CLI_IMAGE, "--base=busybox", f"--add={tree}/dist/argo:/bin/argo", "--entrypoint=argo")
    libstdcxx = next(Path("/usr/lib").glob("*/libstdc++.so.6"))
    libraries = [
        libstdcxx,
        *map(libstdcxx.with_name, ("libgcc_s.so.1", "librt.so.1", "libpthread.so.0")),
    ]
    image(
        PLUGIN_IMAGE,
        "--base=python",
        f"--add={PLUGIN_LIBRARIES}:/usr/local/lib/python3.11/dist-packages",
        *(f"--add={path}:{path}" for path in libraries),
        f"--add={HERE}/artifact-plugin:{PLUGIN_PROGRAM}",
        f"--entrypoint={PLUGIN_PROGRAM}",
        f"--env=BUCKETS_URL=http://{NODE_IP}:8888/buckets",
    )

    subprocess.run([PROJECT / "lab/start-s3"], check=True)
    for bucket in BUCKETS:
        run("curl", "--silent", "-X", "POST", f"http://127.0.0.1:8888/buckets/{bucket}/")
    on_node(POSTGRES)
    httpbin = shlex.join([sys.executable, str(HERE / "httpbin.py"), str(PORTS["httpbin"])])
    on_node(f"setsid -f {httpbin} < /dev/null &> /run/httpbin.log")
