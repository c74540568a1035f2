"""The average reward per step: gain g and bias h with g + h = max (r + P h)."""

import numpy as np
import scipy

from dp_envs.support.arrays import Flags, Floats, Ints
from dp_planners.bellman.graph import Graph
from dp_planners.bellman.linear import MOST_STATES_TO_FACTORISE, factorised, system
from dp_planners.bellman.operator import Bellman


def check_one_gain(graph: Graph) -> None:
    """Refuse a model whose best gain may depend on where it starts."""
    inside, labels = graph.end_components(np.ones(graph.bellman.n_pairs, bool))
    states = graph.bellman.any_of(inside).nonzero()[0]
    others = states[labels[states] != labels[states[0]]]
    if len(others):
        raise ValueError(
            "criterion='average' needs one gain for all states, but the model is multichain: "
            f"a policy can stay for ever around state {states[0]} or around state {others[0]}, "
            "and cannot go back and forth between them. Use a gamma below 1"
        )


def recurrent_class(graph: Graph, pairs: Ints, preferred: Flags | None = None) -> Flags:
    """The states of one closed class of a policy: one with a preferred state, if there is any."""
    inside, labels = graph.end_components(graph.bellman.as_weights(pairs) > 0)
    candidates = inside[pairs]
    if preferred is not None and (candidates & preferred).any():
        candidates &= preferred
    return labels == labels[candidates.argmax()]


def with_one_class(graph: Graph, pairs: Ints, preferred: Flags | None = None) -> Ints:
    """The policy, with every state that would never reach its `recurrent_class` heading there."""
    home = recurrent_class(graph, pairs, preferred)
    arrives = graph.can_reach(home, graph.bellman.as_weights(pairs) > 0)
    return pairs if arrives.all() else np.where(arrives, pairs, graph.towards(home))


def bias_of(chain: Bellman) -> Floats:
    """The bias of a chain with one closed class, relative to state 0."""
    # With h[0] fixed at 0, its column is free to carry the gain.
    matrix = scipy.sparse.hstack((np.ones((chain.n_states, 1)), system(chain).tocsc()[:, 1:]))
    bias, failed = chain.rewards, True
    if chain.n_states > MOST_STATES_TO_FACTORISE:
        bias, failed = scipy.sparse.linalg.gmres(
            matrix.tocsr(), chain.rewards, rtol=1e-13, maxiter=15
        )
    if failed:
        bias = factorised(matrix).solve(chain.rewards)
    bias[0] = 0
    return bias
