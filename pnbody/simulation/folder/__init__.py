"""A run's folder: claiming it, writing it as the run goes, and resuming from it."""
