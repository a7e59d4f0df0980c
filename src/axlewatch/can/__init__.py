"""CAN: frames, log formats, the baseline, the checks and the simulator."""
