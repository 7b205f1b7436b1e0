"""What a NIR node's constants mean for one step.

NIR states differential equations. Each library steps them in its own way, and some write other
constants than the equations ask for, so the options say whose graph it is.
"""

from typing import Any

import nir
import numpy as np
import torch
from msgspec import structs
from torch import Tensor

from pyrospike.common.arrays import Floats
from pyrospike.common.errors import InputError
from pyrospike.model.imported.options import ImportOptions
from pyrospike.model.imported.tracing.cells import Dynamics, NeuronCell
from pyrospike.model.spiking.dynamics import Equations
from pyrospike.model.spiking.neurons import Reset

FIRING = nir.IF, nir.LIF, nir.CubaLIF
NEURONS = *FIRING, nir.I, nir.LI, nir.CubaLI, nir.Threshold
# What each library's neurons do unless they are told otherwise.
DEFAULTS: dict[str, dict[str, Any]] = {
    "snntorch": {"reset": "subtract", "reset_delay": True, "dt": 1e-4},
    "norse": {"reset": "zero", "start": "rest"},
    "sinabs": {"reset": "subtract now", "fire": ">=", "most_spikes": 0, "dt": 1.0},
    "spikingjelly": {"reset": "zero", "fire": ">=", "start": "rest", "dt": 1e-4, "integrate": "dt"},
}
LARGEST_GAIN = 10  # of a step; a larger r is a rate
LARGEST_KICK = 100  # thresholds that one spike may add, before the weights count as rates
NEGLIGIBLE_GAIN = 0.01  # no network is trained with so little


class OpenChoiceError(InputError):
    """The graph can be read in several ways, and the options do not say which."""


def with_defaults(options: ImportOptions) -> ImportOptions:
    usual = DEFAULTS.get(options.exporter or "", {})
    unstated = {name: each for name, each in usual.items() if getattr(options, name) is None}
    return structs.replace(options, **unstated)


def array(values: Any) -> Floats:
    """A live graph may hold tensors."""
    return np.asarray(values.detach().cpu() if isinstance(values, Tensor) else values, float)


def time_constant(node: Any) -> Floats | None:
    tau = getattr(node, "tau", getattr(node, "tau_mem", None))
    return None if tau is None else array(tau)


def implied_step(node: Any) -> float | None:
    """snnTorch writes r = tau / dt, and SpikingJelly r = 1 / dt where there is no tau."""
    tau, r = time_constant(node), array(getattr(node, "r", 1))
    if tau is None:
        return 1 / float(r.max()) if r.max() >= LARGEST_GAIN else None
    with np.errstate(all="ignore"):
        steps = np.ravel(tau / r)[np.ravel(np.isfinite(tau * r))]
    if not steps.size or (r == 1).all():
        return None
    rounded = float(f"{steps[0]:.0e}")
    return rounded if np.allclose(steps, rounded, rtol=1e-5, atol=0) else None


class NirNeurons(NeuronCell):
    """Returns spikes and membranes. `kick` is the largest weight by which an input reaches it."""

    def __init__(
        self, title: str, node: Any, options: ImportOptions, reset: Reset, kick: float, loops: bool
    ) -> None:
        super().__init__()
        self.title, self._node, self._options = title, node, options
        self.resets = isinstance(node, FIRING)
        self.spiking = self.resets or isinstance(node, nir.Threshold)
        if options.exporter is None and (mark := _mark(node, options, reset, loops)):
            library, sign = mark
            raise self._open(f"{sign}. Give --exporter {library}, or nir for NIR's own equations")
        constants, gain = self._constants(kick)
        if reset != "zero":
            constants.pop("reset_to", None)
        most = options.most_spikes if self.resets else None
        is_single = most in (None, 1)
        delay = reset != "zero" if options.reset_delay is None else options.reset_delay
        is_rsynaptic = options.exporter == "snntorch" and loops and "alpha" in constants
        rules = {
            "reset": "subtract now" if reset == "subtract" and not is_single else reset,
            "reset_delay": delay or is_rsynaptic,
            "fire": options.fire or ">",
            "most_spikes": 1 if is_single else most or None,
        }
        if loops and reset == "zero" and delay and "alpha" not in constants:
            constants["alpha"] = np.zeros(())  # RLeaky drops the next input, as Synaptic does
        tensors = {
            name: torch.tensor(each, dtype=torch.float32) for name, each in constants.items()
        }
        gain = np.where(np.isclose(gain, 1, rtol=1e-6), 1, gain)  # its factors were rounded
        self.dynamics = Dynamics(tensors, rules, torch.tensor(gain, dtype=torch.float32))
        self.shape = np.broadcast_shapes(gain.shape, *(each.shape for each in constants.values()))
        self.reset_mem()

    def reset_mem(self) -> None:
        self._equations: Equations | None = None
        self.mem = torch.zeros(0)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        current = (x * self.dynamics.input_gain).reshape(len(x), -1, 1, 1)
        if self._equations is None:
            neurons = self.dynamics.neurons(lambda each: each.expand_as(x)[0].flatten().numpy())
            self._equations = Equations(neurons, current)
        spikes, self.mem = (each.view_as(x) for each in self._equations.step(current))
        return spikes, self.mem

    def _constants(self, kick: float) -> tuple[dict[str, Any], Any]:
        """Those of `FloatNeurons`, and what a step adds for each unit of input."""
        node, options = self._node, self._options
        if isinstance(node, nir.Threshold):
            return {"threshold": array(node.threshold), "beta": np.zeros(())}, np.ones(())
        r, tau = array(node.r), time_constant(node)
        threshold = array(getattr(node, "v_threshold", 1))
        reset_to = array(getattr(node, "v_reset", 0))
        rest = array(getattr(node, "v_leak", reset_to))
        if tau is None:
            rate = np.zeros(())
            gain = r * self._weight_of_r(r, kick / (np.abs(threshold).max() or 1))
        else:
            rate = self._rate(tau)
            is_whole = options.exporter == "sinabs" and options.integrate == "step"
            gain = r if is_whole else _product(r, rate)
        constants = {"threshold": threshold, "beta": np.clip(1 - rate, 0, 1)}
        if hasattr(node, "tau_syn"):
            synapse, w_in = self._rate(array(node.tau_syn)), array(node.w_in)
            constants["alpha"] = np.clip(1 - synapse, 0, 1)
            gain = gain * (w_in if options.exporter == "norse" else _product(w_in, synapse))
        start = rest if options.start == "rest" else np.zeros(())
        voltages = {"drift": rate * rest, "start": start, "reset_to": reset_to}
        constants |= {name: each for name, each in voltages.items() if each.any()}
        if options.floor is not None and self.spiking:
            constants["floor"] = array(options.floor)
        return constants, gain

    def _rate(self, tau: Floats) -> Any:
        """The share of its distance from rest that a state goes in one step."""
        if np.isposinf(tau).all():
            return np.zeros(())
        if (dt := self._options.dt) is None:
            implied = implied_step(self._node)
            likely = f"; its r implies {implied:g}" if implied else ""
            raise self._open(f"has time constants. Give the seconds a step with --dt{likely}")
        if self._options.exporter == "sinabs" and tau.min() > 0:
            return -np.expm1(-dt / tau)
        if self._options.exporter == "snntorch" and dt == implied_step(self._node):
            return dt / tau  # it exports learned decays beyond 0 to 1, and clamps them as it runs
        if not tau.min() * (1 + 1e-6) >= dt:
            raise self._open(f"a time constant is {tau.min():g} s. Give a --dt within it")
        return np.minimum(dt / tau, 1)

    def _weight_of_r(self, r: Floats, kick: float) -> float:
        """By NIR's dv/dt = r i, a step adds r dt, and SpikingJelly writes r = 1 / dt. Sinabs and
        Norse write r = 1 and mean r itself. The sizes in the graph mostly tell the two apart."""
        size, dt, integrate = float(np.abs(r).max()), self._options.dt, self._options.integrate
        if integrate is None and self._options.exporter in ("sinabs", "norse"):
            integrate = "step"
        could_be_a_step = size < LARGEST_GAIN and size * kick < LARGEST_KICK
        if integrate == "step" or (integrate is None and dt is None and could_be_a_step):
            return 1
        if dt is None:
            likely = f", which implies --dt {1 / size:g}" if size >= LARGEST_GAIN else ""
            raise self._open(
                f"r is {size:g}{likely}, and one input adds up to {size * kick:g} thresholds. Give "
                "--dt, the seconds a step, or --integrate step if r is a step's own gain"
            )
        is_one = bool((r == 1).all())
        could_be_a_rate = not is_one and size * dt > NEGLIGIBLE_GAIN
        if integrate or dt == 1 or could_be_a_rate or not could_be_a_step:
            return dt
        if is_one and dt <= NEGLIGIBLE_GAIN:
            return 1
        raise self._open(
            f"with r = {size:g}, a step adds either {size * dt:g} times the input, as NIR's "
            f"equation has it, or {size:g} times, as in Sinabs. Give --integrate dt or step"
        )

    def _open(self, choice: str) -> OpenChoiceError:
        return OpenChoiceError(f"{self.title}: {choice}.")


def _mark(node: Any, options: ImportOptions, reset: Reset, loops: bool) -> tuple[str, str] | None:
    """The library that seems to have written the node, if it means something else by it."""
    tau, implied, dt = time_constant(node), implied_step(node), options.dt
    is_one = (array(getattr(node, "r", 0)) == 1).all()
    if hasattr(node, "tau_syn"):
        if (array(node.w_in) == 1).all() and not np.allclose(array(node.tau_syn), dt or 0, atol=0):
            return "norse", "w_in is 1, as Norse writes it for a synapse that takes its input whole"
        if implied and loops and reset == "zero":
            return "snntorch", "it may be snnTorch's RSynaptic, which always resets a step late"
    if tau is None:
        if is_one and "subtract" in reset and options.most_spikes is None:
            return "sinabs", "r is 1, as Sinabs writes it for several spikes a step"
    elif is_one and tau.min() >= 1:
        return "sinabs", "tau is 1 or more, as Sinabs writes it for an exponential decay in steps"
    elif implied and dt and not np.isclose(implied, dt, atol=0):
        return "snntorch", f"r is tau / {implied:g}, as snnTorch writes it for --dt {implied:g}"
    return None


def _product(factor: Floats, rate: Floats) -> Floats:
    """For a decay of 1, snnTorch writes an infinite time constant and factor, and means 1."""
    lasts = np.isposinf(factor) & (rate == 0)
    return np.where(lasts, 1, factor) * np.where(lasts, 1, rate)
