"""An append-only record, chained by SHA-256 and signed with Ed25519. docs/trust.md has the format."""
