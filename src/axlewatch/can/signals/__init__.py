"""Signals: where they lie in a payload, found from traffic or read from a DBC."""
