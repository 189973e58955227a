"""Blackjack from an infinite deck, by Gymnasium's rules and with its observations as the states."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from tdlab.envs.mdp import MDP, Outcomes
from tdlab.errors import InputError, flag

Hand = tuple[int, int]  # the sum, and 1 if an ace in it counts as 11

STICK, HIT = 0, 1
CARDS = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}
EMPTY = (0, 0)
NATURAL = (31, 1)  # it can pay more than other soft 21s, so it takes a cell that no real hand does
HANDS = [*product(range(4, 22), [0]), *product(range(12, 22), [1]), NATURAL]  # those that the player acts on


def blackjack(sab: bool = True, natural: bool = False, start: Any = None, **settings: Any) -> MDP:
    """Stick or hit against a dealer who sticks from 17 (Example 5.1)"""
    sab, natural = flag("sab", sab), flag("natural", natural)
    if sab and natural:
        raise InputError("natural=True needs sab=False: under the book's rules a natural pays 1")
    cells = list(product(range(32), range(11), range(2)))
    state_of = {cell: state for state, cell in enumerate(cells)}
    rows = [
        (state_of[total, dealer, ace], action, probability, state_of[after[0], dealer, after[1]], reward, terminated)
        for (total, ace), dealer in product(HANDS, CARDS)
        for action, probability, after, reward, terminated in _plays((total, ace), dealer, sab, natural)
    ]
    starts = _deals() if start is None else {_checked_start(start): 1.0}
    model = MDP(
        Outcomes(*np.array(rows).T),
        states=len(cells),
        actions=2,
        start=np.array([starts.get(cell, 0.0) for cell in cells]),
        state_labels=cells,
        action_labels=["stick", "hit"],
        **{"name": "blackjack", "gamma": 1, **settings},
    )
    model.variables = "player", "dealer", "ace"
    return model


def _plays(hand: Hand, dealer: int, sab: bool, natural: bool) -> Iterator[tuple[int, float, Hand, float, bool]]:
    """(action, probability, next hand, reward, terminated) for all that can follow a hand."""
    payouts: dict[float, float] = defaultdict(float)
    for final, probability in _dealer_ends(_add(EMPTY, dealer), first_card=True).items():
        payouts[_payout(hand, final, sab, natural)] += probability
    for reward, probability in payouts.items():
        yield STICK, probability, hand, reward, True
    for card, probability in CARDS.items():
        after = _add(hand, card)
        bust = _sum(after) > 21
        yield HIT, probability, after, -1 if bust else 0, bust


def _payout(player: Hand, dealer: Hand, sab: bool, natural: bool) -> float:
    if player == NATURAL and sab:
        return 0 if dealer == NATURAL else 1
    if _sum(dealer) > 21 or _sum(player) > _sum(dealer):
        return 1.5 if player == NATURAL and natural else 1
    return 0 if _sum(player) == _sum(dealer) else -1


@cache
def _dealer_ends(hand: Hand, first_card: bool = False) -> dict[Hand, float]:
    """The probability of each hand that the dealer can end with."""
    if _sum(hand) >= 17:
        return {hand: 1.0}
    ends: dict[Hand, float] = defaultdict(float)
    for card, drawn in CARDS.items():
        for final, probability in _dealer_ends(_add(hand, card, second_card=first_card)).items():
            ends[final] += drawn * probability
    return ends


def _deals() -> dict[tuple[int, ...], float]:
    """The probability of each first observation."""
    deals: dict[tuple[int, ...], float] = defaultdict(float)
    for first, second, dealer in product(CARDS, repeat=3):
        total, ace = _add(_add(EMPTY, first), second, second_card=True)
        deals[total, dealer, ace] += CARDS[first] * CARDS[second] * CARDS[dealer]
    return deals


def _add(hand: Hand, card: int, second_card: bool = False) -> Hand:
    low = _sum(hand) - 10 * hand[1] + card  # with every ace as 1
    if (hand[1] or card == 1) and low <= 11:
        return NATURAL if second_card and low == 11 else (low + 10, 1)
    return low, 0


def _sum(hand: Hand) -> int:
    return 21 if hand == NATURAL else hand[0]


def _checked_start(start: Any) -> tuple[int, ...]:
    playable = [(total, dealer, ace) for (total, ace), dealer in product(HANDS, CARDS)]
    if not isinstance(start, tuple | list) or tuple(start) not in playable:
        raise InputError(
            "start must be (sum, dealer's card, usable ace), with a sum from 4 to 21, or from 12 with a usable ace, "
            f"and a card from 1 to 10, not {start!r}"
        )
    return tuple(start)
