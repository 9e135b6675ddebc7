PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
VERSION ?= $(shell git describe --tags --always --dirty)

.PHONY: build run test race lint bench cluster prices release clean

build:
	go build -o bin/lenscol ./cmd/lenscol

# make run ARGS="--retention 30d"
run: build
	exec bin/lenscol serve $(ARGS)

# The Go tool cannot see that e2e depends on the binary, and would reuse old results.
test:
	go test -count 1 -timeout 30m ./...

# The race detector needs a C compiler.
race:
	go test -race -short -timeout 30m ./internal/... ./receiver/... ./router/... ./lensapi/...

lint:
	go vet ./...
	golangci-lint run

# make bench PEER=path/to/victoria-traces
bench:
	go test ./bench -run '^$$' -bench '$(or $(ONLY),Peer|MongoDB)' -benchtime 1x -timeout 0 $(if $(PEER),-peer "$(abspath $(PEER))") $(ARGS)

# A sharded MongoDB on this machine, from the mongod and mongos on PATH.
cluster:
	go run ./internal/storage/store/mongo/cluster/run $(ARGS)

# The built-in price catalogue, from the latest genai-prices. It needs npm.
prices:
	internal/model/price/generate/run.sh

release:
	deploy/release.sh "$(VERSION)" $(PLATFORMS)

clean:
	rm -rf bin dist
