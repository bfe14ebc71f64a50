"""The one training loop: a budget, a schedule, progress, checkpoints and resumption."""

import itertools
import json
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import keras
import numpy as np

from faceverify.errors import FaceVerifyError
from faceverify.system.workers import Progress, no_progress, ordered_map
from faceverify_training.engine import checkpoint
from faceverify_training.engine.checkpoint import State, named_weights
from faceverify_training.engine.curves import write_curves
from faceverify_training.engine.devices import Batch, devices, fast_dtype_policy
from faceverify_training.networks.layers import Tensor

_CHECKPOINT_SECONDS = 180
_WARM_UP_STEPS = 50
_STEPS_A_COPY = 25  # steps between the copies of the weights that `_Recovery` keeps
_MOST_FAILURES = 3  # so many failed steps, with no good copy between them, end the run


@dataclass(frozen=True)
class Run:
    """What every training command takes. It ends at `minutes` or `steps` in all, whichever comes first."""

    out: Path
    minutes: float = 60.0
    steps: int | None = None
    seed: int = 0
    batch: int | None = None
    rate: float | None = None
    decay: float = 0.7
    start_from: Path | None = None
    freeze: tuple[str, ...] = ()
    progress: Progress = no_progress
    report: Callable[[dict[str, float]], None] = lambda entry: None
    tell: Callable[[str], None] = lambda message: None


Schedule = Callable[[Run, State, float], float]
"""The share of the peak rate to use, given the share of the budget that is spent."""


def flat_then_falling(run: Run, state: State, spent: float) -> float:
    warm = max((state.step + 1) / _WARM_UP_STEPS, 10 * spent)
    return min(1.0, warm, (1 - spent) / run.decay if run.decay else 1.0)


@dataclass(frozen=True)
class Task:
    """What differs between the stages."""

    network: keras.Model
    loss: Callable[[Batch], Tensor]
    batches: Callable[[int], Batch]  # the same number always gives the same batch, so a run resumes exactly
    optimizer: keras.Optimizer
    validate: Callable[[], dict[str, float]]
    settings: dict[str, Any]
    earlier_stages: list[dict[str, Any]] = field(default_factory=list)
    schedule: Schedule = flat_then_falling
    checks: int = 10  # validations in a run, at the least


class _Objective(keras.Model):
    def __init__(self, task: Task) -> None:
        super().__init__(dtype="float32", name="objective")
        self.network = task.network
        self._loss_of = task.loss
        self.built = True

    def call(self, batch: Batch, training: bool = True) -> Tensor:
        return keras.ops.reshape(self._loss_of(batch), (1,))


class _Recovery:
    """Keeps a recent copy of the weights, to go back to after a step whose loss is not finite."""

    def __init__(self, variables: dict[str, keras.Variable]) -> None:
        self._variables, self._failures = variables, 0
        self.sound = self._read()

    def keep(self) -> bool:
        """Copy the weights if they are all finite, and give whether they are."""
        arrays = self._read()
        if is_sound := all(np.isfinite(array).all() for array in arrays.values()):
            self.sound, self._failures = arrays, 0
        return is_sound

    def go_back(self, out: Path) -> None:
        self._failures += 1
        if self._failures >= _MOST_FAILURES:
            raise FaceVerifyError(f"{out}: the loss is no longer finite; continue with a lower --rate")
        for name, variable in self._variables.items():
            variable.assign(self.sound[name])

    def _read(self) -> dict[str, np.ndarray]:
        # Every machine must read the weights, since reading is a collective operation.
        return {name: np.array(variable.numpy()) for name, variable in self._variables.items()}


@contextmanager
def building(run: Run) -> Iterator[None]:
    """Networks and optimisers made inside are seeded, in mixed precision, and spread over the devices."""
    scope, before = devices().scope(), keras.config.dtype_policy()
    keras.utils.set_random_seed(run.seed)
    keras.config.set_dtype_policy(fast_dtype_policy())
    try:
        with scope:
            yield
    finally:
        keras.config.set_dtype_policy(before)


def train(run: Run, task: Task) -> State:
    """Train until the budget is spent, continuing from the checkpoint in `run.out` if there is one."""
    where = devices()
    _freeze(task.network, run.freeze)
    with where.scope():
        objective = _Objective(task)
        task.optimizer.build(objective.trainable_weights)
        step = where.compile(objective, task.optimizer)
    peak_rate = run.rate or float(task.optimizer.learning_rate.numpy())
    variables = named_weights(task.network) | {f"optimizer/{n}": v for n, v in enumerate(task.optimizer.variables)}
    state = _resumed(run, task, variables)
    recovery = _Recovery(variables)

    def spent() -> float:
        return max(state.seconds / (60 * run.minutes), state.step / (run.steps or math.inf))

    def local_batches(number: int) -> list[Batch]:
        first = number * where.replicas + where.first_replica
        return [task.batches(first + replica) for replica in range(where.local_replicas)]

    run.tell(f"{run.out}: " + (f"training from step {state.step}" if spent() < 1 else "its budget is spent already"))
    losses, checked_seconds, checked_share = [], state.seconds, spent()
    began = time.monotonic() - state.seconds
    for batches in ordered_map(local_batches, itertools.count(state.step), 3 if where.accelerated else None):
        if spent() >= 1:
            break
        rate = peak_rate * task.schedule(run, state, spent())
        task.optimizer.learning_rate = rate
        loss, state.seconds = step(batches, time.monotonic() - began)
        state.step += 1
        run.progress(min(spent(), 1), 1)
        due = state.seconds - checked_seconds > _CHECKPOINT_SECONDS or spent() - checked_share >= 1 / task.checks
        due = due or spent() >= 1
        if math.isfinite(loss) and ((state.step % _STEPS_A_COPY and not due) or recovery.keep()):
            losses.append(loss)
        else:
            recovery.go_back(run.out)
            state.failed_steps += 1
            run.tell(f"step {state.step} was not finite and is skipped; {state.failed_steps} so far")
        if due and (losses or spent() >= 1):
            mean_loss = float(np.mean(losses or [loss]))
            entry = {"step": state.step, "seconds": round(state.seconds), "rate": rate, "loss": mean_loss}
            state.history.append(entry | task.validate())
            if where.first_replica == 0:
                checkpoint.save_checkpoint(run.out, state, recovery.sound)
                write_curves(run.out, state.history)
            run.report(state.history[-1])
            losses, checked_seconds, checked_share = [], state.seconds, spent()
    return state


def _freeze(network: keras.Model, prefixes: tuple[str, ...]) -> None:
    for prefix in prefixes:
        frozen = [layer for layer in network.layers if layer.weights and fnmatchcase(layer.name, f"{prefix}*")]
        if not frozen:
            raise FaceVerifyError(f"expected a block or layer to freeze, such as block1 or fc6, got {prefix}")
        for layer in frozen:
            layer.trainable = False


def _resumed(run: Run, task: Task, variables: dict[str, keras.Variable]) -> State:
    settings = json.loads(json.dumps(task.settings | {"seed": run.seed, "frozen": run.freeze}))
    run.out.mkdir(parents=True, exist_ok=True)
    if not (run.out / checkpoint.FILE).exists():
        return State(settings, task.earlier_stages)
    state, arrays = checkpoint.load_checkpoint(run.out)
    if changed := [name for name, value in settings.items() if state.settings.get(name, value) != value]:
        raise FaceVerifyError(f"{run.out}: holds a run with another {changed[0]}; choose another --out")
    for name, variable in variables.items():
        variable.assign(arrays[name])
    return state


def predict(network: keras.Model, batch: np.ndarray) -> np.ndarray:
    return keras.ops.convert_to_numpy(keras.ops.cast(network(batch, training=False), "float32"))
