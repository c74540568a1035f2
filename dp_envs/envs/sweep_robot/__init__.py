"""A sweeping robot in a room with a charger, rubbish and obstacles."""
