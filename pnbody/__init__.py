"""A parallel gravitational N-body simulator."""
