# The simulated cloud of `make demo` and `make sandbox`.
CLOUD ?= huawei

# Tests and releases are built alike, so that they share Go's build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

GOLANGCI_LINT_VERSION := 2.12.2
GOLANGCI_LINT ?= $(shell command -v golangci-lint || echo bin/tools/bin/golangci-lint)

VERSION ?= 0.0.0-dev
# The framework has a version variable of its own, which must look like a Kubernetes release.
LDFLAGS := -X hawser.io/hawser/internal/version.Release=$(VERSION) -X k8s.io/component-base/version.gitVersion=v1.37.2+hawser.$(VERSION)

.PHONY: bench bench-scale test-race fuzz build demo sandbox test soak lint generate check-generated clean

build:
	@echo "Building; the first time takes a few minutes."
	go build -ldflags "$(LDFLAGS)" -o bin/ ./cmd/hawser ./cmd/hawser-sandbox

demo: build
	bin/hawser-sandbox demo --cloud=$(CLOUD)

sandbox: build
	bin/hawser-sandbox up --cloud=$(CLOUD)

# The end-to-end tests run the binary as a process, which Go's test cache does not see: hence -count=1.
test: build
	go test ./cmd/... ./internal/...
	HAWSER_BINARY=$(CURDIR)/bin/hawser go test -count=1 -p 1 -timeout 25m ./test/...

# For example: make soak DURATION=20m SEED=7. Without a duration, each disruption strikes once.
soak: build
	HAWSER_BINARY=$(CURDIR)/bin/hawser go test -count=1 -v -timeout 0 ./test/soak -duration=$(or $(DURATION),0) -seed=$(or $(SEED),1)

# For example: make bench WORKS=b,c RUNS=1 CALLS=1. docs/performance.md has the variables.
bench: $(if $(HAWSER_BINARY),,build)
	HAWSER_BINARY=$(abspath $(or $(HAWSER_BINARY),bin/hawser)) go test -C test/bench -count=1 -timeout 0 -run '^TestBenchmark$$' -measure \
		$(addprefix -runs=,$(RUNS)) $(addprefix -latency=,$(LATENCY)) $(addprefix -provision=,$(PROVISION)) \
		$(addprefix -works=,$(WORKS)) $(addprefix -contenders=,$(CONTENDERS)) $(addprefix -calls=,$(CALLS))

# For example: make bench-scale NODES=2000 IDLE=90s
bench-scale: $(if $(HAWSER_BINARY),,build)
	HAWSER_BINARY=$(abspath $(or $(HAWSER_BINARY),bin/hawser)) go test -C test/bench -count=1 -timeout 0 -run '^TestScale$$' -scale \
		$(addprefix -nodes=,$(NODES)) $(addprefix -idle=,$(IDLE)) $(addprefix -calls=,$(CALLS)) $(addprefix -heap=,$(abspath $(HEAP)))

# The packages in which goroutines share state.
test-race:
	CGO_ENABLED=1 go test -race ./internal/cache ./internal/transport ./internal/nodes/... ./internal/controller/... ./internal/provider/huawei ./internal/provider/huawei/mirror ./internal/provider/huawei/credentials

FUZZTIME ?= 2m
fuzz:
	go test -run '^$$' -fuzztime $(FUZZTIME) -fuzz FuzzAnnotations ./internal/provider/huawei/spec
	go test -run '^$$' -fuzztime $(FUZZTIME) -fuzz FuzzConfigMap ./internal/provider/huawei/spec
	go test -run '^$$' -fuzztime $(FUZZTIME) -fuzz FuzzParse ./internal/provider/huawei/config
	go test -run '^$$' -fuzztime $(FUZZTIME) -fuzz FuzzMark ./internal/cloud

lint: $(GOLANGCI_LINT)
	@unformatted=$$(gofmt -l cmd internal test); test -z "$$unformatted" || { echo "Run gofmt -w on:"; echo "$$unformatted"; exit 1; }
	$(GOLANGCI_LINT) run ./...
	go vet ./...

bin/tools/bin/golangci-lint:
	if command -v micromamba >/dev/null; then \
		micromamba create --yes --quiet --prefix $(CURDIR)/bin/tools --override-channels --channel conda-forge golangci-lint=$(GOLANGCI_LINT_VERSION); \
	else \
		GOBIN=$(CURDIR)/bin/tools/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION); \
	fi

generate:
	go run ./internal/tools/gendocs docs

check-generated:
	go run ./internal/tools/gendocs -check docs
	go mod tidy -diff

clean:
	rm -rf bin dist
