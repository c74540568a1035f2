"""The numbers that steer the methods. They decide speed alone: no error bound rests on them."""

# Choosing a stage
MOST_STATES_TO_SOLVE_AT_ONCE = 128
LEAST_ENTRIES_TO_REORDER = 15_000
BAND_SOLVE_IN_BACKUPS = 30
BAND_ROUNDS = 20
PATIENCE = 100, 0.98
"""After this many synchronous sweeps, the residual must shrink by this much in each."""
PATIENCE_IF_ORDER_HELPS = 16, 0.9

# Synchronous sweeps
LEAST_PAIRS_PER_STATE_TO_FOLLOW = 2.5
LONG_ROW = 200
MOST_SWEEPS_PER_ROUND = 100
LOOSEST_EVALUATION = 0.5
ENTRIES_PER_CALL = 20_000
"""Reading this many takes as long as the Python around a backup does."""

# Extrapolation
LEAST_SHARE_HELPED = 0.7
LONGEST_JUMP_IN_STEPS = 1e5

# Ordered sweeps
EVALUATIONS_PER_IMPROVEMENT = 7
SHARE_OF_OUTLIERS = 0.02
LEAST_ORDERED_SWEEPS_PER_STEP = 12
MOST_ORDERED_SWEEPS = 3000

# Linear solves and policy iteration
MOST_STATES_TO_FACTORISE = 3000
"""Up to here a factorisation is affordable even if it fills in completely."""
KRYLOV_STEPS = 300
MOST_EXPECTED_STEPS = 1e12

# Refinement, and the brackets of proofs
ATTEMPTS = 6
SHRINKAGE = 2e-5
"""What an attempt keeps of the margin before it."""
FLAT_SHARE = 0.02
FIRST_GUESS_OF_STEPS = 1000

# The average reward
RELATIVE_STEP = 0.75
"""A full step would make a periodic chain swing for ever."""
MOST_STATES_TO_SKIP_RELATIVE_SWEEPS = 500
RELATIVE_SWEEPS = 500
