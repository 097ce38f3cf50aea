"""Trees over the bodies, on any number of ranks: building, domains, traversal and neighbour searches.

It finds what interacts with what, and knows no force. Masses here are gravitational parameters, G m.
"""
