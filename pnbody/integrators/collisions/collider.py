"""Settling, at the start of a step, the collisions that would happen within it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import numpy as np

from pnbody.core.bodies import Bodies
from pnbody.gravity.force_model import ForceModel
from pnbody.gravity.forces import Forces
from pnbody.integrators.collisions import outcomes
from pnbody.integrators.collisions.ledger import Ledger
from pnbody.integrators.collisions.rules import Rules
from pnbody.integrators.collisions.search import Search
from pnbody.integrators.state import State
from pnbody.parallel.reductions import exact_sum
from pnbody.parallel.world import World

Evaluate = Callable[[Bodies, None, float], Forces]  # as `ForceModel.evaluate`


@dataclass(frozen=True)
class Collider:
    """Every method is collective."""

    world: World
    rules: Rules
    model: ForceModel
    exact_gravity: Evaluate | None  # for fresh forces after a merger, where those are exact

    def along_curves(self, state: State, span: float) -> Search:
        """A search for closing in. Settle only one with no span, which finds the pairs that touch now."""
        return Search(self.world, state, self.rules._replace(is_curved=True), span)

    def time_to_contact(self, state: State, span: float) -> tuple[float, int]:
        """At the earliest, or infinite if no paths can meet in this span; and how many bodies may."""
        delays = self.along_curves(state, span).first_contacts()["delay"]
        return float(self.world.minimum(delays.min(initial=math.inf))), int(self.world.sum(len(delays)))

    def settle(self, state: State, span: float, search: Search | None = None) -> tuple[np.ndarray, Ledger]:
        """Change the state for the contacts in this span. Return this rank's events, and what all took."""
        world, search = self.world, search or Search(self.world, state, self.rules, span)
        before = self._potential_energies(state) if self.exact_gravity else None
        events = self._take_in_turn(search)
        taken = Ledger.of(world, events)
        if taken.merges:
            state.keep(np.flatnonzero(~search.is_gone))
            if self.exact_gravity and before is not None:
                state.forces = self.exact_gravity(state.bodies, None, 0.0)
                potential = exact_sum(world, np.concatenate([before, -self._potential_energies(state)]))
                taken = taken._replace(energy=float(exact_sum(world, events["kinetic"]) + potential))
        return events, taken

    def _take_in_turn(self, search: Search) -> np.ndarray:
        """In each round, a contact happens if it is the first for both its bodies. Then they look again."""
        contacts, events = search.first_contacts(), [np.empty(0, outcomes.EVENT)]
        for number in count():
            if not self.world.sum(len(contacts)):
                break
            due = contacts[search.are_mutual(contacts)]
            events.append(outcomes.apply(search.state, due, self.model))
            events[-1]["round"], rows = number, due["one"]["row"]
            search.is_gone[rows] = due["merges"] & ~outcomes.is_keeper(due)
            search.bounces[rows] += ~due["merges"] & (due["other"]["mass"] > 0)
            search.mergers[rows] += due["merges"] & (due["other"]["mass"] > 0)
            involved = contacts["one"]["row"]
            contacts = search.first_contacts(involved[~search.is_gone[involved]])
        return np.concatenate(events)

    def _potential_energies(self, state: State) -> np.ndarray:
        external = self.model.external
        in_fields = external.at(state.position, self.model.time).potential if external else 0
        return state.bodies.mass * (0.5 * state.forces.potential + in_fields)
