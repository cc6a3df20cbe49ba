export PATH := $(CURDIR)/.tools/bin:$(PATH)

# The linter's cache holds findings with the paths of the checkout that made them.
# Another checkout would reuse those, and look for their nolint comments in files
# that may have changed or gone. So each checkout has a cache of its own.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache

# The race detector needs cgo, and so a C compiler.
RACE = $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

.PHONY: build dist quick test lint bench flood siege bench-programs

build:
	go build -o bin/slowdoor ./cmd/slowdoor

# Without a tag on the commit, this is a snapshot.
dist:
	@SLOWDOOR_TEST_STRICT=1 scripts/install-tools goreleaser
	env goreleaser release --clean $(if $(shell git tag --points-at HEAD),--skip=publish,--snapshot)

# Under -short, proctest.Need skips every test that needs an outside program.
quick:
	go test -short -count=1 ./...

test:
	@scripts/install-tools gitea git curl chromium nginx caddy traefik valkey-server redis-server postgres pgbouncer django-admin radicale jupyterhub node dovecot php mariadbd wordpress roundcube dokuwiki mediawiki mailpit promtool fail2ban-regex nft ip ntfy sshd systemd-socket-activate systemd-analyze
	@$(if $(RACE),,echo "LEFT OUT: the race detector, which needs a C compiler." >&2)
	go test $(RACE) -count=1 -timeout 40m ./...

lint:
	@SLOWDOOR_TEST_STRICT=1 scripts/install-tools golangci-lint
	@unformatted=$$(gofmt -l $$(git ls-files --cached --others --exclude-standard '*.go')); \
		test -z "$$unformatted" || { echo "run gofmt on: $$unformatted"; exit 1; }
	go vet ./...
	go mod tidy -diff
	env golangci-lint run
	cd bench && go vet ./... && go mod tidy -diff && golangci-lint run

# ONLY=limiter,valkey picks rows, and WORK='hot key' lines within them.
# PROFILE=cpu.prof runs slowdoor alone, and writes its CPU profile, except in the
# rows that run the binary.
bench: bench-programs
	scripts/build-baseline
	@scripts/install-tools valkey-server postgres node npm wrk nginx caddy traefik fail2ban-regex
	bin/bench -only '$(ONLY)' -work '$(WORK)' -profile '$(PROFILE)'

# LENGTH=1m MAX_KEYS=100000 is a short one. HISTORY=500 compares history on and off,
# at that many guesses a second.
flood: bench-programs
	bin/bench -flood $(if $(LENGTH),-flood-length $(LENGTH)) $(if $(MAX_KEYS),-flood-keys $(MAX_KEYS)) $(if $(HISTORY),-flood-history $(HISTORY))

# STORE=disk is without Valkey, and BINARY=path tries another build.
siege: bench-programs
	@scripts/install-tools valkey-server
	bin/bench -siege $(if $(LENGTH),-siege-length $(LENGTH)) $(if $(STORE),-siege-store $(STORE)) -siege-binary '$(BINARY)'

bench-programs: build
	go build -C bench -o ../bin/ . ./empty ./guardload ./loginapp
