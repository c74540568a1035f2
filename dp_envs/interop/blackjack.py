"""The table of Gymnasium's Blackjack, which has none of its own.

Cards are drawn with replacement, so a hand is its total and whether an ace counts as 11. A natural,
21 from the first two cards, looks like any other soft 21 and may be paid differently, so it is a
state of its own.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Hashable
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from dp_envs.interop.interface import Interface
from dp_envs.layouts.layout import Layout

_MODULE = "gymnasium.envs.toy_text.blackjack"
_STICK, _HIT = ACTIONS = range(2)
_BEST, _DEALER_STICKS = 21, 17


class _Hand(NamedTuple):
    total: int = 0
    soft: bool = False
    natural: bool = False

    def plus(self, card: int) -> "_Hand":
        low = self.total - 10 * self.soft + card
        soft = (self.soft or card == 1) and low + 10 <= _BEST
        return _Hand(low + 10 * soft, soft)

    @classmethod
    def dealt(cls, first: int, second: int) -> "_Hand":
        hand = cls().plus(first).plus(second)
        return hand._replace(natural=hand.total == _BEST)

    def label(self, showing: int) -> tuple[int | str, ...]:
        return (self.total, showing, int(self.soft), *["natural"] * self.natural)


_HANDS = (
    *(_Hand(total) for total in range(4, 32)),
    *(_Hand(total, True) for total in range(12, 22)),
    _Hand(_BEST, True, True),
)
_SITUATIONS = tuple(product(_HANDS, range(1, 11)))
STATES = tuple(hand.label(showing) for hand, showing in _SITUATIONS)
INTERFACE = Interface(tuple(label[:3] for label in STATES), ACTIONS)
_NUMBERS = {situation: number for number, situation in enumerate(_SITUATIONS)}


def is_blackjack(env: object) -> bool:
    return _MODULE in sys.modules and isinstance(env, sys.modules[_MODULE].BlackjackEnv)


def table(env: Any) -> list[list[list[tuple[float, int, float, bool]]]]:
    """`P`, under the environment's rules of payment."""
    deck = _deck()

    def outcomes(hand: _Hand, showing: int, action: int) -> list[tuple[float, int, float, bool]]:
        here = _NUMBERS[hand, showing]
        if hand.total > _BEST:
            return [(1.0, here, 0.0, True)]
        if action == _HIT:
            drawn = [(chance, hand.plus(card)) for card, chance in deck]
            busts = [(chance, after, after.total > _BEST) for chance, after in drawn]
            return [
                (p, _NUMBERS[after, showing], -1.0 * bust + 0, bust) for p, after, bust in busts
            ]
        payments: dict[float, float] = defaultdict(float)
        for card, first in deck:
            for dealer, rest in _played_out(_Hand.dealt(showing, card), deck).items():
                payments[_payment(env, hand, dealer)] += first * rest
        return [(chance, here, paid, True) for paid, chance in payments.items()]

    return [[outcomes(*situation, action) for action in ACTIONS] for situation in _SITUATIONS]


def start() -> list[float]:
    chances = [0.0] * len(STATES)
    for (first, p), (second, q), (showing, r) in product(_deck(), repeat=3):
        chances[_NUMBERS[_Hand.dealt(first, second), showing]] += p * q * r
    return chances


def state_of(env: Any, observation: Hashable) -> int:
    """The present state, which the observation tells but for a natural. -1 if there is none."""
    states = INTERFACE.states_showing(observation) or [-1]
    return states[-1] if sorted(env.player) == [1, 10] else states[0]


def to_ask_about(state: int) -> tuple[int | str, ...]:
    """The state's observation. No agent is ever asked about a bust, so 21 stands in for one."""
    total, *rest = STATES[state][:3]
    return (min(int(total), _BEST), *rest)


def layout(title: str) -> Layout:
    names = tuple(
        f"{'natural' if hand.natural else 'soft' if hand.soft else 'hard'} {hand.total} "
        f"v {'A' if showing == 1 else showing}"
        for hand, showing in _SITUATIONS
    )
    return Layout(title, names, ("stick", "hit"), state_heading="hand v dealer")


_Deck = tuple[tuple[int, float], ...]


def _deck() -> _Deck:
    cards = sys.modules[_MODULE].deck
    return tuple((card, count / len(cards)) for card, count in Counter(cards).items())


@cache
def _played_out(dealer: _Hand, deck: _Deck) -> dict[_Hand, float]:
    """The probability of each hand on which the dealer stops."""
    if dealer.total >= _DEALER_STICKS:
        return {_Hand(dealer.total if dealer.total <= _BEST else 0, natural=dealer.natural): 1.0}
    hands: dict[_Hand, float] = defaultdict(float)
    for card, first in deck:
        for hand, rest in _played_out(dealer.plus(card), deck).items():
            hands[hand] += first * rest
    return hands


def _payment(env: Any, player: _Hand, dealer: _Hand) -> float:
    if env.sab and player.natural and not dealer.natural:
        return 1.0
    if player.total > dealer.total:
        return 1.5 if player.natural and env.natural and not env.sab else 1.0
    return -1.0 if player.total < dealer.total else 0.0
