"""Vehicles that train one network together, and send only their updates."""
