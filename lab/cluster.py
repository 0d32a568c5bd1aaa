"""What runs inside the lab's namespaces and supervises the cluster."""

import base64
import http.client
import json
import secrets
import shutil
import socket
import ssl
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path

from lab.api import Json
from lab.errors import LabError, run
from lab.images import import_images
from lab.isolation import create_network, isolate_mounts
from lab.layout import (
    API_PORT,
    API_SERVICE_IP,
    NODE,
    NODE_IP,
    POD_RANGE,
    REGISTRY_PORT,
    SERVICE_RANGE,
    Lab,
    Options,
)
from lab.registry import registry
from lab.stand_ins import PAUSE
from lab.waiting import wait_for

STORAGE_CLASS = "standard"
PROVISIONER = "kubelab/host-path"

# Each client has its own identity, which tells them apart in the audit log.
IDENTITIES = {
    "admin": ("admin", "system:masters"),
    "kubelab": ("kubelab", "system:masters"),
    "coredns": ("coredns", "system:masters"),
    "kube-controller-manager": ("system:kube-controller-manager", "system:masters"),
    "kube-scheduler": ("system:kube-scheduler", "system:authenticated"),
    "kube-proxy": ("system:kube-proxy", "system:authenticated"),
    "kubelet": (f"system:node:{NODE}", "system:masters"),
}


def flags(**values: object) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items()]


class Cluster:
    """Configures and starts the daemons, then serves images and volumes until one exits."""

    def __init__(self, lab: Lab, options: Options) -> None:
        self.lab = lab
        self.data = lab.data
        self.options = options
        self.daemons: dict[str, subprocess.Popen[bytes]] = {}
        self.tokens = {client: secrets.token_hex(16) for client in IDENTITIES}
        self.create_credentials()
        self.tls = ssl.create_default_context(cafile=self.data / "ca.crt")

    def serve(self) -> None:
        self.start_api_server()
        if self.options.node:
            self.start_containerd()
        self.wait_for("the API server", lambda: self.request("GET", "/readyz"))
        self.start_controllers()
        if self.options.node:
            self.start_node()
        for path in ("serviceaccounts/default", "configmaps/kube-root-ca.crt"):
            self.wait_for_object(f"/api/v1/namespaces/default/{path}")
        if self.options.node:
            self.wait_for("the node", self.node_is_ready)
            self.wait_for("services and DNS", self.services_work)
        self.lab.ready.touch()
        while True:
            self.check_daemons()
            time.sleep(1)

    # Processes and files

    def start(self, name: str, *arguments: str) -> None:
        with open(self.lab.logs / f"{name}.log", "wb") as log:
            self.daemons[name] = subprocess.Popen([name, *arguments], stdout=log, stderr=log)

    def check_daemons(self) -> None:
        for name, process in self.daemons.items():
            if process.poll() is not None:
                lines = (self.lab.logs / f"{name}.log").read_text(errors="replace").splitlines()
                raise LabError(
                    "\n".join([f"{name} exited with {process.returncode}:", *lines[-5:]])
                )

    def wait_for(self, what: str, condition: Callable[[], object]) -> None:
        passing = (OSError, http.client.HTTPException, LabError)
        wait_for(what, condition, seconds=120, pause=0.1, passing=passing, check=self.check_daemons)

    def write(self, name: str, content: str | Json) -> Path:
        path = self.data / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
        return path

    # The Kubernetes API

    def open(self, method: str, path: str, body: Json | None = None) -> http.client.HTTPResponse:
        timeout = None if "watch=" in path else 30
        connection = http.client.HTTPSConnection(
            NODE_IP, API_PORT, timeout=timeout, context=self.tls
        )
        headers = {
            "Authorization": f"Bearer {self.tokens['kubelab']}",
            "Content-Type": "application/json",
            "User-Agent": "kubelab",
        }
        connection.request(method, path, json.dumps(body) if body else None, headers)
        response = connection.getresponse()
        if response.status >= 300:
            raise LabError(f"{method} {path}: {response.status} {response.read()[:300]!r}")
        return response

    def request(self, method: str, path: str, body: Json | None = None) -> bytes:
        with self.open(method, path, body) as response:
            return response.read()

    def wait_for_object(self, path: str) -> None:
        self.wait_for(path, lambda: self.request("GET", path))

    def watch(self, path: str, handle: Callable[[Json], None]) -> None:
        """In the background, call `handle` for each object that exists or changes."""

        def follow() -> None:
            while True:
                try:
                    with self.open("GET", f"{path}?watch=true") as events:
                        for event in map(json.loads, events):
                            if event["type"] in ("ADDED", "MODIFIED"):
                                handle(event["object"])
                except (OSError, ValueError, http.client.HTTPException, LabError) as error:
                    print(f"watch of {path} restarts: {error}", flush=True)
                time.sleep(0.2)

        threading.Thread(target=follow, daemon=True).start()

    # The control plane

    def create_credentials(self) -> None:
        def certificate(name: str, *extensions: str) -> None:
            signer = ["-CA", f"{self.data}/ca.crt", "-CAkey", f"{self.data}/ca.key"]
            run(
                "openssl", "req", "-x509", "-config", "/dev/null", "-noenc", "-days", "365",
                "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                "-subj", f"/CN=kubelab-{name}",
                "-keyout", self.data / f"{name}.key", "-out", self.data / f"{name}.crt",
                *([] if name == "ca" else signer),
                *(word for extension in extensions for word in ("-addext", extension)),
            )  # fmt: skip

        hosts = ["localhost", NODE, "kubernetes", "kubernetes.default", "kubernetes.default.svc"]
        names = [f"DNS:{host}" for host in [*hosts, "kubernetes.default.svc.cluster.local"]]
        names += [f"IP:{address}" for address in ("127.0.0.1", NODE_IP, API_SERVICE_IP)]
        issuer = ("subjectKeyIdentifier=hash", "authorityKeyIdentifier=keyid")
        certificate("ca", *issuer, "basicConstraints=critical,CA:TRUE", "keyUsage=keyCertSign")
        certificate(
            "server", *issuer, "extendedKeyUsage=serverAuth", f"subjectAltName={','.join(names)}"
        )
        certificate("client", *issuer, "extendedKeyUsage=clientAuth")
        run("openssl", "genrsa", "-out", self.data / "accounts.key", "2048")

        authority = base64.b64encode((self.data / "ca.crt").read_bytes()).decode()
        cluster = {
            "server": f"https://{NODE_IP}:{API_PORT}",
            "certificate-authority-data": authority,
        }
        rows = []
        for client, (user, group) in IDENTITIES.items():
            rows.append(f"{self.tokens[client]},{user},{user},{group}\n")
            context = {"cluster": NODE, "user": client, "namespace": "default"}
            kubeconfig = {
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": NODE, "cluster": cluster}],
                "users": [{"name": client, "user": {"token": self.tokens[client]}}],
                "contexts": [{"name": NODE, "context": context}],
                "current-context": NODE,
            }
            self.write(f"{client}.kubeconfig", kubeconfig)
        self.write("tokens.csv", "".join(rows))

    def start_api_server(self) -> None:
        etcd = "http://127.0.0.1:2379"
        self.start(
            "etcd",
            *flags(
                data_dir="/var/lib/etcd",
                listen_client_urls=etcd,
                advertise_client_urls=etcd,
                listen_peer_urls="http://127.0.0.1:2380",
                quota_backend_bytes=8 << 30,
                experimental_watch_progress_notify_interval="5s",
                logger="zap",
            ),
        )
        audit = []
        if self.options.audit:
            policy = {
                "apiVersion": "audit.k8s.io/v1",
                "kind": "Policy",
                "omitStages": ["RequestReceived"],
                "rules": [{"level": "Metadata"}],
            }
            audit = flags(
                audit_policy_file=self.write("audit-policy.json", policy),
                audit_log_path=self.lab.logs / "audit.jsonl",
                audit_log_maxsize=10_000,  # Megabytes. By default it rotates at 100.
            )
        self.start(
            "kube-apiserver",
            *flags(
                etcd_servers=etcd,
                advertise_address=NODE_IP,
                secure_port=API_PORT,
                service_cluster_ip_range=SERVICE_RANGE,
                tls_cert_file=self.data / "server.crt",
                tls_private_key_file=self.data / "server.key",
                client_ca_file=self.data / "ca.crt",
                token_auth_file=self.data / "tokens.csv",
                authorization_mode="RBAC",
                # WatchList needs etcd 3.4.31. With an older one it makes a watch that has no
                # resourceVersion stall for three seconds and then fail.
                feature_gates="WatchList=false",
                service_account_issuer="https://kubernetes.default.svc.cluster.local",
                service_account_key_file=self.data / "accounts.key",
                service_account_signing_key_file=self.data / "accounts.key",
                kubelet_certificate_authority=self.data / "ca.crt",
                kubelet_client_certificate=self.data / "client.crt",
                kubelet_client_key=self.data / "client.key",
                kubelet_preferred_address_types="InternalIP",
            ),
            *audit,
            *self.options.apiserver_flags,
        )

    def start_controllers(self) -> None:
        common = flags(leader_elect="false", secure_port=0, kube_api_qps=200, kube_api_burst=400)
        self.start(
            "kube-controller-manager",
            *common,
            *flags(
                kubeconfig=self.data / "kube-controller-manager.kubeconfig",
                root_ca_file=self.data / "ca.crt",
                service_account_private_key_file=self.data / "accounts.key",
                feature_gates="WatchListClient=false",
                flex_volume_plugin_dir="/var/lib/volume-plugins",
            ),
        )
        self.start("kube-scheduler", *common, f"--kubeconfig={self.data}/kube-scheduler.kubeconfig")
        storage_class = {
            "metadata": {
                "name": STORAGE_CLASS,
                "annotations": {"storageclass.kubernetes.io/is-default-class": "true"},
            },
            "provisioner": PROVISIONER,
        }
        self.request("POST", "/apis/storage.k8s.io/v1/storageclasses", storage_class)
        (self.data / "volumes").mkdir()
        self.watch("/api/v1/persistentvolumeclaims", self.provision)
        self.watch("/api/v1/persistentvolumes", self.reclaim)

    def provision(self, claim: Json) -> None:
        """Give a claim of the default class a folder of its own."""
        metadata, spec = claim["metadata"], claim["spec"]
        folder = self.data / "volumes" / f"pvc-{metadata['uid']}"
        if (
            spec.get("storageClassName") != STORAGE_CLASS
            or spec.get("volumeName")
            or folder.exists()
        ):
            return
        volume = {
            "metadata": {
                "name": folder.name,
                "annotations": {"pv.kubernetes.io/provisioned-by": PROVISIONER},
            },
            "spec": {
                "accessModes": spec["accessModes"],
                "capacity": {"storage": spec["resources"]["requests"]["storage"]},
                "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid")},
                "hostPath": {"path": str(folder), "type": "Directory"},
                "persistentVolumeReclaimPolicy": "Delete",
                "storageClassName": STORAGE_CLASS,
            },
        }
        self.request("POST", "/api/v1/persistentvolumes", volume)
        folder.mkdir()
        folder.chmod(0o777)

    def reclaim(self, volume: Json) -> None:
        """Delete a provisioned volume once its claim has gone."""
        folder = self.data / "volumes" / volume["metadata"]["name"]
        disposable = volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
        if disposable and volume["status"].get("phase") == "Released" and folder.exists():
            shutil.rmtree(folder)
            self.request("DELETE", f"/api/v1/persistentvolumes/{folder.name}")

    # The node

    def start_containerd(self) -> None:
        server = registry(self.lab.images, ("0.0.0.0", REGISTRY_PORT))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        addresses = {"type": "host-local", "subnet": POD_RANGE, "routes": [{"dst": "0.0.0.0/0"}]}
        network = {
            "cniVersion": "0.4.0",
            "name": NODE,
            "plugins": [{"type": "ptp", "ipam": addresses}],
        }
        self.write("cni/kubelab.conflist", network)
        config = f"""
            version = 2
            disabled_plugins = ["io.containerd.internal.v1.opt"]
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{PAUSE}"
            disable_apparmor = true
            restrict_oom_score_adj = true  # Lowering the score needs CAP_SYS_RESOURCE.
            cni.bin_dir = "/usr/lib/cni"
            cni.conf_dir = "{self.data}/cni"
            registry.mirrors."*".endpoint = ["http://127.0.0.1:{REGISTRY_PORT}"]
        """
        self.start("containerd", f"--config={self.write('containerd.toml', config)}")
        self.wait_for("containerd", Path("/run/containerd/containerd.sock").exists)
        import_images(self.lab.images, list(self.lab.images.names()), prefix=[])

    def start_node(self) -> None:
        kubelet = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "authentication": {
                "x509": {"clientCAFile": str(self.data / "ca.crt")},
                "webhook": {"enabled": False},
            },
            "authorization": {"mode": "AlwaysAllow"},
            "tlsCertFile": str(self.data / "server.crt"),
            "tlsPrivateKeyFile": str(self.data / "server.key"),
            "cgroupDriver": "cgroupfs",
            "clusterDNS": [NODE_IP],
            "clusterDomain": "cluster.local",
            "resolvConf": "",
            "maxPods": 250,
            "registryPullQPS": 0,
            "serializeImagePulls": False,
            # The machine is not the lab's to manage.
            "evictionHard": {"memory.available": "100Mi"},  # Naming one signal drops the disk ones.
            "imageGCHighThresholdPercent": 100,
            "failSwapOn": False,
            "makeIPTablesUtilChains": False,
            "oomScoreAdj": 0,
            "protectKernelDefaults": True,
            "volumePluginDir": "/var/lib/volume-plugins",
        }
        self.start(
            "kubelet",
            *flags(
                config=self.write("kubelet.json", kubelet),
                kubeconfig=self.data / "kubelet.kubeconfig",
                root_dir=self.data / "kubelet",
                node_ip=NODE_IP,
            ),
        )
        self.start(
            "kube-proxy",
            *flags(
                kubeconfig=self.data / "kube-proxy.kubeconfig",
                proxy_mode="nftables",
                cluster_cidr=POD_RANGE,
                conntrack_max_per_core=0,  # The connection table's size is machine-wide.
                oom_score_adj=0,
            ),
        )
        corefile = f""".:53 {{
            bind {NODE_IP}
            kubernetes cluster.local {{
                kubeconfig {self.data}/coredns.kubeconfig {NODE}
                pods insecure
            }}
        }}
        """
        self.start("coredns", f"-conf={self.write('Corefile', corefile)}")

    def node_is_ready(self) -> bool:
        node = json.loads(self.request("GET", f"/api/v1/nodes/{NODE}"))
        conditions = {item["type"]: item["status"] for item in node["status"]["conditions"]}
        return conditions["Ready"] == "True" and not node["spec"].get("taints")

    def services_work(self) -> bool:
        socket.create_connection(("kubernetes.default.svc.cluster.local", 443), timeout=0.3).close()
        return True


def boot(lab: Lab) -> None:
    """Run the cluster. When this returns, the PID namespace ends and every daemon with it."""
    state = json.loads(lab.state.read_bytes())
    lab.resolv_conf.write_text(
        f"nameserver {NODE_IP}\n"
        "search default.svc.cluster.local argo.svc.cluster.local svc.cluster.local\n"
        "options ndots:3\n"
    )
    isolate_mounts(lab, state["cgroups"])
    create_network()
    Cluster(lab, Options(**state["options"])).serve()
