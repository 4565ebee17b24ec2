expires_at = NULL, node = NULL, ready_at = NULL, {touch}
