"""Answers in exact fractions, found by trying every deterministic policy.

It shares no code and no method with the package.
"""

import math
from fractions import Fraction
from itertools import product


class Gains(Exception):  # noqa: N818
    """Some closed class gains on average."""


class Cancels(Exception):  # noqa: N818
    """Some closed class has rewards that cancel exactly."""


def solve_linear(matrix, right):
    rows = [[*row, value] for row, value in zip(matrix, right, strict=True)]
    for i in range(len(rows)):
        pivot = next(k for k in range(i, len(rows)) if rows[k][i])
        rows[i], rows[pivot] = rows[pivot], rows[i]
        rows[i] = [entry / rows[i][i] for entry in rows[i]]
        for k, row in enumerate(rows):
            if k != i and row[i]:
                rows[k] = [a - row[i] * b for a, b in zip(row, rows[i], strict=True)]
    return [row[-1] for row in rows]


def chain(table, policy):
    """(moves, rewards). `policy[s]` is an action, or a list of probabilities."""
    moves = [[Fraction(0)] * len(table) for _ in table]
    rewards = [Fraction(0)] * len(table)
    for state, choice in enumerate(policy):
        shares = {choice: 1} if isinstance(choice, int) else dict(enumerate(map(Fraction, choice)))
        for action, share in shares.items():
            outcomes = table[state][action] if share else []
            total = sum(Fraction(outcome[0]) for outcome in outcomes) * sum(shares.values())
            for probability, next_state, reward, terminated in outcomes:
                weight = share * Fraction(probability) / total
                rewards[state] += weight * Fraction(reward)
                moves[state][next_state] += 0 if terminated else weight
    return moves, rewards


def reach(moves):
    sets = [{s} | {t for t, p in enumerate(row) if p} for s, row in enumerate(moves)]
    for _ in moves:
        sets = [set().union(*(sets[t] for t in each)) for each in sets]
    return sets


def closed_classes(moves):
    sets = reach(moves)
    return {
        tuple(sorted(each))
        for state, each in enumerate(sets)
        if all(state in sets[t] and sum(moves[t]) == 1 for t in each)
    }


def stationary(moves, states):
    balance = [[moves[s][t] - (s == t) for s in states] for t in states[1:]]
    return solve_linear([[Fraction(1)] * len(states), *balance], [1] + [0] * len(balance))


def class_gain(moves, rewards, states):
    return sum(p * rewards[s] for p, s in zip(stationary(moves, states), states, strict=True))


def policy_values(table, policy, gamma):
    moves, rewards = chain(table, policy)
    values, gamma = {}, Fraction(gamma)
    if gamma == 1:
        gains = {states: class_gain(moves, rewards, states) for states in closed_classes(moves)}
        if any(gain > 0 for gain in gains.values()):
            raise Gains
        for states, gain in gains.items():
            if gain == 0 and any(rewards[s] for s in states):
                raise Cancels
            values |= dict.fromkeys(states, -math.inf if gain else Fraction(0))
        losing = {s for s, value in values.items() if value}
        values |= {s: -math.inf for s, each in enumerate(reach(moves)) if each & losing}
    rest = [s for s in range(len(table)) if s not in values]
    system = [[(s == t) - gamma * moves[s][t] for t in rest] for s in rest]
    values |= dict(zip(rest, solve_linear(system, [rewards[s] for s in rest]), strict=True))
    return [values[s] for s in range(len(table))]


def policies(table):
    return product(*(range(len(actions)) for actions in table))


def optimal_values(table, gamma, epsilon=0):
    found, cancels, epsilon = [], False, Fraction(epsilon)
    for policy in policies(table):
        soft = [
            [epsilon / len(actions) + (1 - epsilon) * (a == chosen) for a in range(len(actions))]
            for actions, chosen in zip(table, policy, strict=True)
        ]
        try:
            found.append(policy_values(table, soft, gamma))
        except Cancels:
            cancels = True
    if cancels:
        raise Cancels
    return [max(column) for column in zip(*found, strict=True)]


def q_values(table, values, gamma):
    def q(state, action):
        moves, rewards = chain(table, [action if s == state else 0 for s in range(len(table))])
        future = sum(p * value for p, value in zip(moves[state], values, strict=True) if p)
        return rewards[state] + Fraction(gamma) * future

    return [[q(s, a) for a in range(len(actions))] for s, actions in enumerate(table)]


def horizon_values(table, gamma, horizon):
    values = [[Fraction(0)] * len(table)]
    for _ in range(horizon):
        values.insert(0, [max(row) for row in q_values(table, values[0], gamma)])
    return values[:-1]


def gains(table, policy):
    moves, rewards = chain(table, policy)
    return [class_gain(moves, rewards, states) for states in closed_classes(moves)]


def error(found, true):
    """The largest distance, exactly. Infinite values must match."""
    return max(
        (0 if a == b else math.inf) if math.isinf(a) or math.isinf(b) else abs(Fraction(a) - b)
        for a, b in zip(found, true, strict=True)
    )


def random_table(rng, *, ending=0.15):
    """A few states with loops, ties and repeated successors, and rewards of some kind."""
    n_states = int(rng.integers(1, 6))
    kinds = [[0, 0, 0, 1, -1], [0, -1, -2], [0, 0, 0, 0, -0.1], [-3, -1, -1, 0, 0.7], [0]]
    rewards, scale = kinds[rng.integers(len(kinds))], [1, 1, 1, 1e-4, 1e4][rng.integers(5)]

    def outcomes():
        weights = rng.integers(1, 5, rng.integers(1, 4)).tolist()
        pay = float(rng.choice(rewards))
        return [
            (weight / sum(weights), int(rng.integers(n_states)), scale * (pay + prize), ends)
            for weight in weights
            for ends in [bool(rng.random() < ending)]
            for prize in [ends * int(rng.integers(-1, 3))]
        ]

    return [[outcomes() for _ in range(rng.integers(1, 4))] for _ in range(n_states)]
