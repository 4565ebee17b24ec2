# Every line runs with the development tools on PATH, installing them first if need be.
set shell := ["scripts/with-tools", "bash", "-euo", "pipefail", "-c"]
set positional-arguments

# List the recipes
default:
    @just --list --unsorted

# Run every check and test
check: lint test

# Build the program, the test drivers and the npm package, whose build checks its types
build:
    cargo build --locked --workspace --bins --examples
    npm run --silent build --prefix host/js

# Serve the demonstration tools
demo *options:
    cargo run --locked -- serve --demo "$@"

# Rebuild the committed components
component:
    scripts/build-component

# Format the Rust, JavaScript and Python sources
format:
    cargo fmt --all
    cargo fmt --manifest-path tests/fuzz/Cargo.toml
    npm run --silent prettier --prefix tests -- --write
    ruff format

# Check formatting, lints, types and the committed components
lint: build
    cargo fmt --all --check
    cargo clippy --locked --workspace --all-targets -- -D warnings
    cargo clippy --locked --package mcp-durable --no-default-features -- -D warnings
    cargo fmt --manifest-path tests/fuzz/Cargo.toml --check
    cargo clippy --locked --manifest-path tests/fuzz/Cargo.toml --target-dir target/fuzz -- -D warnings
    cargo machete
    npm run --silent lint --prefix tests
    npm run --silent prettier --prefix tests -- --check
    ruff check
    ruff format --check
    git grep -lE '^(#!/usr/bin/env bash|# shellcheck shell)' -- ':!*.md' | xargs shellcheck
    scripts/build-component --check

# Run the Rust and black-box tests
test: test-rust contract test-js

# Run the unit tests and the examples in the Rust docs
test-rust *filter:
    scripts/with-postgres cargo test --locked --workspace "$@"

# Run black-box tests: all, or the files given
test-js *files="tests/!(contract|node_modules)/**/*.test.js": build
    scripts/with-postgres node --test --test-concurrency=2 --test-reporter=spec "$@"

# Run the contract suite on every host, without LISTEN, and through PgBouncer
contract: build
    scripts/with-postgres scripts/contract CONTRACT_HOST={wasmtime,javascript,pglite,direct} CONTRACT_LISTEN=off CONTRACT_POOLER=on

# Run the contract suite on the oldest and the newest supported Postgres
postgres-versions: build
    for bin in "$TEST_POSTGRES_14_BIN" "$TEST_POSTGRES_18_BIN"; do TEST_DATABASE_URL='' TEST_POSTGRES_BIN=$bin scripts/with-postgres scripts/contract CONTRACT_HOST=wasmtime; done

# Upgrade a million tasks, replace a running gateway of 0.1.0, and roll through a trial schema step
upgrade-long *names: build
    scripts/with-postgres tests/upgrade/long/run "$@"

# Have release 0.1.0 write the database that the upgrade tests start from
upgrade-record:
    node --test tests/upgrade/released/record.js

# Install from git and from the packaged crate, outside the checkout, and run a task with each
install-check:
    scripts/with-postgres scripts/install-check

# Measure speed beside the baselines
bench *options:
    scripts/with-postgres tests/bench/run "$@"

# Time the operator's page with 100,000 and a million stored tasks
bench-ui: build
    scripts/with-postgres node tests/ui/scale.js

# Take the README's screenshot; with a folder, put one of every view there too
screenshot *folder: build
    scripts/with-postgres node tests/ui/screenshot.js "$@"

# Put three nodes under load and faults
chaos *options:
    tests/chaos/run "$@"

# Restart three nodes in turn under load, with unrepeatable tools that take two minutes
rolling: build
    ROLLING_TOOL_MS=120000 scripts/with-postgres node --test --test-name-pattern='rolling restart' tests/gateway/draining.test.js

# Kill nodes at random points under tools of ten steps, on each adapter
kill-steps kills="1000": build
    KILLS="$1" scripts/with-postgres node --test --test-reporter=spec tests/adapters/kills.test.js

# Flood a node at full size, or at a multiple of it, and check its memory
pressure *options:
    scripts/with-postgres tests/pressure/run "$@"

# Check many seeded histories against the promises
simulate *options:
    scripts/with-postgres tests/simulation/run "$@"

# Fuzz the parsers
fuzz *options:
    tests/fuzz/run "$@"

# Compare every client and server, directly and through the gateway; a pattern picks some cells
differential *options: build
    scripts/with-postgres node tests/differential/main.js "$@"
