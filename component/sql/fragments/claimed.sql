{entry} AND t.attempt = attempts[n] AND t.expires_at > now()
