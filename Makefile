# The simulated cloud of `make demo`, `make sandbox`, `make soak` and `make bench`.
CLOUD ?= huawei

# Tests and releases are built alike, so that they share Go's build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

# The control plane of the tests and the sandbox, as in: make test KUBERNETES=1.29.4
# KUBERNETES=current stands for the version in sandbox/binaries/kubernetes.mod, which is built from source once.
ifdef KUBERNETES
export HAWSER_KUBERNETES_VERSION := $(KUBERNETES)
endif

VERSION ?= $(or $(patsubst v%,%,$(shell git describe --tags --match 'v[0-9]*' 2>/dev/null)),0.0.0-dev)
COMMIT := $(shell git describe --always --dirty --abbrev=40 --exclude '*' 2>/dev/null)
# The framework has version variables of its own, and its version must look like a Kubernetes release.
LDFLAGS := -X hawser.io/hawser/internal/process/version.Release=$(VERSION) -X hawser.io/hawser/internal/process/version.Commit=$(COMMIT) \
	-X k8s.io/component-base/version.gitVersion=v1.37.2+hawser.$(VERSION) -X k8s.io/component-base/version.gitCommit=$(COMMIT)

# The image is named $(IMAGE):$(VERSION), in its archive and in the packaged chart.
IMAGE := $(or $(IMAGE),localhost/hawser)
DIST ?= dist
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
BINARIES := $(addprefix $(DIST)/hawser-,$(PLATFORMS))
LINUX_BINARIES := $(filter $(DIST)/hawser-linux-%,$(BINARIES))
PACK := go run ./tools/dist -version '$(VERSION)' -image '$(IMAGE)' -commit '$(COMMIT)' -out '$(DIST)' -source '$(SOURCE_URL)'
# The plain manifests go to every supported cluster, so the chart is rendered and linted for the oldest.
OLDEST_KUBERNETES := 1.29.0
# Applying the plain manifests must not overwrite a user's ConfigMap of defaults.
TEMPLATE = $$(.ci/tool helm) template hawser --namespace kube-system --kube-version $(OLDEST_KUBERNETES) --set defaultsPlaceholder=false
RENDER = $(TEMPLATE) deploy/chart --set image.repository=registry.example/hawser

.PHONY: build control-plane demo sandbox test test-main test-current previous test-upgrade test-moves test-nodes test-live test-race histories soak bench bench-scale fuzz lint vulncheck generate check-generated check-names binaries $(BINARIES) image chart dist clean

build:
	@echo "Building; the first time takes a few minutes."
	go build -ldflags "$(LDFLAGS)" -o bin/ ./cmd/hawser ./cmd/hawser-sandbox

# Installing the control plane can take longer than a test may.
control-plane: build
	bin/hawser-sandbox install

demo: build
	bin/hawser-sandbox demo --cloud=$(CLOUD)

sandbox: build
	bin/hawser-sandbox up --cloud=$(CLOUD)

# The end-to-end tests run the binary as a process, which Go's test cache does not see: hence -count=1.
# They mostly wait, so the longest package runs beside the others, and the tests in virtual time get the processor time that is left.
VIRTUAL_TIME := chaos nodes rotation status
test: control-plane
	go test ./cmd/... ./internal/... ./sandbox/... ./tools/...
	nice -n 19 go test -count=1 -timeout 25m $(addprefix ./test/,$(VIRTUAL_TIME)) & virtual=$$!; \
		export HAWSER_BINARY=$(CURDIR)/bin/hawser; \
		go test -count=1 -timeout 25m ./test/e2e/services & services=$$!; \
		go test -count=1 -p 1 -timeout 25m $$(go list ./test/... | grep -v $(addprefix -e /test/,$(VIRTUAL_TIME) e2e/services)); status=$$?; \
		wait $$services || status=$$?; wait $$virtual || status=$$?; exit $$status

# The main end-to-end cases: Services and Nodes on each cloud, pod routes, a change of leader, and the chart with its rights.
MAIN_CASES := TestChart|TestOnEveryCloud|TestNodes|TestPodsTalkAcrossNodesAndOnlyOwnRoutesGo|TestFailOver|TestManifests
test-main: control-plane
	HAWSER_BINARY=$(CURDIR)/bin/hawser go test -count=1 -p 2 -timeout 25m -run '^($(MAIN_CASES))$$' \
		$(addprefix ./test/,e2e/services e2e/nodes e2e/oci e2e/routes e2e/safety deploy)

# Every package whose tests can start a control plane, on the current Kubernetes.
IF_CONTROL_PLANE := {{range .Deps}}{{if eq . "hawser.io/hawser/sandbox/controlplane"}}{{$$.ImportPath}}{{end}}{{end}}
test-current: export HAWSER_KUBERNETES_VERSION := current
test-current: control-plane
	packages=$$(go list -test -f '$(IF_CONTROL_PLANE)' ./...) && \
		HAWSER_BINARY=$(CURDIR)/bin/hawser go test -count=1 -p 2 -timeout 25m $$(echo "$$packages" | sed -n 's/\.test$$//p')

# An earlier commit or tag. It needs the repository's history.
PREVIOUS ?= 6eb21ce
BOTH_BINARIES := HAWSER_PREVIOUS=$(CURDIR)/bin/hawser-previous HAWSER_BINARY=$(CURDIR)/bin/hawser
previous:
	@source=$$(mktemp -d) && trap 'rm -rf "$$source"' EXIT && git archive $(PREVIOUS) | tar -x -C "$$source" && \
		go build -C "$$source" -o $(CURDIR)/bin/hawser-previous ./cmd/hawser

test-upgrade: control-plane previous
	$(BOTH_BINARIES) go test -count=1 -run '^TestUpgrade$$' ./test/e2e/services

# Restores, hand-overs between two clusters and rollbacks after them, under load.
test-moves: control-plane previous
	$(BOTH_BINARIES) go test -count=1 -v -parallel 1 -timeout 25m ./test/e2e/moves

# The image and the chart on a real kubelet, containerd and kube-proxy, in namespaces of their own. It needs Linux and root.
test-nodes:
	@test "$$(id -u)" != 0 || .ci/install-network-tools
	go test -C test/e2e/kubelet -count=1 -v -timeout 25m -previous=$(PREVIOUS)

# Creates billed resources in your own cluster and account, and deletes them again. See docs/reference/verification.md.
test-live: LIVE_REPORT ?= bin/live-report.md
test-live:
	@test -n "$(LIVE_KUBECONFIG)" -a -n "$(CLOUD_CONFIG)" || { echo "Usage: make test-live LIVE_KUBECONFIG=FILE CLOUD_CONFIG=FILE; docs/reference/verification.md has more"; exit 1; }
	@go build -ldflags "$(LDFLAGS)" -o bin/hawser-live ./test/live
	@exec bin/hawser-live -kubeconfig $(LIVE_KUBECONFIG) -cloud-config $(CLOUD_CONFIG) -report $(LIVE_REPORT) -provider "$(PROVIDER)" -only "$(LIVE_ONLY)" \
		$(addprefix -image=,$(LIVE_IMAGE)) $(addprefix -shipped-policy=,$(LIVE_SHIPPED_POLICY)) \
		-security-policy "$(LIVE_SECURITY_POLICY)" -certificate "$(LIVE_CERTIFICATE)" -reserved-ip "$(LIVE_RESERVED_IP)"

# Random histories from a fresh seed, of Services (chaos) and of Nodes. For example: make histories SUITE=nodes PROVIDER=oci COUNT=500
# A failure prints the seed of its own history, which SEED replays.
histories: SUITE ?= chaos nodes
histories: COUNT ?= 2000
histories: SEED := $(or $(SEED),$(shell od -An -N4 -tu4 /dev/urandom | tr -d ' '))
histories:
	go test $(addprefix ./test/,$(SUITE)) -count=1 -v -timeout 0 -run '^TestRandomHistoriesKeepThePromises$$/$(PROVIDER)' -rapid.nofailfile -rapid.checks=$(COUNT) -rapid.seed=$(SEED)

# For example: make soak CLOUD=oci DURATION=20m SEED=7. Without a duration, there is one short round.
# The replicas restart from a copy of the binary, so that a build in the meantime changes nothing.
soak: build
	dir=$$(mktemp -d) && trap 'rm -rf "$$dir"' EXIT && cp bin/hawser "$$dir" && \
		HAWSER_BINARY=$$dir/hawser go test -count=1 -v -timeout 0 ./test/soak -cloud=$(CLOUD) -duration=$(or $(DURATION),0) -seed=$(or $(SEED),1)

# For example: make bench WORKS=b,c RUNS=1 CALLS=1. docs/dev/testing.md has the variables.
bench: $(if $(HAWSER_BINARY),,build)
	HAWSER_BINARY=$(abspath $(or $(HAWSER_BINARY),bin/hawser)) go test -C test/bench -count=1 -timeout 0 -run '^TestBenchmark$$' -measure -cloud=$(CLOUD) \
		$(addprefix -runs=,$(RUNS)) $(addprefix -latency=,$(LATENCY)) $(addprefix -provision=,$(PROVISION)) \
		$(addprefix -works=,$(WORKS)) $(addprefix -contenders=,$(CONTENDERS)) $(addprefix -calls=,$(CALLS)) $(addprefix -profile=,$(abspath $(PROFILE)))

# For example: make bench-scale NODES=2000 IDLE=45s
bench-scale: $(if $(HAWSER_BINARY),,build)
	HAWSER_BINARY=$(abspath $(or $(HAWSER_BINARY),bin/hawser)) go test -C test/bench -count=1 -timeout 0 -run '^TestScale$$' -scale \
		$(addprefix -nodes=,$(NODES)) $(addprefix -idle=,$(IDLE)) $(addprefix -calls=,$(CALLS)) $(addprefix -profile=,$(abspath $(PROFILE)))

# The packages in which goroutines share state.
test-race:
	CGO_ENABLED=1 go test -race $(addprefix -run=,$(RUN)) ./internal/cloudapi/batch ./internal/cloudapi/cache ./internal/cloudapi/transport ./internal/cloud/inventory ./internal/controller/... ./internal/reconcile ./internal/provider/huawei ./internal/cloudapi/mirror ./internal/provider/huawei/credentials ./internal/provider/oci/...

FUZZTIME ?= 2m
fuzz:
	go test -run '^$$' -fuzztime $(FUZZTIME) -fuzz FuzzAnnotations ./internal/provider/huawei/spec
	go test -run '^$$' -fuzztime $(FUZZTIME) -fuzz FuzzConfigMap ./internal/provider/huawei/spec
	go test -run '^$$' -fuzztime $(FUZZTIME) -fuzz FuzzAnnotations ./internal/provider/oci/spec
	go test -run '^$$' -fuzztime $(FUZZTIME) -fuzz FuzzParse ./internal/provider/huawei/config
	go test -run '^$$' -fuzztime $(FUZZTIME) -fuzz FuzzParse ./internal/provider/oci/config
	go test -run '^$$' -fuzztime $(FUZZTIME) -fuzz FuzzMark ./internal/cloud

lint:
	@unformatted=$$(gofmt -l cmd internal sandbox test tools); test -z "$$unformatted" || { echo "Run gofmt -w on:"; echo "$$unformatted"; exit 1; }
	$$(.ci/tool golangci-lint) run ./...
	.ci/check-import-rules
	go vet ./...
	$$(.ci/tool actionlint) .github/workflows/*.yaml
	$$(.ci/tool helm) lint --quiet --strict deploy/chart --kube-version $(OLDEST_KUBERNETES) --set image.repository=registry.example/hawser
	$$(.ci/tool helm) lint --quiet --strict deploy/chart --kube-version $(OLDEST_KUBERNETES) --set image.repository=registry.example/hawser,provider=oci
	$$(.ci/tool promtool) check rules deploy/chart/files/alerts.yaml
	$$(.ci/tool promtool) test rules test/deploy/testdata/alerts_test.yaml

# Needs Go's vulnerability database on the internet, and can fail on a commit that passed yesterday.
vulncheck:
	go run golang.org/x/vuln/cmd/govulncheck@v1.11.0 ./cmd/hawser

generate:
	go run ./tools/gendocs .
	go test ./test/live -run Page -update
	cp deploy/chart/values.yaml deploy/chart/files/default-values.yaml
	$(RENDER) >deploy/hawser.yaml

check-generated:
	go run ./tools/gendocs -check .
	diff deploy/chart/values.yaml deploy/chart/files/default-values.yaml || { echo "default-values.yaml is stale; run make generate"; exit 1; }
	$(RENDER) | diff -B deploy/hawser.yaml - || { echo "deploy/hawser.yaml is stale; run make generate"; exit 1; }
	go mod tidy -diff

check-names:
	@$(PACK) check

binaries: $(BINARIES)

$(BINARIES): $(DIST)/hawser-%: check-names
	GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) go build -buildvcs=false -ldflags "-s -w $(LDFLAGS)" -o $@ ./cmd/hawser

image: $(LINUX_BINARIES)
	$(PACK) image $^

chart: check-names
	$(PACK) chart "$$(.ci/tool helm)"

# Every file of a release, as in: make dist VERSION=0.1.0 IMAGE=registry.example/hawser. See docs/dev/release.md.
dist:
	$(PACK) start
	$(MAKE) --no-print-directory chart binaries image
	$(PACK) sbom $(BINARIES)
	$(TEMPLATE) $(DIST)/hawser-$(VERSION).tgz >$(DIST)/hawser.yaml
	$(TEMPLATE) $(DIST)/hawser-$(VERSION).tgz --set provider=oci >$(DIST)/hawser-oci.yaml
	cd $(DIST) && sums=$$($$(command -v sha256sum || echo shasum -a 256) *) && echo "$$sums" >checksums.txt

clean:
	rm -rf bin dist
