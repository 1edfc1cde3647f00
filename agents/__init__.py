"""Learning from experience: the agent protocol, replay, networks and the agent families."""
