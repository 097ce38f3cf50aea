"""Bodies that merge or rebound. `search` finds who meets whom, and `outcomes` says what comes of it."""

from pnbody.collisions.in_steps import Collisions
from pnbody.collisions.ledger import COLUMNS, Ledger
from pnbody.collisions.rules import Rules

__all__ = ["COLUMNS", "Collisions", "Ledger", "Rules"]
