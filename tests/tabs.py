"""A tab of the lab, without the browser or the socket."""

import json

from pnbody_lab import commands
from pnbody_lab.catalogue import Catalogue
from pnbody_lab.protocol import Frame
from pnbody_lab.session import Session


class Tab:
    def __init__(self, source="kepler"):
        self.session, self.arrays = Session(Catalogue.of(str(source))), {}

    def send(self, kind, **values):
        self.session.obey(
            *commands.read(json.dumps({"type": kind} | values), self.session.catalogue.scenarios)
        )
        return self.tick()

    def tick(self):
        if packed := self.session.tick():
            self.status, self.latest = Frame.unpacked(packed)
            self.arrays |= self.latest
        return self.status

    def until(self, condition, most=3000):
        for _ in range(most):
            if condition(self.tick()):
                return self.status
        raise AssertionError(self.status)

    @property
    def position(self):
        return self.arrays["position"].reshape(-1, 3)
