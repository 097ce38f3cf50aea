"""Pictures, movies and reports from a run's folder. It reads files, and imports nothing from pnbody."""
