CASE WHEN t.expires_at < 'infinity' THEN ceil(date_part('epoch', t.expires_at - now()) * 1000)::bigint END
