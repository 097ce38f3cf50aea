"""Pictures, movies and reports from a run's folder. It shares only the kernel cache with pnbody."""
