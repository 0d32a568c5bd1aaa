# The one image: the controller, the server, and the helpers in steps' pods.
#   docker buildx build --platform linux/amd64,linux/arm64 -t REGISTRY/tiphys:0.1.0 --push .
# tests/lab/image lays out the same files where there is no Docker. Keep the two alike.

FROM --platform=$BUILDPLATFORM golang:1.25-bookworm AS programs
ARG TARGETARCH
# Resource templates run it. It serves clusters one minor version either side of its own.
ARG KUBECTL_VERSION=v1.34.1
WORKDIR /out
RUN url="https://dl.k8s.io/release/$KUBECTL_VERSION/bin/linux/$TARGETARCH/kubectl" \
    && curl -fsSLo kubectl "$url" \
    && echo "$(curl -fsSL "$url.sha256")  kubectl" | sha256sum --check \
    && chmod 755 kubectl
COPY launcher /launcher
RUN GOARCH=$TARGETARCH /launcher/build /out/tiphys-launcher

# The wheel is the same for every architecture, so it is built without emulation.
FROM --platform=$BUILDPLATFORM python:3.11-slim-bookworm AS wheel
COPY . /source
RUN TIPHYS_UI=require pip wheel --no-cache-dir --no-deps --wheel-dir /wheel /source

FROM python:3.11-slim-bookworm
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git libnss-wrapper openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 8737 --user-group --no-create-home --home-dir /tmp tiphys
# The base image has no bytecode for the standard library, and every helper would pay for that.
RUN --mount=from=wheel,source=/wheel,target=/wheel \
    pip install --no-cache-dir "$(echo /wheel/*.whl)[all]" \
    && python -m compileall -q -x '/(site-packages|tests?|lib2to3)/' /usr/local/lib/python3.11
COPY --from=programs /out/ /usr/local/bin/
USER 8737:8737
ENTRYPOINT ["tiphys"]
