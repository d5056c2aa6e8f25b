#!/bin/sh
# Builds the app and calls its tool in the sandbox.
set -eu

wasmpane build
wasmpane call app-name.wasm dice_odds '{"dice": 2}' | tr -d ' \n' |
  grep -qF '{"label":"7","value":6}'
echo passed
