"""Any textbook grid, and three classics."""
