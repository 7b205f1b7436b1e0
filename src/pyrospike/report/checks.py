"""From what the simulations found to the failures of each check and gate."""

from pyrospike.report.results import Checks, Findings, MicrophoneFindings, SystemFindings
from pyrospike.sim.codes import codes_are_close

NAMED_MISMATCHES = 3
LEAST_NEAR_CODES = 0.99


def checks_of(findings: Findings, max_latency: int | None, max_loss: float | None) -> Checks:
    checks = {
        "equal": [
            f"{each['name']}: {each['trace']}, {each['detail']}"
            for each in findings["first_mismatches"][:NAMED_MISMATCHES]
        ],
        "cocotb": [
            f"cocotb {each['test']}: {each['failure']}"
            for each in findings["cocotb"]
            if each["failure"]
        ],
    }
    if system := findings["system"]:
        checks["firmware"] = system["failures"]
    if "microphone" in findings:
        checks["microphone"] = _microphone_failures(findings["microphone"])
    if soak := findings["soak"]:
        checks["soak"] = [f"soak: {soak['failure']}"] if soak["failure"] else []
    if findings["snntorch_exact"]:
        count = findings["snntorch_differences"]
        checks["snntorch"] = [f"{count} spikes differ from snnTorch's"] if count else []
    if max_latency is not None:
        checks["latency"] = _latency_gate(findings["latency_cycles"], max_latency)
    if max_loss is not None:
        checks["accuracy"] = _accuracy_gate(findings, max_loss)
    return checks


def firmware_failures(findings: SystemFindings) -> list[str]:
    failures = [
        f"the fault {each['fault']} was not {'recovered from' if each['reported'] else 'reported'}"
        for each in findings.get("faults", [])
        if not each["reported"] or each["recovered"] is False
    ]
    for codes in (findings["front_end"], findings.get("limits")):
        if codes and not codes_are_close(codes):
            failures.append(
                f"the C front end differs from Python's in {codes['different_codes']} of "
                f"{codes['codes']} codes, by up to {codes['largest_difference']}: {codes['data']}"
            )
    runs = {
        "on the samples": findings["detector"],
        "with the loaded model": findings.get("loaded_model"),
        "at a tie": findings.get("margin"),
        "on scripted answers": findings.get("alarm_rules"),
        "on faulty input": findings.get("faulty_input"),
    }
    for where, run in runs.items():
        if run and run["mismatches"]:
            failures.append(f"the detector differs from Python {where}: {run['first_mismatch']}")
    return failures


def _microphone_failures(findings: MicrophoneFindings) -> list[str]:
    failures = [
        f"{each['scene']}: {each['first_mismatch']}"
        for each in findings["scenes"]
        if each["mismatches"]
    ]
    failures += [
        f"cocotb {each['test']}: {each['failure']}"
        for each in findings["cocotb"]
        if each["failure"]
    ]
    if (share := findings["against_librosa"]["codes_within_one"]) < LEAST_NEAR_CODES:
        failures.append(
            f"only {share:.1%} of the front end's codes are within 1 of librosa's. The model's "
            "codes may be too fine for it, or the sound too faint for the gain."
        )
    return failures


def _latency_gate(cycles: int | None, limit: int) -> list[str]:
    if cycles is None:
        return ["the latency could not be measured"]
    if cycles > limit:
        return [f"the latency is {cycles} cycles, over {limit}"]
    return []


def _accuracy_gate(findings: Findings, limit: float) -> list[str]:
    """Where the samples have no `y`, the float model's answers stand for it."""
    if metrics := findings.get("metrics"):
        what, lost = "accuracy", metrics["float"]["accuracy"] - metrics["hardware"]["accuracy"]
    elif errors := findings.get("errors"):
        what, lost = "R squared", errors["float"]["r2"] - errors["hardware"]["r2"]
    elif "agreement" in findings:
        what, lost = "agreement with the float model", 1 - findings["agreement"]
    else:
        what, lost = "R squared against the float model", 1 - findings["against_float"]["r2"]
    if (loss := round(100 * lost, 9)) > limit:
        return [f"the hardware loses {loss:.2f} points of {what}, over {limit}"]
    return []
