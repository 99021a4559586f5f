# demo, build, test and bench need only Go. lint and e2e need the tools that .ci/run installs.

MODULES := . docs/examples
TESTFLAGS ?=

# each runs a command in every Go module.
each = set -e; for module in $(MODULES); do (cd $$module && $(1)); done

.PHONY: demo build test e2e soak bench lint docs baselines clean

demo: build
	bin/herdlab run

build:
	CGO_ENABLED=0 go build -o bin/herdlab ./cmd/herdlab

test:
	$(call each,go test $(TESTFLAGS) ./...)

# Tests that need more than Go, or put load on real sockets: one package at a time.
e2e:
	$(call each,go test -tags e2e -run '^TestE2E' -p 1 -count 1 ./...)

soak:
	$(call each,go test -tags e2e$(comma)soak -run '^TestSoak' -p 1 -count 1 -timeout 2h -v ./...)

bench:
	$(call each,go test -tags bench -run '^$$' -bench . -p 1 -timeout 1h ./...)

lint:
	$(call each,go vet -tags e2e$(comma)soak$(comma)bench ./... && golangci-lint run ./...)
	npm run --silent lint

# Rewrites the pages that are made from the code.
docs:
	go test ./scenarios -run TestReference -update

# Accepts today's figures for the built-in scenarios as the ones that make test holds them to.
baselines:
	go test ./results/baselines -update

clean:
	rm -rf bin dist

comma := ,
