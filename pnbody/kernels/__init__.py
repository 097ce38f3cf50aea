"""The compiled arithmetic of gravity. Nothing here knows of ranks or files.

Masses in this package are gravitational parameters, G m.
"""
