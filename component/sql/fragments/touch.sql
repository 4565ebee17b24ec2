version = t.version + 1, updated_at = now()
