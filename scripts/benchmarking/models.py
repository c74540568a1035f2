"""The benchmark's models, as one sparse row for each legal pair, sorted by state and action."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import scipy.sparse as sp
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from scipy.stats import poisson


class Pairs(NamedTuple):
    states: Any
    actions: Any
    transitions: Any
    rewards: Any


def tabulated(targets: Any, probabilities: Any, rewards: Any) -> Pairs:
    """From arrays by (state, action, outcome), and rewards by (state, action)."""
    n_states, n_actions, n_outcomes = targets.shape
    rows = np.arange(n_states * n_actions + 1, dtype=np.int32)
    weights = np.broadcast_to(probabilities, targets.shape).flatten()
    arrays = weights, targets.astype(np.int32).ravel(), n_outcomes * rows
    matrix = sp.csr_matrix(arrays, (n_states * n_actions, n_states))
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    paid = np.broadcast_to(rewards, (n_states, n_actions)).astype(float).ravel()
    return Pairs(*np.divmod(np.arange(len(paid)), n_actions), matrix, paid)


def renumbered(model: Pairs) -> Pairs:
    new_numbers = np.random.default_rng(1).permutation(model.transitions.shape[1])
    order = np.lexsort((model.actions, new_numbers[model.states]))
    matrix = model.transitions[order][:, new_numbers.argsort()]
    matrix.sort_indices()
    return Pairs(
        new_numbers[model.states[order]], model.actions[order], matrix, model.rewards[order]
    )


def converted(table: Any) -> Pairs:
    """What a peer needs to read Gymnasium's `P`: an ending leads to one extra absorbing state."""
    end, n_actions = len(table), len(table[0])
    weights, targets, starts, rewards = [], [], [0], []
    for actions in *table.values(), dict.fromkeys(table[0], ((1.0, end, 0.0, True),)):
        for outcomes in actions.values():
            mean = 0.0
            for probability, target, reward, terminated in outcomes:
                weights.append(probability)
                targets.append(end if terminated else target)
                mean += probability * reward
            starts.append(len(targets))
            rewards.append(mean)
    matrix = sp.csr_matrix((weights, targets, starts), (len(rewards), end + 1))
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return Pairs(*np.divmod(np.arange(len(rewards)), n_actions), matrix, np.array(rewards))


def lake(size: int) -> Pairs:
    env = gym.make("FrozenLake-v1", desc=generate_random_map(size, p=0.9, seed=0))
    return converted(env.unwrapped.P)


def garnet(n_states: int, n_actions: int, n_outcomes: int) -> Pairs:
    """Distinct random successors with Dirichlet weights, and uniform rewards."""
    rng, shape = np.random.default_rng(0), (n_states, n_actions, n_outcomes)
    targets = np.sort(rng.integers(0, n_states - n_outcomes + 1, shape)) + np.arange(n_outcomes)
    return tabulated(targets, rng.dirichlet(np.ones(n_outcomes), shape[:2]), rng.random(shape[:2]))


def jack(cars: int, max_move: int, scale: int) -> Pairs:
    """Car rental as a plain table, worked out apart from the package's own."""

    def capped(rate: float, cap: int) -> Any:
        return np.append(poisson.pmf(np.arange(cap), rate), poisson.sf(cap - 1, rate))

    def lot(request_rate: float, return_rate: float) -> tuple[Any, Any]:
        day, income = np.zeros((cars + 1, cars + 1)), np.zeros(cars + 1)
        for morning in range(cars + 1):
            for rented, chance in enumerate(capped(request_rate, morning)):
                left = morning - rented
                day[morning, left:] += chance * capped(return_rate, cars - left)
                income[morning] += 10 * rented * chance
        return day / day.sum(axis=1, keepdims=True), income

    (day_a, income_a), (day_b, income_b) = lot(3 * scale, 3 * scale), lot(4 * scale, 2 * scale)
    grid = np.mgrid[: cars + 1, : cars + 1, -max_move : max_move + 1].reshape(3, -1)
    at_a, at_b, move = grid[:, (grid[2] <= grid[0]) & (-grid[2] <= grid[1])]
    a, b = np.minimum(at_a - move, cars), np.minimum(at_b + move, cars)
    matrix = sp.csr_matrix((day_a[a, :, None] * day_b[b, None, :]).reshape(len(a), -1))
    rewards = income_a[a] + income_b[b] - 2 * abs(move)
    return Pairs(at_a * (cars + 1) + at_b, move + max_move, matrix, rewards)


def forest(n_states: int) -> Pairs:
    """pymdptoolbox's example: wait, at the risk of a fire, or cut."""
    targets = np.zeros((n_states, 2, 2), int)
    targets[:, 0, 1] = np.minimum(np.arange(n_states) + 1, n_states - 1)
    rewards = np.zeros((n_states, 2))
    rewards[1:, 1], rewards[-1] = 1, (4, 2)
    return tabulated(targets, [[0.1, 0.9], [1, 0]], rewards)


def _neighbours(shape: tuple[int, ...], steps: Any) -> Any:
    cells = np.indices(shape).reshape(len(shape), -1, 1)
    return np.ravel_multi_index(tuple(cells + np.transpose(steps)[:, None]), shape, "clip")


def grid(size: int) -> Pairs:
    """0.8 ahead, 0.15 stay, 0.05 back. A bump costs 10. Four goals pay 1 or 3 and absorb."""
    rng, here = np.random.default_rng(0), np.arange(size * size)[:, None]
    blocked = rng.random(size * size) < 0.1
    prizes = np.zeros(size * size)
    prizes[rng.choice(np.flatnonzero(~blocked), 4, replace=False)] = 1, 3, 1, 3
    live = (~blocked & (prizes == 0))[:, None]
    aims = _neighbours((size, size), [(-1, 0), (0, 1), (1, 0), (0, -1)])
    bumps = (aims == here) | blocked[aims]
    ahead, paid = np.where(bumps | ~live, here, aims), np.where(bumps, -10, prizes[aims]) * live
    targets = np.stack(np.broadcast_arrays(ahead, here, np.roll(ahead, 2, axis=1)), axis=-1)
    return tabulated(targets, [0.8, 0.15, 0.05], 0.8 * paid + 0.05 * np.roll(paid, 2, axis=1))


def maze(size: int, dimensions: int) -> Pairs:
    """Slips sideways, with walls, pits, a step cost and a goal in one corner."""
    rng, here = np.random.default_rng(0), np.arange(size**dimensions)[:, None]
    walls, ends = rng.random((2, len(here))) < [[0.15], [0.02]]
    walls[0], ends[0] = False, True
    paid = np.where(ends, -20.0, -1.0)
    paid[0] = 100
    steps = np.vstack((np.eye(dimensions, dtype=int), -np.eye(dimensions, dtype=int)))
    aims, over = _neighbours((size,) * dimensions, steps), (walls | ends)[:, None]
    targets = np.where(walls[aims] | over, here, aims)[:, None].repeat(len(steps), axis=1)
    alignment = steps @ steps.T
    chances = 0.8 * (alignment == 1) + 0.2 / (len(steps) - 2) * (alignment == 0)
    return tabulated(targets, chances, (paid[targets] * chances).sum(axis=-1) * ~over)


def queue(length: int) -> Pairs:
    """Choose the rate of service, which costs, as waiting does."""
    rates = np.array([0.2, 0.35, 0.5, 0.6])
    targets = _neighbours((length,), [(1,), (-1,), (0,)])[:, None].repeat(4, axis=1)
    chances = np.stack((np.full(4, 0.35), rates, 0.65 - rates), axis=-1)
    return tabulated(targets, chances, -np.arange(length)[:, None] / 100 - 10 * rates**2)


def tandem(length: int) -> Pairs:
    """Two queues in a row, each served slowly or quickly."""
    first, second = np.divmod(np.arange(length**2)[:, None], length)
    targets = _neighbours((length, length), [(1, 0), (-1, 1), (0, -1), (0, 0)])
    stuck = ((first == 0) | (second == length - 1)).ravel()
    targets[stuck, 1] = targets[stuck, 3]
    rates = np.array([(0.15, 0.15), (0.15, 0.35), (0.35, 0.15), (0.35, 0.35)])
    chances = np.column_stack((np.full(4, 0.25), rates, 0.75 - rates.sum(axis=1)))
    rewards = -(first + 2 * second) / 50 - 4 * rates.sum(axis=1)
    return tabulated(targets[:, None].repeat(4, axis=1), chances, rewards)


def inventory(capacity: int) -> Pairs:
    """Order up to 29 items at a fixed cost, against Poisson demand."""
    orders, demand = np.arange(30), poisson.pmf(np.arange(25), 10)
    demand /= demand.sum()
    stocked = np.minimum(np.arange(capacity)[:, None] + orders, capacity - 1)[..., None]
    left = np.maximum(stocked - np.arange(25), 0)
    profit = (4 * (stocked - left) - 0.01 * left) @ demand
    return tabulated(left, demand, profit - orders - 5 * (orders > 0))


def machine(n_states: int) -> Pairs:
    """A machine wears, and is replaced at a price."""
    wear = _neighbours((n_states,), [(0,), (1,), (2,)])
    targets = np.stack(np.broadcast_arrays(wear, wear[:1]), axis=1)
    rewards = np.column_stack((-0.001 * np.arange(n_states), np.full(n_states, -10)))
    return tabulated(targets, [0.35, 0.6, 0.05], rewards)


def walk(n_states: int, lowest_step: int, highest_step: int) -> Pairs:
    """Random steps along a line. If they all go forwards, it has no cycles."""
    rng, shape = np.random.default_rng(0), (n_states, 4, 4)
    targets = np.arange(n_states)[:, None, None] + rng.integers(lowest_step, highest_step, shape)
    chances = rng.dirichlet(np.ones(4), shape[:2])
    return tabulated(targets.clip(0, n_states - 1), chances, rng.random(shape[:2]))
