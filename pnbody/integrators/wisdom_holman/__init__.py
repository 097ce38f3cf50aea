"""The `wisdom-holman` integrator: Kepler drifts round a sun, and kicks from all else (Wisdom & Holman 1991).

`heliocentric` is its step, which `approaches` tells of close encounters and pericentres. `on_ranks` takes
such steps with any gravity, and `on_root` compiles them for a few bodies. While those keep apart, `jacobi`
gives them a far more accurate map.
"""
