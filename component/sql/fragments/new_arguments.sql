my_service text, me text, ids text[], owners text[], tools text[], calls bytea[], traces bytea[],
    held bigint[], repeatables bigint[], ttls bigint[], polls bigint[], keys bytea[]
