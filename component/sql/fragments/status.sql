CASE WHEN t.expires_at <= now() THEN 'failed' ELSE t.status END
