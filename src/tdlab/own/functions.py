"""A user's target, rule or scores: what it asks for, and the Python side of calling it."""

import functools
import math
import time
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tdlab.engine import own
from tdlab.engine.arguments import Arguments, NoArguments
from tdlab.engine.runs import Step
from tdlab.errors import InputError, one_of
from tdlab.jit import Part, fixed
from tdlab.jit.known_max import KnownMax
from tdlab.runtime.callbacks.base import Caller
from tdlab.usercode.binding import as_function, signature
from tdlab.usercode.callbacks import Callbacks
from tdlab.usercode.reading import Uncompilable, is_plain_function
from tdlab.usercode.twin import Twin, UserCode, floats_at, log, outcome_of

Argument = tuple[Part, Any]  # what gives it, and a sample of what that gives
PRESETS = ("alpha", "gamma", "epsilon")  # a default for one of these is the method's default for the usual keyword


class NamedStep(Step):
    """The next action is chosen first only for a rule that names it, so unpacking would give a wrong one."""

    def __iter__(self, *_: Any) -> Any:
        raise InputError(f"read a step by name, as step.{', step.'.join(Step._fields)}")

    __getitem__ = __iter__


class OwnFunction:
    def __init__(self, function: Any, offered: Sequence[str], keywords: Any = ()) -> None:
        self.function = function = as_function(function)
        if not is_plain_function(function):
            raise InputError(f"a method is made from a plain function, not from {function!r}")
        self.name, self.code = function.__name__, UserCode(function.__name__)
        parameters = signature(function).parameters
        self.names = tuple(parameters)
        self.defaults = {name: each.default for name, each in parameters.items() if each.default is not each.empty}
        for name, each in parameters.items():
            if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
                raise InputError(f"{self.name} must name each thing that it needs, so it cannot take {each}")
            if name in self.defaults and name in offered and name not in PRESETS:
                raise InputError(f"{self.name} is given {name}, so that cannot have a default")
            if name in PRESETS and name not in offered:
                raise InputError(f"{self.name} cannot ask for {name}; only the function that makes the update can")
            if name not in self.defaults and name not in keywords:
                try:
                    one_of("argument", name, offered)
                except InputError as error:
                    raise InputError(f"{self.name}: {error}; for a keyword of its own, give it a default") from None

    def positional(self) -> Callable[..., Any]:
        """The function, taking every argument by position."""
        function = self.function
        code = function.__code__.replace(co_argcount=len(self.names), co_kwonlyargcount=0)
        return types.FunctionType(code, function.__globals__, self.name, None, function.__closure__)


# Each of these adapts one kind of function to a call that takes a tuple and gives a float.
def as_target(function: Any) -> Any:
    return lambda arguments: float(function(*arguments))


def as_rule(function: Any) -> Any:
    def update(arguments: Any) -> float:
        function(*arguments)
        return 0.0

    return update


def as_scores(function: Any) -> Any:
    def write(arguments: Any) -> float:
        arguments[0][:] = function(*arguments[1:])
        return 0.0

    return write


class FunctionCaller(Caller):
    def __init__(
        self, callbacks: Callbacks, function: OwnFunction, adapt: Any, arguments: list[Argument], compiled: bool
    ) -> None:
        super().__init__(callbacks)
        self.own, self.adapt, self.compiled = function, adapt, compiled
        self.samples = tuple(sample for _, sample in arguments)
        self.in_python, self.frame, self.twin = (
            adapt(self.checked(function.positional())),
            np.zeros(512),
            self.refresh(),
        )
        self.previewed: tuple[Any, float] | None = None
        gathered: Part = NoArguments()
        for part, _ in reversed(arguments):
            gathered = Arguments(part, gathered)
        errors, answer = self.errors, self.answer

        def callback(request: int, slot: int) -> int:
            try:
                if not errors:
                    return answer(request, slot)
            except BaseException as error:
                errors.append(error)
            self.frame[0] = math.nan
            return -1

        self.part = own.Interpreted(gathered, callbacks.expose(callback), self.frame)
        if self.twin:
            self.plain_part, pure = self.part, fixed(adapt is not as_rule)
            self.part = own.Compiled(self.inlined, self.plain_part, self.twin.due, pure)

    def checked(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """The same, refusing a result of the wrong kind."""
        shape = self.samples[0].shape if self.adapt is as_scores else ()
        wanted = "a number for each action" if shape else "one number"

        def call(*arguments: Any) -> Any:
            result = function(*arguments)
            if (found := np.asarray(result)).shape != shape or found.dtype.kind not in "fiub":
                raise InputError(f"{self.own.name} must return {wanted}, not {result!r}")
            return result

        return function if self.adapt is as_rule else call

    def is_stale(self) -> bool:
        return self.refresh() is not self.twin

    def refresh(self) -> Twin | None:
        from tdlab.jit.user.entries import inlined_for
        from tdlab.jit.user.functions import jitted

        code, adapted = self.own.code, self.adapt(self.own.positional())

        def build(twin: Twin) -> Any:
            # Once a rule has begun to write, Python cannot repeat the call to find the index.
            twin.notes_strays = self.adapt is as_rule
            return jitted(adapted, twin)

        if not self.compiled:
            return None
        try:
            if twin := code.twin((adapted,), build):
                self.inlined = inlined_for(twin, self.samples)
                return twin
        except Uncompilable as obstacle:
            code.give_up(obstacle)
        if code.told != code.obstacle:
            code.told = code.obstacle
            log.warning("%s runs in Python, as %s.", self.own.name, code.obstacle)
        return None

    def answer(self, request: int, slot: int) -> int:
        began, words = time.thread_time(), self.frame[1:]
        arguments = tuple(_read(self.samples, zip(words.view(np.int64).data, words.data, strict=True)))
        if request == own.RUN:
            self.frame[0] = self.call(arguments)
            return 0
        assert self.twin
        if request == own.PREVIEW:
            self.twin.due[slot] = 0
            self.previewed = self.on_copies(arguments), began
            return 0
        previewed, self.previewed = self.previewed, None
        if request == own.COMPARE:
            assert previewed
            claim = self.frame.item(0), *(each for each in arguments if isinstance(each, np.ndarray))
            self.twin.compare(claim, previewed[0], lambda: self.own.name, previewed[1])
        elif self.adapt is not as_rule:
            self.frame[0] = self.call(arguments)
            self.twin.note_failure()
        else:
            self.fail(self.twin, arguments, previewed)
        return 0

    def fail(self, twin: Twin, arguments: tuple[Any, ...], previewed: Any) -> None:
        """Raise the reason why a compiled rule stopped. The writes that it has made cannot be taken back."""
        (index, axis, size), doubt = twin.stray.tolist(), twin.doubt
        twin.stray[:], twin.flags[1] = -1, 0
        if size >= 0 and not previewed:
            error = IndexError(f"index {index} is out of bounds for axis {axis} with size {size}")
            error.add_note(f"Compiled code found that {doubt}.")
            raise self.noted(error, arguments)
        if isinstance(truth := previewed[0] if previewed else self.on_copies(arguments), Exception):
            raise truth
        twin.condemn(f"compiled code cannot finish {self.own.name}, as {doubt or 'it raises'}")

    def call(self, arguments: tuple[Any, ...]) -> float:
        try:
            return self.in_python(arguments)
        except Exception as error:
            self.noted(error, arguments)
            raise

    def noted(self, error: Exception, arguments: tuple[Any, ...]) -> Exception:
        step = next((each for each in arguments if isinstance(each, Step)), None)
        at = f", at action {step.action} from state {step.state} to state {step.next_state}" if step else ""
        error.add_note(f"It was raised in your {self.own.name}{at}.")
        return error

    def on_copies(self, arguments: tuple[Any, ...]) -> Any:
        """What Python would give and write, or raise. Nothing changes."""
        copies = tuple(each.copy() if isinstance(each, np.ndarray) else each for each in arguments)
        generators = [each.bit_generator for each in arguments if isinstance(each, np.random.Generator)]
        states = [generator.state for generator in generators]
        truth = outcome_of(lambda: (self.call(copies), *(each for each in copies if isinstance(each, np.ndarray))))
        for generator, state in zip(generators, states, strict=True):
            generator.state = state
        return truth


def _read(samples: Sequence[Any], words: Iterator[tuple[int, float]]) -> Iterator[Any]:
    """The arguments that compiled code has spilled. Each word comes both as a whole number and as a float."""
    for sample in samples:
        if isinstance(sample, np.ndarray):
            array = _array(sample.dtype, *[next(words)[0] for _ in range(1 + 2 * sample.ndim)])
            yield array.copy() if isinstance(sample, KnownMax) else array  # that one lies in the table itself
        elif isinstance(sample, Step):
            yield NamedStep(*_read(sample, words))
        else:
            yield (
                sample if isinstance(sample, np.random.Generator) else type(sample)(next(words)[type(sample) is float])
            )


@functools.lru_cache(256)
def _array(dtype: Any, address: int, *layout: int) -> Any:
    shape, strides = layout[: len(layout) // 2], layout[len(layout) // 2 :]
    return np.ndarray(shape, dtype, floats_at(address, shape[0] * strides[0] // 8 + 1), strides=strides)
