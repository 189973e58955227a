"""A breadth-first search that lists each pair's outcomes: along every path of a script, or over samples."""

from typing import NamedTuple

import numpy as np

from tdlab.engine.worlds.callbacks import FLAGS, RESET, TERMINATED
from tdlab.envs.enumeration.script import ABANDONED, CHANCE, CUT, KNOWN, Script
from tdlab.jit import Array, Part, Record, part
from tdlab.jit.foreign import address, call, rarely

OUTCOME = np.dtype([("pair", "i8"), ("row", "i8"), ("probability", "f8"), ("reward", "f8"), ("ends", "?")], align=True)
FOUND = np.dtype([("row", "i8"), ("outcome", "i8")])  # a state, and the latest outcome that led to it
PROGRESS = np.dtype([(name, "i8") for name in ("pair", "states", "hashed", "outcomes", "calls")] + [("cut", "f8")])
PAUSED, FULL, FAILED, ENDLESS = range(4)


@part
class Search(NamedTuple):
    """States are numbered as they are found, and a pair is that number * actions + action. Pair -1 is the start."""

    compiled: int
    in_python: int
    words: Array  # of the script, or of a generator
    reward: Array
    script: Script
    samples: int  # of each pair; 0 to follow the script
    most_paths: int  # of one pair
    actions: int
    legal: Array  # [pair], or empty if all are
    found: Array
    by_hash: Array  # 1 + a state's number; a power of two long, and at most half full
    outcomes: Array

    def number_of(self, progress: Record, row: int) -> int:
        """-1 if it is new and there is no room."""
        slot = self.slot_of(row)
        if self.by_hash[slot] == 0:
            if progress.states == len(self.found):
                return -1
            self.found[progress.states].row = row
            progress.states += 1
            self.by_hash[slot] = progress.hashed = progress.states
        return self.by_hash[slot] - 1

    def slot_of(self, row: int) -> int:
        slot = row * 0x2545F4914F6CDD1D >> 32 & len(self.by_hash) - 1
        while self.by_hash[slot] and self.found[self.by_hash[slot] - 1].row != row:
            slot = slot + 1 & len(self.by_hash) - 1
        return slot

    def take(self, row: int, column: int) -> int:
        words, arguments = self.words, (row, column, address(self.words), address(self.reward))
        before = words[0], words[1], words[2], words[3], words[4]
        result = call(self.compiled, arguments)
        if rarely(result < 0) and self.compiled != self.in_python:
            words[0], words[1], words[2], words[3], words[4] = before
            result = call(self.in_python, arguments)
        return result

    def list_outcomes(self, progress: Record, row: int, column: int) -> int:
        """Paths that lead to the same state become one outcome, with their mean reward. So do all that end."""
        script, first, ending, cut = self.script, progress.outcomes, -1, 0.0
        last, script.at[KNOWN] = first, 0
        for path in range(self.most_paths):
            script.rewind()
            result = self.take(row, column)
            chance = 1 / self.samples if self.samples else script.odds[CHANCE]
            cut += chance * (1.0 if script.at[ABANDONED] else script.odds[CUT])
            if result < 0 and not script.at[ABANDONED]:
                return FAILED
            if result >= 0 and chance > 0:
                ends, after = result & TERMINATED != 0, result >> FLAGS
                number = 0 if ends else self.number_of(progress, after)
                if number < 0 or last == len(self.outcomes):
                    return FULL
                place = ending if ends else self.found[number].outcome
                if not (
                    first <= place < last
                    and self.outcomes[place].ends == ends
                    and (ends or self.outcomes[place].row == after)
                ):
                    place, last, new = last, last + 1, self.outcomes[last]
                    new.pair, new.row, new.probability, new.reward, new.ends = progress.pair, after, 0.0, 0.0, ends
                    if ends:
                        ending = place
                    else:
                        self.found[number].outcome = place
                outcome = self.outcomes[place]
                outcome.probability += chance
                outcome.reward += (self.reward[0] - outcome.reward) * (chance / outcome.probability)
            if path + 1 == self.samples if self.samples else not script.advance():
                progress.outcomes, progress.calls, progress.cut = (
                    last,
                    progress.calls + path + 1,
                    max(progress.cut, cut),
                )
                return PAUSED
        return ENDLESS


def search(pinned: Part, calls: int) -> int:
    """Go on until so many calls have been made, or there is no pair left whose legality is known."""
    searching, records = pinned[0]
    progress = records[0]
    for number in range(progress.hashed, progress.states):  # the arrays have grown
        searching.by_hash[searching.slot_of(searching.found[number].row)] = progress.hashed = number + 1
    while progress.calls < calls and progress.pair < progress.states * searching.actions:
        number, column = divmod(progress.pair, searching.actions)
        if progress.pair < 0:
            status = searching.list_outcomes(progress, 0, RESET)
        elif len(searching.legal) == 0 or searching.legal[progress.pair] > 0:
            status = searching.list_outcomes(progress, searching.found[number].row, column)
        elif searching.legal[progress.pair] < 0:
            return PAUSED
        else:
            status = PAUSED
        if status != PAUSED:
            return status
        progress.pair += 1
    return PAUSED
