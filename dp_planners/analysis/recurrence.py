"""The closed classes of policies, on which the average reward depends."""

import numpy as np

from dp_envs.support.arrays import Flags, Ints
from dp_planners.analysis.graph import Graph


def check_one_gain(graph: Graph) -> None:
    """Refuse a model whose best gain may depend on where it starts."""
    inside, labels = graph.end_components(np.ones(graph.pairs.n_pairs, bool))
    states = graph.pairs.any_of(inside).nonzero()[0]
    others = states[labels[states] != labels[states[0]]]
    if len(others):
        raise ValueError(
            "criterion='average' needs one gain for all states, but the model is multichain: "
            f"a policy can stay for ever around state {states[0]} or around state {others[0]}, "
            "and cannot go back and forth between them. Use a gamma below 1"
        )


def recurrent_class(graph: Graph, pairs: Ints, preferred: Flags | None = None) -> Flags:
    """The states of one closed class of a policy: one with a preferred state, if there is any."""
    inside, labels = graph.end_components(graph.pairs.as_weights(pairs) > 0)
    candidates = inside[pairs]
    if preferred is not None and (candidates & preferred).any():
        candidates &= preferred
    return labels == labels[candidates.argmax()]


def with_one_class(graph: Graph, pairs: Ints, preferred: Flags | None = None) -> Ints:
    """The policy, with every state that would never reach its `recurrent_class` heading there."""
    home = recurrent_class(graph, pairs, preferred)
    arrives = graph.can_reach(home, graph.pairs.as_weights(pairs) > 0)
    return pairs if arrives.all() else np.where(arrives, pairs, graph.towards(home))
