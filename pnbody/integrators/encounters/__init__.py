"""Close encounters, for an integrator that splits each force into a far part and a near one.

`search` finds the near pairs across ranks, and `sets` joins them into sets. `close` moves one `group` at a
time with Gauss-Radau steps, and `contacts` lets its bodies merge or bounce on the way.
"""
