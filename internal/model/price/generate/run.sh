#!/bin/sh
# Writes ../catalogue.json and its licence from a release of genai-prices: the latest, unless one is named.
set -eu
cd "$(dirname "$0")"
package=@pydantic/genai-prices
version=$(npm view "$package@${1:-latest}" version)
date=$(npm view "$package" time --json | sed -n "s/.*\"$version\": \"\([0-9-]*\)T.*/\1/p")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
npm install --silent --ignore-scripts --prefix "$work" "$package@$version"
cp "$work/node_modules/$package/LICENSE" ../LICENSE.genai-prices
(cd "$work" && node --input-type=module -e "import {waitForUpdate} from '$package'; console.log(JSON.stringify(await waitForUpdate()))") |
	go run . -version "$version" -date "$date" -o ../catalogue.json
