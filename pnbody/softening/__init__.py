"""The softening that suits each part of a system: each component, and each dense bound clump."""

from pnbody.softening.lengths import derive, spoiled
from pnbody.softening.parts import Survey

__all__ = ["Survey", "derive", "spoiled"]
