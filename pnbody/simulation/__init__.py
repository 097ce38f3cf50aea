"""A run: its start, its main loop, and its folder."""

from pnbody.simulation.simulation import Simulation

__all__ = ["Simulation"]
