"""Solutions for people: tables here, pictures in `drawing`, and the window in `explorer`.

Only those two subpackages import pygame.
"""
