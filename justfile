# Every line runs with the development tools on PATH, installing them first if need be.
set shell := ["scripts/with-tools", "bash", "-euo", "pipefail", "-c"]
set positional-arguments

# List the recipes
default:
    @just --list --unsorted

# Run every check and test
check: lint test

# Build the program and the test drivers
build:
    cargo build --locked --workspace --bins --examples

# Serve the demonstration tools
demo *options: build
    target/debug/mcp-durable serve --demo "$@"

# Rebuild the committed components
component:
    scripts/build-component

# Format the Rust and Python sources
format:
    cargo fmt --all
    ruff format

# Check formatting, lints, types and the committed components
lint:
    cargo fmt --all --check
    cargo clippy --locked --workspace --all-targets -- -D warnings
    npm run --silent lint --prefix tests
    ruff check
    ruff format --check
    git grep -lE '^(#!/usr/bin/env bash|# shellcheck shell)' -- ':!*.md' | xargs shellcheck
    scripts/build-component --check

# Run the Rust and black-box tests
test: test-rust test-js

# Run the unit tests and the examples in the Rust docs
test-rust *filter:
    scripts/with-postgres cargo test --locked --workspace "$@"

# Run black-box tests: all, or the files given
test-js *files="tests/*/**/*.test.js": build
    scripts/with-postgres node --test --test-concurrency=2 --test-reporter=spec "$@"

# Measure speed beside the baselines
bench *options:
    scripts/with-postgres tests/bench/run "$@"

# Put three nodes under load and faults
chaos *options:
    tests/chaos/run "$@"

# Check many seeded histories against the promises
simulate *options:
    scripts/with-postgres tests/simulation/run "$@"

# Fuzz the parsers
fuzz *options:
    tests/fuzz/run "$@"
