"""The parts of a system, each component and each dense bound clump, and what a softening does to them."""
