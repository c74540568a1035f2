"""Gains and biases: in exact fractions for small tables, and by a linear program for large ones."""

from fractions import Fraction

import numpy as np
import oracle
import scipy


def long_run_means(moves, paid):
    known = {
        state: gain
        for states in oracle.closed_classes(moves)
        for gain in [oracle.class_gain(moves, paid, states)]
        for state in states
    }
    rest = [s for s in range(len(moves)) if s not in known]
    system = [[(s == t) - moves[s][t] for t in rest] for s in rest]
    right = [sum(moves[s][t] * gain for t, gain in known.items()) for s in rest]
    known |= dict(zip(rest, oracle.solve_linear(system, right), strict=True))
    return [known[s] for s in range(len(moves))]


def gains(table, policy):
    return long_run_means(*oracle.chain(table, policy))


def scales(table, policy):
    sizes = [[[(p, t, abs(r), end) for p, t, r, end in row] for row in rows] for rows in table]
    return gains(sizes, policy)


def bias(table, policy):
    """The limit of V - g / (1 - gamma), at a gamma far nearer to 1 than floats can tell."""
    rate = Fraction(1, 10**60)
    values = oracle.policy_values(table, policy, 1 - rate)
    return [value - gain / rate for value, gain in zip(values, gains(table, policy), strict=True)]


def best_gains(table, epsilon=0):
    def soft(policy):
        share = Fraction(epsilon)
        return [
            [share / len(rows) + (1 - share) * (a == chosen) for a in range(len(rows))]
            for rows, chosen in zip(table, policy, strict=True)
        ]

    found = [gains(table, soft(policy)) for policy in oracle.policies(table)]
    return [max(column) for column in zip(*found, strict=True)]


def random_table(rng):
    """Regions in a row, some of whose actions lead on to later ones."""
    table = oracle.random_table(rng, ending=0)
    if rng.random() < 0.7:
        floors = np.maximum.accumulate(np.arange(len(table)) * (rng.random(len(table)) < 0.6))
        for state, rows in enumerate(table):
            floor, top = int(floors[state]), int(np.flatnonzero(floors == floors[state])[-1])
            for row in rows:
                last = top if rng.random() < 0.6 else len(table) - 1
                row[:] = [(p, int(rng.integers(floor, last + 1)), r, end) for p, _, r, end in row]
    return table


def gains_by_linear_program(chances, to, rewards):
    """The least g with g >= P g and g + h >= r + P h. Arrays go by state, action and outcome."""
    n, m, k = to.shape
    arrays = np.broadcast_to(chances, to.shape).ravel(), to.ravel(), np.arange(0, to.size + 1, k)
    own = scipy.sparse.kron(scipy.sparse.eye_array(n), np.ones((m, 1)))
    drift = scipy.sparse.csr_array(arrays, (n * m, n)) - own
    found = scipy.optimize.linprog(
        np.repeat([1.0, 0.0], n),
        scipy.sparse.block_array([[drift, None], [-own, drift]]),
        np.append(np.zeros(n * m), -rewards.ravel()),
        bounds=(None, None),
    )
    return found.x[:n]
