# A tag such as v0.1.0 is tested, built for each platform, and put into a draft release.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  build:
    strategy:
      matrix:
        include:
          # In an older Debian, so that the binary needs no newer C library than most machines have.
          - { os: ubuntu-24.04, container: "rust:1.95-bookworm" }
          - { os: ubuntu-24.04-arm, container: "rust:1.95-bookworm" }
          - { os: macos-15 }
          - { os: macos-15-intel }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    steps:
      - uses: actions/checkout@v5
      - if: runner.os == 'macOS'
        run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: The tag is the version
        run: test "$GITHUB_REF_NAME" = "v$(cargo pkgid --package tabherd | sed 's/.*[#@]//')"
      - run: scripts/release
      - name: Every platform makes the same npm launcher, so one is kept
        if: matrix.os != 'ubuntu-24.04'
        run: rm "target/dist/tabherd-${GITHUB_REF_NAME#v}.tgz"*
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
