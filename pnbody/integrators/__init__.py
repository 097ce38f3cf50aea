"""Ways to advance a state by one step. They see only the state and a gravity function."""
