PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
VERSION ?= $(shell git describe --tags --always --dirty)

# Property tests draw the same cases in every run. `make test RAPID_SEED=0` draws new ones.
export RAPID_SEED ?= 1

.PHONY: build run test race lint bench bench-relay cluster prices record release clean

build:
	go build -o bin/lenscol ./cmd/lenscol

# make run ARGS="--retention 30d"
run: build
	exec bin/lenscol serve $(ARGS)

# The Go tool cannot see that e2e depends on the binary, and would reuse old results. Vetting is for lint.
test:
	go test -vet off -count 1 -timeout 30m ./...

# The race detector needs a C compiler. The model is pure, and starts no goroutine.
race:
	go test -vet off -race -short -timeout 30m $$(go list ./internal/... ./receiver/... ./router/... ./lensapi/... | grep -v /internal/model/)

lint:
	go vet ./...
	golangci-lint run

# make bench PEER=path/to/victoria-traces PORTKEY=path/to/gateway/build/start-server.js
bench:
	go test ./bench -run '^$$' -bench '$(or $(ONLY),Peer|Open|Attachments|MongoDB|TwoProcesses|Month|Evals)' -benchtime 1x -timeout 0 $(if $(PEER),-peer "$(abspath $(PEER))") $(ARGS)
	$(if $(ONLY),,$(MAKE) bench-relay)

bench-relay:
	go test ./bench/relay -run '^$$' -bench . -benchtime 1x -timeout 0 $(if $(PORTKEY),-portkey "$(abspath $(PORTKEY))")

# A sharded MongoDB on this machine, from the mongod and mongos on PATH.
cluster:
	go run ./internal/storage/store/mongo/cluster/run $(ARGS)

# The built-in price catalogue, from the latest genai-prices. It needs npm.
prices:
	internal/model/price/generate/run.sh

# Runs real libraries against a mock provider, and rewrites their cases. It needs micromamba and npm.
# make record ONLY=litellm PYTHON=path/to/another/python
RECORD_PYTHONS := $(foreach name,langchain agents,bin/python-$(name)/bin/python)

record: $(RECORD_PYTHONS)
	cd e2e/record/node && npm install --ignore-scripts --legacy-peer-deps --no-package-lock --no-audit --no-fund
	go run ./e2e/record -only '$(ONLY)' -python '$(PYTHON) $(abspath $(RECORD_PYTHONS))'

bin/python-%/bin/python: e2e/record/python/%.yml
	micromamba create -y -p $(abspath bin/python-$*) -f $<

release:
	deploy/release.sh "$(VERSION)" $(PLATFORMS)

clean:
	rm -rf bin build dist
