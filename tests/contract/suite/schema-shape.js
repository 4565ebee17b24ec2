// Everything that the catalog says of a schema, as lines that compare equal between schemas of different names.

const rights = (acl, kind, owner) => `pg_get_userbyid(${owner}) || ' grants ' || ARRAY(
  select item::text from unnest(coalesce(${acl}, acldefault('${kind}', ${owner}))) item order by 1)::text`;

/** `database` has a `schema` and runs `sql`. A schema that is missing or empty has no lines. */
export async function schemaShape(database) {
  const { schema } = database;
  const rows = await database.sql(`
    with space as (select oid from pg_namespace where nspname = '${schema}'),
      tables as (select * from pg_class where relnamespace in (table space) and relkind = 'r')
    select concat_ws(' ', 'table', relname, reloptions, ${rights("relacl", "r", "relowner")}) as line from tables
    union all
    select concat_ws(' ', 'column', relname, attnum, attname, format_type(atttypid, atttypmod), attnotnull, attstorage,
      attcollation::regcollation, pg_get_expr(adbin, adrelid), attacl)
    from tables t join pg_attribute on attrelid = t.oid and attnum > 0 and not attisdropped
      left join pg_attrdef on adrelid = attrelid and adnum = attnum
    union all
    select concat_ws(' ', 'constraint', relname, conname, pg_get_constraintdef(c.oid))
    from tables t join pg_constraint c on conrelid = t.oid
    union all
    select concat_ws(' ', 'index', pg_get_indexdef(indexrelid), indisvalid)
    from tables t join pg_index on indrelid = t.oid
    union all
    select concat_ws(' ', 'function', pg_get_functiondef(oid), ${rights("proacl", "f", "proowner")})
    from pg_proc where pronamespace in (table space)`);
  return rows.map(({ line }) => line.replaceAll(schema, "SCHEMA")).sort();
}
