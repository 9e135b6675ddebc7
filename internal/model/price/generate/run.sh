#!/bin/sh
# Writes ../catalogue.json from the latest releases of genai-prices and pi-ai.
set -eu
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# fetch unpacks a package, and prints its version.
fetch() {
	version=$(npm view "$1@latest" version)
	mkdir "$work/$2"
	(cd "$work" && tar xzf "$(npm pack --silent "$1@$version")" -C "$2" --strip-components 1)
	echo "$version"
}
genai=$(fetch @pydantic/genai-prices genai)
pi=$(fetch @earendil-works/pi-ai pi)
date=$(npm view @pydantic/genai-prices time --json | sed -n "s/.*\"$genai\": \"\([0-9-]*\)T.*/\1/p")
cp "$work/genai/LICENSE" ../LICENSE.genai-prices
node --input-type=module -e "import {waitForUpdate} from '$work/genai/dist/index.js'; console.log(JSON.stringify(await waitForUpdate()))" |
	go run . -source "pi-ai $pi and genai-prices $genai" -date "$date" -pi "$work/pi/dist/providers/data" >"$work/catalogue.json"
cp "$work/catalogue.json" ..
