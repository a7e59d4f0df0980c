"""The zone scenario: vehicles that react to the inspector, on the V2X simulator."""
