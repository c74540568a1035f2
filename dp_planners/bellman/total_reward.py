"""Gamma 1: turns any model into one where every way of never ending loses without bound.

Such a model's Bellman equation has one solution, which the planners reach from any start
(Bertsekas and Tsitsiklis, 1991). Three things stand in the way:

- A loop that gains makes the values infinite. That is an error.
- A free loop, whose pairs all pay 0, sustains any value. All its states are worth the same, so
  they merge into one, which gains the option to stop for 0.
- A doomed state cannot avoid losing for ever. It is worth -inf, and the pairs that risk it go.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dp_envs.support.arrays import Flags, Floats, Ints
from dp_planners.bellman.graph import Graph, first_alike
from dp_planners.bellman.howard import EndlessPolicyError, howard
from dp_planners.bellman.linear import ChainSolver
from dp_planners.bellman.operator import Bellman
from dp_planners.bellman.rewiring import ENDED, Rewired, ended_in, rewired
from dp_planners.errors import UnboundedError

Solver = Callable[[Bellman, Floats, float], Floats]
"""(operator, start, precision) to values that a backup changes by at most the precision."""

# Lets a cycle whose gains and losses cancel show up as one that gains.
_CANCELLATION_BONUS = 1e-12


class Reduction(NamedTuple):
    bellman: Bellman
    origin: Ints
    """For each of its pairs, the original pair."""
    heads: Ints
    """The state that each one was merged into."""
    free: Flags
    """The original pairs that make up free loops."""
    doomed: Flags


def reduced(bellman: Bellman) -> Reduction:
    graph, states = Graph(bellman), np.arange(bellman.n_states)
    free, labels = graph.end_components(bellman.rewards >= 0)
    if (gains := free & (bellman.rewards > 0)).any():
        raise _unbounded(bellman.states[gains.argmax()], "gains without end")

    heads, looping = states, bellman.any_of(free)
    result = Rewired(bellman, np.arange(bellman.n_pairs))
    if looping.any():
        can_leave = np.bincount(labels, bellman.any_of(~free)) > 0
        heads = np.where(looping, np.where(can_leave[labels], first_alike(labels), ENDED), states)
        result = rewired(bellman, heads, ~free, may_stop=looping)
        graph = Graph(result.bellman)

    if (pair := _pair_on_cycle_without_loss(graph)) is not None:
        what = "gains without end, or whose gains and losses cancel and never settle"
        raise _unbounded(bellman.states[result.origin[pair]], what)

    safe = graph.sure_to_end()
    doomed = ~result.bellman.any_of(safe)
    if not safe.all():
        rescued = ended_in(result.bellman, doomed, safe)
        origin = np.where(rescued.origin == ENDED, ENDED, result.origin[rescued.origin])
        result = Rewired(rescued.bellman, origin)
    return Reduction(*result, heads, free, doomed)


def original_policy(original: Bellman, reduction: Reduction, good: Flags, solver: Solver) -> Ints:
    """A pair of each original state, given the `good` pairs of the reduced model.

    In a free loop, every move ties with the best. So its states make for the nearest good way
    out, by the quickest route, unless staying is the only good choice.
    """
    chosen = np.zeros(original.n_pairs, bool)
    chosen[reduction.origin[good & (reduction.origin != ENDED)]] = True
    decided, looping = original.any_of(chosen), original.any_of(reduction.free)
    travelling = looping & ~decided & np.isin(reduction.heads, reduction.heads[decided])
    if travelling.any():
        trip, origin = ended_in(original, ~travelling, reduction.free)
        trip = trip.with_rewards(np.where(origin == ENDED, 0.0, -1.0))
        quickest = trip.backup(solver(trip, np.zeros(trip.n_states), 0.01)).pairs
        route = Graph(trip).made_to_end(trip.as_weights(quickest)) > 0
        chosen[origin[route & (origin != ENDED)]] = True
    undecided = ~original.any_of(chosen)
    chosen |= original.spread(undecided) & (reduction.free | original.spread(reduction.doomed))
    return original.first_of(chosen)


def _pair_on_cycle_without_loss(graph: Graph) -> int | None:
    """Policy iteration, from stopping everywhere, only ever stops stopping for such a cycle."""
    bellman = graph.bellman
    if not ((bellman.rewards > 0) & ~graph.ends).any():
        return None
    inside, labels = graph.end_components(np.ones(bellman.n_pairs, bool))
    scales = np.zeros(bellman.n_states)
    np.maximum.at(scales, labels[bellman.states[inside]], bellman.rewards[inside])
    scales = bellman.spread(scales[labels])
    inside &= scales > 0
    if not inside.any():
        return None
    rewards = bellman.rewards + _CANCELLATION_BONUS * bellman.reward_sizes
    scaled = bellman.with_rewards(np.divide(rewards, scales, np.zeros_like(rewards), where=inside))
    everywhere = np.ones(bellman.n_states, bool)
    stoppable, origin = rewired(scaled, np.arange(bellman.n_states), inside, everywhere)
    stops, zeros = (origin == ENDED).nonzero()[0], np.zeros(bellman.n_states)
    try:
        deque(howard(stoppable, stops, zeros, 0.0, ChainSolver()), maxlen=0)
    except EndlessPolicyError as error:
        cycle, _ = Graph(stoppable).end_components(stoppable.as_weights(error.pairs) > 0)
        return int(origin[cycle.argmax()])
    return None


def _unbounded(state: np.integer, what: str) -> UnboundedError:
    return UnboundedError(
        f"at gamma 1 the total reward has no limit: state {state} is on a cycle that {what}. "
        "Use a gamma below 1, a horizon, or the average criterion",
        int(state),
    )
