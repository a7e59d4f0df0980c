"""What a model can be relied on for: its blind spots, its calibration, and updates that keep both."""
