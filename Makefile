# `make test` needs only Go. CONTRIBUTING.md describes the rest.

# Many tests build and run programs, which the test cache cannot see into.
# Many also wait, so more packages run at once than a small machine has CPUs.
TESTFLAGS ?= -count=1 -p=4
FUZZTIME ?= 30s
EXAMPLE_IMAGE ?= fitprocs-example
VERSION ?= $(shell scripts/version)
VERSION_SYMBOL = github.com/fitprocs/fitprocs/cmd/internal/cli.linkedVersion
# The real servers are a workspace of their own. Without cgo, as the benchmark
# builds them, checking them shares its build cache.
IN_SERVERS = cd cmd/bench/programs && CGO_ENABLED=0

.PHONY: build test test-kube kube-up kube-down differential demo example bench-servers vet lint tidy fuzz api manifests dist clean
.NOTPARALLEL: # tests and demos measure CPU time

build: bin/fitprocs bin/kubectl-fitprocs

BUILD = CGO_ENABLED=0 go build -ldflags '-X $(VERSION_SYMBOL)=$(VERSION)' -o bin/

bin/fitprocs: FORCE
	$(BUILD) ./cmd/fitprocs

# Kubernetes' client takes minutes to compile, so the demo does without it.
bin/kubectl-fitprocs: FORCE
	$(BUILD) ./cmd/kubectl-fitprocs

# Without cgo, the tests share a build cache with the programs that they build.
# `make vet` does the vetting. Outside the workspace the library gets the runtime
# defaults of its own go line, which are those from before Go 1.25.
test: export CGO_ENABLED ?= 0
test:
	go test -vet=off $(TESTFLAGS) work
	GOWORK=off go test -vet=off $(TESTFLAGS) ./...

# The tests mostly wait for the cluster, so more of them run at once than there are CPUs.
# They get a cluster of our own, unless TEST_KUBECONFIG names another.
test-kube: build bin/testcluster
	CGO_ENABLED=0 $(if $(TEST_KUBECONFIG),,bin/testcluster run) go test -timeout=90m -parallel=6 $(TESTFLAGS) ./e2e/kube $(TESTARGS)

# A machine that lacks Docker or QEMU must not pass by skipping.
differential:
	CGO_ENABLED=0 TEST_REQUIRE='docker qemu' go test -vet=off -count=1 -timeout=0 -v -run '^TestMany$$' \
		./e2e/differential -args -many $(DIFFFLAGS)

kube-up kube-down: bin/testcluster
	bin/testcluster $(@:kube-%=%)

bin/testcluster: FORCE
	CGO_ENABLED=0 go build -o $@ ./e2e/kube/testcluster

demo: bin/fitprocs
	bin/fitprocs demo $(DEMOFLAGS)

examples/app: FORCE
	CGO_ENABLED=0 GOOS=linux go build -o $@ ./examples/hello

example: examples/app
	docker build --quiet --tag $(EXAMPLE_IMAGE) examples
	docker run --rm --cpus=1 --memory=256m $(EXAMPLE_IMAGE)

bench-servers:
	go run ./cmd/bench $(BENCHFLAGS)

vet:
	go vet work
	$(IN_SERVERS) go vet ./...

lint:
	go list -m -f '{{.Dir}}/...' | tr '\n' '\0' | xargs -0 golangci-lint run --allow-parallel-runners
	$(IN_SERVERS) golangci-lint run --allow-parallel-runners

tidy:
	scripts/tidy

fuzz:
	scripts/fuzz $(FUZZTIME) '$(FUZZ)'

api:
	RECORD_API=1 go test -count=1 -run '^TestAPI' $$(find . -name api_test.go -exec dirname {} \;)

manifests:
	WRITE_MANIFESTS=1 go test -count=1 -run '^TestPlainManifestsAreCurrent$$' ./e2e/deploy

dist:
	VERSION='$(VERSION)' scripts/dist

clean:
	rm -rf bin dist examples/app

FORCE:
