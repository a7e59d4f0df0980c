"""Flower as the link between a server and its cars."""

import logging
import os

# Flower reads these as it is imported.
os.environ.update(FLWR_TELEMETRY_ENABLED="0", FLWR_DISABLE_UPDATE_CHECK="1", FLWR_TRACING_ENABLED="0")
logging.getLogger("flwr").disabled = True
