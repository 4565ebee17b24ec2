generate_series(1, cardinality(ids)) n
