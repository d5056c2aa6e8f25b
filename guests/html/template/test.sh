#!/bin/sh
# Builds the app and checks that the tool passes its arguments to the view.
set -eu

wasmpane build
wasmpane call app-name.wasm show_chart '{"title": "Moons", "bars": []}' | grep -q Moons
echo passed
