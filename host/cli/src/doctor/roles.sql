-- Who has rights on the table $2 in the schema $1, or on the tables named after it. Each row has a
-- role, how it has its rights, and the statement that takes them away. That is null for the owner,
-- for this session's role, and for a role that has its rights as a member of another.
WITH tables AS (
    SELECT oid, relowner, relacl, format('%I.%I', $1, relname) AS name FROM pg_class
    WHERE relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = $1) AND relkind IN ('r', 'p')
      AND (relname = $2 OR starts_with(relname, $2 || '_'))
), grants AS (
    SELECT name, relowner, grantee, privilege_type
    FROM tables, aclexplode(coalesce(relacl, acldefault('r', relowner)))
    UNION
    SELECT name, relowner, grantee, privilege_type
    FROM tables JOIN pg_attribute ON attrelid = tables.oid, aclexplode(attacl)
), granted AS (
    -- The grantee 0 stands for every role.
    SELECT grantee,
        CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role,
        bool_and(grantee = relowner) AS owns,
        string_agg(DISTINCT lower(privilege_type), ' ' ORDER BY lower(privilege_type)) AS rights,
        string_agg(DISTINCT name, ', ' ORDER BY name) AS names
    FROM grants GROUP BY grantee
), sources AS (
    SELECT grantee AS source FROM granted WHERE grantee <> 0
    UNION
    SELECT oid FROM pg_roles WHERE rolname IN ('pg_read_all_data', 'pg_write_all_data')
)
SELECT role,
    CASE WHEN owns THEN 'owner' ELSE rights END,
    CASE WHEN grantee = 0 OR NOT owns AND NOT pg_has_role(grantee, 'USAGE')
            OR NOT owns AND current_setting('is_superuser') = 'on' AND role <> quote_ident(current_user)
        THEN format('REVOKE ALL ON %s FROM %s;', names, role) END
FROM granted
UNION ALL
SELECT oid::regrole::text, 'member of ' || string_agg(source::regrole::text, ' and '), NULL
FROM pg_roles, sources
WHERE NOT rolsuper AND oid NOT IN (TABLE sources) AND pg_has_role(oid, source, 'MEMBER')
GROUP BY oid
ORDER BY 1
