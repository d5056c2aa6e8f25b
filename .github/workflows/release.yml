# Pushing a tag such as v0.1.0 builds wasmpane for each system, tests it there, and drafts a release with the archives.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # Linux builds in Debian 12, because a binary needs at least the glibc that it was built with.
          - { runner: ubuntu-24.04, system: linux-x86_64, container: "rust:1.100-bookworm" }
          - { runner: ubuntu-24.04-arm, system: linux-aarch64, container: "rust:1.100-bookworm" }
          - { runner: macos-26, system: macos-aarch64 }
          - { runner: windows-2025, system: windows-x86_64 }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    env:
      NAME: wasmpane-${{ matrix.system }}
    steps:
      - name: Check out symbolic links as links
        run: git config --global core.symlinks true

      - uses: actions/checkout@v7
        with:
          persist-credentials: false

      - name: Build
        run: |
          rustup toolchain install 1.100 --profile minimal --no-self-update
          cargo +1.100 install --locked --path . --root installed

      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: test "$(installed/bin/wasmpane --version)" = "wasmpane ${GITHUB_REF_NAME#v}"

      - name: Create, build and call an app
        run: |
          PATH=$PWD/installed/bin:$PATH
          cd "$RUNNER_TEMP"
          wasmpane new trial --lang html
          cd trial
          sh test.sh

      - name: Archive
        run: |
          mkdir archives
          cp LICENSE installed/bin/
          cd installed/bin
          if [ "$RUNNER_OS" = Windows ]; then
            7z a "../../archives/$NAME.zip" wasmpane.exe LICENSE
          else
            tar -czf "../../archives/$NAME.tar.gz" wasmpane LICENSE
          fi

      - uses: actions/upload-artifact@v7
        with:
          name: ${{ env.NAME }}
          path: archives/*
          if-no-files-found: error

  # `make lint` runs the other checks of cargo-deny. This one downloads the RustSec database.
  advisories:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false

      - name: Check the dependencies for advisories
        run: |
          rustup toolchain install 1.100 --profile minimal --no-self-update
          cargo +1.100 install --locked cargo-deny
          cargo +1.100 deny --locked check advisories

  release:
    if: github.ref_type == 'tag'
    needs: [build, advisories]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true

      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum wasmpane-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes wasmpane-* SHA256SUMS
