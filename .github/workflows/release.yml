# A tag such as v0.1.0 is tested, built for each platform, and put into a draft release.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    # Later versions forbid the user namespaces that Chromium's sandbox needs.
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile default && rustup default 1.95
      - name: The tag is the version
        run: test "$GITHUB_REF_NAME" = "v$(cargo pkgid --package tabherd | sed 's/.*[#@]//')"
      - run: .ci/run

  build:
    strategy:
      matrix:
        # The oldest Ubuntu, so that the binary needs no newer C library than most machines have.
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-14]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: scripts/release
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: target/dist/*

  publish:
    needs: [test, build]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes ./tabherd-*
        env:
          GH_TOKEN: ${{ github.token }}
