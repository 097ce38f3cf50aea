"""Measuring bodies: conserved quantities, the virial ratio, structure and chaos."""
