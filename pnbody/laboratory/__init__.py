"""The classic experiments on small systems: integrators side by side, and chaos. Nothing here prints."""
