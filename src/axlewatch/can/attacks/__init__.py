"""Inject labelled attacks into recorded traffic. Nothing here touches a real bus."""
