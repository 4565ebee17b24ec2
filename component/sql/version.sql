SELECT max(version) FROM {.version}
