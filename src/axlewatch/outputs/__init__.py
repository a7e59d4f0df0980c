"""Results as text, JSON lines and tables."""
