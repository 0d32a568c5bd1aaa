# The one image: the controller, the server, and the helpers in steps' pods.
#   docker buildx build --platform linux/amd64,linux/arm64 -t REGISTRY/tiphys:VERSION --push .
# docs/contributing/releasing.md describes the arguments and the secrets. All are optional.
# tests/lab/image lays out the same programs in seconds. Keep the two alike.

ARG PYTHON_IMAGE=docker.io/library/python:3.11-slim-bookworm
ARG GO_IMAGE=docker.io/library/golang:1.26-bookworm
# Resource templates run kubectl. It serves clusters one minor version either side of its own.
ARG KUBECTL_IMAGE=registry.k8s.io/kubectl:v1.34.3

FROM --platform=$BUILDPLATFORM $GO_IMAGE AS launcher
ARG TARGETARCH
COPY launcher /launcher
RUN GOARCH=$TARGETARCH /launcher/build /tiphys-launcher

# The wheel is the same for every architecture, so it is built without emulation.
FROM --platform=$BUILDPLATFORM $PYTHON_IMAGE AS wheel
COPY . /source
# The certificates are not mounted over the system's, since buildah 1.28 would then delete those.
RUN --mount=type=secret,id=ca-certificates,target=/run/ca.crt \
    --mount=type=secret,id=pip.conf,target=/etc/pip.conf \
    --mount=type=secret,id=npmrc,target=/root/.npmrc \
    if [ -s /run/ca.crt ]; then export PIP_CERT=/run/ca.crt NODE_EXTRA_CA_CERTS=/run/ca.crt; fi \
    && TIPHYS_UI=require \
        pip wheel --disable-pip-version-check --no-cache-dir --no-deps --wheel-dir /wheel /source

# Without --platform, buildah 1.28 would keep that of the stage before.
FROM --platform=$TARGETPLATFORM $KUBECTL_IMAGE AS kubectl
# buildah 1.28 leaves a container behind for a stage that has no instruction.
LABEL stage=kubectl

FROM --platform=$TARGETPLATFORM $PYTHON_IMAGE
# Debian's git depends on Perl, whose library is 45 MB, but no command that fetches uses it.
RUN --mount=type=secret,id=debian.sources,target=/etc/apt/sources.list.d/debian.sources,mode=0444 \
    apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        -o 'DPkg::Options::=--path-exclude=/usr/share/perl/*' \
        -o 'DPkg::Options::=--path-exclude=/usr/lib/*/perl/*' \
        -o 'DPkg::Options::=--path-exclude=/usr/lib/*/libperl.so.*' \
        ca-certificates git libnss-wrapper openssh-client \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* /var/log/apt \
    && useradd --uid 8737 --user-group --no-create-home --home-dir /tmp tiphys
# The base image has no bytecode for the standard library, and every helper would pay for that.
RUN --mount=type=secret,id=ca-certificates,target=/run/ca.crt \
    --mount=type=secret,id=pip.conf,target=/etc/pip.conf \
    --mount=type=bind,from=wheel,source=/wheel,target=/wheel \
    if [ -s /run/ca.crt ]; then export PIP_CERT=/run/ca.crt; fi \
    && pip install --disable-pip-version-check --no-cache-dir --only-binary=:all: \
        --root-user-action=ignore "$(echo /wheel/*.whl)[all]" \
    && python -m compileall -q -x '/(site-packages|tests?|lib2to3|idlelib)/' \
        "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
COPY --from=kubectl /bin/kubectl /usr/local/bin/
COPY --from=launcher /tiphys-launcher /usr/local/bin/
# A user that /etc/passwd lacks would have / for a home, where nothing can be written.
ENV HOME=/tmp
USER 8737:8737
ENTRYPOINT ["tiphys"]
