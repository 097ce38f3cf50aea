"""Collisions: bodies that merge or rebound. `search` finds them, and `outcomes` says what they do."""

from pnbody.integrators.collisions.in_steps import Collisions
from pnbody.integrators.collisions.ledger import COLUMNS, Ledger
from pnbody.integrators.collisions.rules import Rules

__all__ = ["COLUMNS", "Collisions", "Ledger", "Rules"]
