"""Fit each stream's rules to attack-free frames, one kind of rule a file."""
