# On a tag, runs `make release` and publishes what it makes. See docs/contributing/releasing.md.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write
  packages: write

jobs:
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Check the tag, and name the image
        run: |
          version=$(release/version)
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "The tag is $GITHUB_REF_NAME, but the version is $version." >&2
            exit 1
          fi
          echo "VERSION=$version" >>"$GITHUB_ENV"
          echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"

      - uses: mamba-org/setup-micromamba@v2

      - name: Install the tools
        run: |
          sudo env "PATH=$PATH" bash .ci/setup/60-cluster-clients.sh
          sudo env "PATH=$PATH" bash .ci/setup/80-release.sh
          sudo apt-get update -q
          sudo apt-get install -y -q python3-venv qemu-user-static

      - name: Make the release
        run: sudo env "PATH=$PATH" make release "IMAGE=$IMAGE"

      - name: Publish it
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          skopeo login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          skopeo copy --all "oci-archive:dist/tiphys-$VERSION.oci.tar" "docker://$IMAGE:$VERSION"
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file CHANGELOG.md dist/*
