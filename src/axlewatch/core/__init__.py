"""Pieces that know nothing of any one bus or message format."""
