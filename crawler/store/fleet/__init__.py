"""The nodes and workers that are alive, and the upkeep that they share."""
