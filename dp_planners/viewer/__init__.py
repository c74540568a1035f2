"""Solutions for people: tables in `text`, pictures in `drawing`, and the window in `explorer`.

`content` holds what they all show. Only `drawing` and `explorer` import pygame.
"""
