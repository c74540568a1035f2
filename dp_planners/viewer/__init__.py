"""Solutions for people: tables in `text`, `figures`, their files in `drawing`, and the `explorer`.

`content` holds what they all show. It and `text` import neither pygame nor matplotlib.
"""
