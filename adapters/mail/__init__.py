"""Mail: SMTP with its way back in, and the hosted mail services."""
