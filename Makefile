# demo, build, test and fuzz need only Go, and dist git too. lint and e2e need the tools that
# .ci/install installs, and bench the peers that .ci/install-peers does.

MODULES := . docs/examples docs/examples/imitations
TESTFLAGS ?=
MUTATEFLAGS ?=
FUZZTIME ?= 10s
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
VERSION ?= $(shell git describe --tags --always --dirty)
DIST ?= dist

# each runs a command in every Go module.
each = set -e; for module in $(MODULES); do (cd $$module && $(1)); done

.PHONY: demo build dist test e2e fuzz soak mutate bench lint docs baselines clean

demo: build
	bin/herdlab run

build:
	CGO_ENABLED=0 go build -o bin/herdlab ./cmd/herdlab

# Release archives, with their checksums.
dist:
	go run ./internal/dist -version '$(VERSION)' -out '$(DIST)' $(PLATFORMS)

test:
	$(call each,go test $(TESTFLAGS) ./...)

# Tests that need more than Go, or put load on real sockets: one package at a time.
e2e:
	$(call each,go test -tags e2e -run '^TestE2E' -p 1 -count 1 -timeout 20m $(e2e-packages))

# Each parser in turn. An input that fails is saved under testdata/fuzz: commit it with the fix.
fuzz:
	@set -e; list=$$(go test -list '^Fuzz' ./...); echo "$$list" | \
	awk '/^Fuzz/ { names[n++] = $$1 } /^ok/ { while (n) print $$2, names[--n] }' | \
	{ status=0; while read -r package name; do \
		echo "$$package $$name"; \
		go test $$package -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x || status=1; \
	done; exit $$status; }

soak:
	$(call each,go test -tags e2e$(comma)soak -run '^TestSoak' -p 1 -count 1 -timeout 2h -v ./...)

# Lists the small changes to the two cores that their tests miss, and fails if one ignores a setting.
mutate:
	go -C docs/examples run ./mutate $(MUTATEFLAGS) ../../client ../../fakeprovider

bench:
	go test -tags bench -run '^$$' -bench 'Targets|Growth' -benchtime 1x -timeout 30m ./cmd/herdlab

lint:
	$(call each,go vet -tags e2e$(comma)soak$(comma)bench ./... && golangci-lint run ./...)
	GOOS=windows go vet ./...
	GOOS=darwin GOARCH=arm64 go vet ./...
	npm run --silent lint

# Rewrites the pages that are made from the code.
docs:
	go test ./scenarios -run TestReference -update

# Accepts today's figures for the built-in scenarios as the ones that make test holds them to.
baselines:
	go test ./results/baselines -update
	go test ./scenarios -run TestASeedKeeps -accept-figures

clean:
	rm -rf bin dist

comma := ,
e2e-packages = $$(go list -tags e2e -f '{{.ImportPath}} {{.TestGoFiles}} {{.XTestGoFiles}}' ./... | awk '/e2e[a-z_]*_test\.go/ { print $$1 }')
