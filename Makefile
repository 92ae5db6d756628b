# The tools that scripts/setup installs go here, outside the repository.
export PROOFRIG_DEV ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/proofrig-dev
export PATH := $(PROOFRIG_DEV)/golangci-lint/bin:$(PATH):/usr/sbin:$(PROOFRIG_DEV)/go/bin:$(PROOFRIG_DEV)/gitea/bin:$(PROOFRIG_DEV)/kubernetes/bin:$(PROOFRIG_DEV)/minio-server/bin
export CGO_ENABLED := 0
# As for the archives, so that every target shares what has been compiled.
export GOFLAGS := $(shell go env GOFLAGS 2>/dev/null) -trimpath
# A cache that two checkouts share gives one the findings of the other, less their nolint comments.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache

.PHONY: build dist check-dist demo test test-engines test-docker test-kubernetes lint schemas
.PHONY: bench bench-peers bench-kubernetes bench-defects bench-noise stress fuzz

# Only a Linux program can be its own containers' first process.
INITS := $(if $(filter Linux,$(shell uname -s)),,inits)

build:
	@scripts/setup go
	$(if $(INITS),scripts/build-inits amd64 arm64)
	go build -tags '$(INITS)' -o bin/proofrig ./cmd/proofrig

# TARGETS chooses among linux/amd64, linux/arm64, darwin/amd64 and darwin/arm64.
dist:
	@scripts/setup go
	scripts/dist $(TARGETS)

# go install gets the settings that a user has, and so may link dynamically.
check-dist:
	@scripts/setup go services
	scripts/dist $(or $(TARGETS),linux/$$(go env GOHOSTARCH))
	env -u CGO_ENABLED scripts/check-dist

demo: build
	@scripts/setup services
	@examples/demo/run bin/proofrig

test: build
	@scripts/setup services tests
	scripts/test

# These need root or sudo. ONLY is a pattern for the names of tests.
test-engines: test-docker test-kubernetes

test-docker:
	@scripts/setup go services engines
	scripts/build-inits $$(go env GOARCH)
	scripts/engines/with docker podman -- \
	  go test -tags engines,inits -count=1 -timeout 40m -run '$(or $(ONLY),Engines)' ./internal/runtime/docker ./test

# The cluster has no way out, so the shop's modules are served from this machine's cache.
in-cluster = scripts/setup go services engines kubernetes && (cd examples/shop && go mod download) && \
  scripts/engines/with kubernetes -- go test -tags engines -count=1 -timeout 40m -exec $(CURDIR)/scripts/engines/in-cluster

test-kubernetes:
	$(in-cluster) -parallel 10 -run '$(or $(ONLY),Kubernetes)' ./test

bench-kubernetes:
	$(in-cluster) -run '^$$' -bench Kubernetes -benchtime 3x ./test

lint:
	@scripts/setup go lint
	go vet -tags engines ./...
	GOOS=darwin go vet ./...
	golangci-lint run --build-tags engines ./...
	for module in examples/shop bench/peers; do (cd $$module && go vet ./... && golangci-lint run ./...) || exit; done

# One round of each of these takes a minute or more.
LONG := Benchmark(LargeSeed|ManyCriteria|SlowStart|Gitea)

bench: build
	@scripts/setup services tests
	go test -run '^$$' -bench . -skip '$(LONG)' -benchtime 20x -timeout 30m ./bench
	go test -run '^$$' -bench '$(LONG)' -benchtime 1x -timeout 30m ./bench
	$(MAKE) bench-peers

# It needs root or sudo.
bench-peers: build
	@scripts/setup services engines compose
	scripts/bench-peers $(ROUNDS)

# docs/reliability.md has the settings.
stress: build
	@scripts/setup services
	PROOFRIG_STRESS_KILLS=200 go test ./test -count=1 -v -timeout 0 -run KilledAtAnyMoment
	PROOFRIG_STRESS_DISKS=100 go test ./test -count=1 -v -timeout 0 -run OnAFullDisk
	PROOFRIG_STRESS_RUNS=1000 go test ./test -v -timeout 0 -run '^$$' -bench Soak -benchtime 1x

# TIME is for each target, and ONLY is a pattern for their names.
fuzz:
	@scripts/setup go services
	scripts/fuzz $(or $(TIME),30s) $(ONLY)

# ONLY is a pattern for the names of patches, such as 12 or ^25.
bench-defects: build
	@scripts/setup services
	cd bench/defects && go test -run '^$$' -bench '$(if $(ONLY),(Defects|Honest)/$(ONLY),Defects|Honest|Probe)' -benchtime 1x -timeout 3h

bench-noise: build
	@scripts/setup services tests
	cd bench/defects && go test -run '^$$' -bench Noise -benchtime 20x -timeout 3h

schemas: build
	for kind in manifest contract record; do bin/proofrig schema $$kind >schemas/$$kind.json; done
