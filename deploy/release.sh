#!/bin/sh
# Cross-builds release archives into dist/. Usage: deploy/release.sh VERSION OS/ARCH...
set -eu
cd "$(dirname "$0")/.."
version=$1
shift

rm -rf dist
for platform in "$@"; do
	os=${platform%/*}
	arch=${platform#*/}
	name=lenscol_${version}_${os}_${arch}
	echo "$name"
	mkdir -p "dist/$name"
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -ldflags='-s -w' -o "dist/$name/" ./cmd/lenscol
	cp -R LICENSE README.md docs "dist/$name"
	if [ "$os" = linux ]; then
		cp deploy/lenscol.service "dist/$name"
	fi
	tar -C dist -czf "dist/$name.tar.gz" "$name"
	rm -r "dist/$name"
done

cd dist
if command -v sha256sum >/dev/null; then
	sha256sum -- *.tar.gz >SHA256SUMS
else
	shasum -a 256 -- *.tar.gz >SHA256SUMS
fi
