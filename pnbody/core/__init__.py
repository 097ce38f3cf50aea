"""What every layer shares: bodies, the clock, units, keys and errors."""
