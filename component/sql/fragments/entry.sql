-- Unlike `=`, this cannot drive a hash or merge join. One index probe for each entry, in the order
-- of the entries, is then the only plan, however small the table was when it was made.
t.id = ANY (ARRAY[ids[n]])
