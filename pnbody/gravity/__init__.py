"""From bodies to accelerations and potentials: force laws, the three methods, and external fields."""
