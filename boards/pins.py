"""The pins of a listening device, as a board's file gives them or `amaranth-boards` has them."""

import importlib
import re
from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs

Role = Literal[
    "clock", "button", "sck", "ws", "sd", "alarm", "fault", "heartbeat", "uart",
    "alarm_led", "fault_led", "heartbeat_led",
]  # fmt: skip
INPUTS: tuple[Role, ...] = ("clock", "button", "sd")
WIRED: tuple[Role, ...] = ("sck", "ws", "sd", "alarm", "fault", "heartbeat", "uart")
# An inverted `fault` would read as no fault through its pull-up while the chip is unconfigured.
_INVERTIBLE = ("button", "alarm_led", "fault_led", "heartbeat_led")
_PACKAGE_PIN = r"[A-Z]{0,2}\d{1,3}"


class BoardPin(Struct, frozen=True, forbid_unknown_fields=True):
    # A pin of the package, or one of the platform's: "led_0", "uart_0:tx" or "pmod_1:7".
    at: Annotated[str, Meta(pattern=rf"^({_PACKAGE_PIN}|[a-z]\w*_\d+(:[\w+-]+)?)\Z", max_length=60)]
    label: Annotated[str, Meta(max_length=200)] = ""  # where to find it on the board
    inverted: bool = False  # low when pressed or lit


Pins = Mapping[Role, BoardPin]


def check_pins(pins: Pins, *, processor: bool) -> None:
    needed = WIRED if processor else ("clock", *WIRED)
    if missing := [role for role in needed if role not in pins]:
        raise ValueError(f"`pins` lacks `{missing[0]}`")
    if processor and "clock" in pins:
        raise ValueError("`pins` needs no `clock`, as the processor gives it")
    for role, pin in pins.items():
        if pin.inverted and role not in _INVERTIBLE:
            raise ValueError(f"only the button and the LEDs can be inverted, not `{role}`")
    ((at, uses),) = Counter(pin.at for pin in pins.values()).most_common(1)
    if uses > 1:
        raise ValueError(f"`pins` uses {at} more than once")


def pulls_of(pins: Pins) -> dict[Role, Literal["UP", "DOWN"]]:
    """A missing microphone gives silence, and an open button is not pressed."""
    if "button" not in pins:
        return {"sd": "DOWN"}
    return {"sd": "DOWN", "button": "UP" if pins["button"].inverted else "DOWN"}


def on_the_package(pins: Pins, platform: str | None) -> dict[Role, BoardPin]:
    """With the platform's names replaced by the package's."""
    found = dict(pins)
    for role, pin in pins.items():
        if re.fullmatch(_PACKAGE_PIN, pin.at):
            continue
        if not platform:
            raise ValueError(f"the pin {pin.at} is no pin of a package, so it needs a `platform`")
        known = _pins_of(platform_class(platform))
        if pin.at not in known:
            raise ValueError(f"{platform} has no pin {pin.at}")
        at, inverted = known[pin.at]
        found[role] = structs.replace(pin, at=at, inverted=inverted or pin.inverted)
    return found


def platform_class(platform: str) -> Any:
    """`platform` is a module of `amaranth_boards` and a class in it."""
    module, _, name = platform.partition(".")
    try:
        found = getattr(importlib.import_module(f"amaranth_boards.{module}"), name)
    except (ImportError, AttributeError):
        found = None
    if not isinstance(getattr(found, "resources", None), list):
        raise ValueError(f"amaranth-boards has no platform {platform}")
    return found


def _pins_of(platform: Any) -> dict[str, tuple[str, bool]]:
    """Each single pin, and whether it is active low."""
    from amaranth.build import Pins as PlatformPins
    from amaranth.build import Subsignal

    known = {name: (at, False) for connector in platform.connectors for name, at in connector}
    for resource in platform.resources:
        name = f"{resource.name}_{resource.number}"
        parts = {
            f"{name}:{each.name}": each for each in resource.ios if isinstance(each, Subsignal)
        }
        for key, part in (parts or {name: resource}).items():
            io = part.ios[0]
            if isinstance(io, PlatformPins) and len(io) == 1:
                known[key] = io.names[0], io.invert
    return {name: pin for name, pin in known.items() if re.fullmatch(_PACKAGE_PIN, pin[0])}
