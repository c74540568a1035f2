"""Any model as an environment: one copy, many copies, and their ids."""
