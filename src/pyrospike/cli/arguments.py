"""The commands and their arguments. An argument's name is that of the Python function's."""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction
from typing import Any, NoReturn

from pyrospike.cli.options import add_options
from pyrospike.common.errors import InputError
from pyrospike.detection import rules

MODEL = "a model file, or csnn or mlccnn for a bundled one"
DATA = "a folder of class folders (or of train/, val/, test/), a CSV, or an .npz with x and y"
DESIGN = "a folder that `build` wrote"
SPLIT = "the part of DATA to use (default: test where there is one, otherwise all)"
AS_THE_DEVICE = "use the front end and the checks of a design with this microphone"


class _Parser(ArgumentParser):
    """Leaves every default to the Python function."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(argument_default=SUPPRESS, allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def _add_command(group: Any, name: str, summary: str, function: str = "") -> ArgumentParser:
    parser: ArgumentParser = group.add_parser(name, help=summary, description=summary)
    parser.set_defaults(function=function or name)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def _add_output(parser: ArgumentParser, kind: str, *, required: bool = True) -> None:
    parser.add_argument("-o", "--output", metavar=kind, required=required, help="where to write")


def _add_engine(parser: ArgumentParser) -> None:
    default = "default: integer if the model is quantized, otherwise float"
    parser.add_argument("--engine", choices=("float", "integer", "rtl"), help=default)


def _add_workers(parser: ArgumentParser) -> None:
    parser.add_argument("--jobs", type=int, metavar="N", help="default: one for each core")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="of Dask, to use its workers")


def _add_microphone(parser: ArgumentParser, meaning: str) -> None:
    parser.add_argument("--microphone", choices=("i2s",), help=meaning)
    parser.add_argument(
        "--gain", dest="gain_db", type=int, metavar="DB", help="of the microphone (default: 24)"
    )


def _add_target(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=MODEL)
    parser.add_argument("--board", required=True, help="a name such as pynq-z2, a part, or a file")
    parser.add_argument(
        "--goal", choices=("fast", "small"), help="default: fast, or small with --microphone"
    )
    parser.add_argument(
        "--latency", type=int, metavar="CYCLES", help="the smallest design within this latency"
    )
    parser.add_argument(
        "--clock", dest="clock_mhz", type=float, metavar="MHZ", help="default: the board's"
    )
    parser.add_argument(
        "--max-bus",
        dest="max_bus_bits",
        type=int,
        metavar="BITS",
        help="the widest input stream: 32, 64 or 128 (default: the board's)",
    )
    parser.add_argument(
        "--loadable",
        action="store_true",
        help="keep the weights in RAM, to be replaced at run time",
    )
    parser.add_argument(
        "--stream", action="store_true", help="keep state, and give a result for each hop or step"
    )
    _add_microphone(parser, "a whole listening device, with its front end and alarm in the fabric")
    parser.add_argument(
        "--with",
        dest="beside",
        action="append",
        metavar="MODEL",
        help="another model for the same design, which is made small",
    )


def _add_timing(parser: ArgumentParser, *more: tuple[str, type, str, str, object]) -> None:
    confirm = "{audio:g} seconds, or {sensors:g} rows".format(**rules.CONFIRM)
    for flag, kind, unit, meaning, default in (
        ("--hop", float, "SECONDS", "between windows of sound", f"about {rules.HOP_SECONDS}"),
        ("--confirm", float, "TIME", "from a sure fire's first window to its alarm", confirm),
        *more,
    ):
        parser.add_argument(flag, type=kind, metavar=unit, help=f"{meaning} (default: {default})")


def _add_listen(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=MODEL)
    parser.add_argument("file", metavar="FILE", help="a recording, a CSV, or - for standard input")
    parser.add_argument("-o", "--output", metavar="PLOT", help="default: out/timeline.png")
    patience = "{audio:g}, or {sensors:g} for rows".format(**rules.PATIENCE_SECONDS)
    _add_timing(
        parser,
        ("--margin", int, "SCORE", "added to the alarm's score", "the model's own"),
        ("--rate", int, "HZ", "FILE is raw 16-bit mono samples at this rate", "it has a header"),
        ("--frozen", int, "ROWS", "equal rows that count as a fault", rules.FROZEN_ROWS),
        ("--patience", float, "SECONDS", "without input that count as a fault", patience),
    )
    parser.add_argument(
        "--self-clearing",
        action="store_true",
        help="the alarm ends by itself (default: it holds until SIGUSR1 resets it)",
    )
    _add_microphone(parser, AS_THE_DEVICE)


def _add_exchange(commands: Any, words: list[str]) -> None:
    bring = _add_command(commands, "import", "take in a PyTorch or NIR network", "import_model")
    bring.add_argument("source", metavar="SOURCE", help="a NIR file, or file.py:Class")
    _add_output(bring, "MODEL")
    bring.add_argument("--data", help="an .npz with typical x, and any y (default: random input)")
    bring.add_argument(
        "--expect", metavar="FILE", help="an .npz with x and the source's outputs, to prove against"
    )
    bring.add_argument("--frontend", metavar="FILE", help="an audio model's front end, in TOML")
    bring.add_argument(
        "--features", help="your own, to check the front end: file.py:function, or an .npz"
    )
    if "import" in words:
        from pyrospike.model.imported.options import ImportOptions

        add_options(bring, {"import": ImportOptions})

    export = _add_command(commands, "export", "write an imported model as NIR", "export_model")
    export.add_argument("model", metavar="MODEL", help="a model file")
    _add_output(export, "FILE")
    export.add_argument(
        "--dt", type=float, metavar="SECONDS", help="a step (default: as imported, or 0.0001)"
    )


def make_parser(words: list[str]) -> ArgumentParser:
    """Options that are slow to import load only if `words`, the command line, may use them."""
    root = _Parser(
        prog="pyrospike", description="From a trained fire detector to verified FPGA hardware."
    )
    commands = root.add_subparsers(metavar="COMMAND", required=True)

    demo = _add_command(commands, "demo", "build and co-simulate the bundled models")
    _add_output(demo, "DIR", required=False)
    demo.add_argument("--board", help="default: pynq-z2")

    train = commands.add_parser("train", help="train a float model")
    quantize = _add_command(commands, "quantize", "add integers to a model", "quantize_model")
    quantize.add_argument("model", metavar="MODEL", help=MODEL)
    quantize.add_argument("--data", required=True, help=DATA)
    _add_output(quantize, "MODEL")
    quantize.add_argument("--board", help="search for the cheapest widths on this board")
    quantize.add_argument("--goal", choices=("fast", "small"), help="of the search (default: fast)")
    quantize.add_argument(
        "--max-loss", type=float, metavar="POINTS", help="of accuracy, in the search (default: 1)"
    )
    if {"train", "quantize"} & set(words):
        from pyrospike.families.options import QUANTIZE_OPTIONS, TRAIN_OPTIONS

        add_options(quantize, QUANTIZE_OPTIONS)
        networks = train.add_subparsers(dest="network", required=True)
        for name, options in TRAIN_OPTIONS.items():
            network = _add_command(networks, name, f"train the {name.upper()}", "train")
            network.add_argument("data", metavar="DATA", help=DATA)
            _add_output(network, "MODEL")
            add_options(network, {name: options})

    _add_exchange(commands, words)

    evaluate = _add_command(commands, "evaluate", "score a model on labelled data")
    evaluate.add_argument("model", metavar="MODEL", help=MODEL)
    evaluate.add_argument("data", metavar="DATA", help=DATA)
    evaluate.add_argument("--split", metavar="NAME", help=SPLIT)
    _add_engine(evaluate)
    _add_microphone(evaluate, "use the front end of a design with this microphone")

    predict = _add_command(commands, "predict", "classify recordings or sensor rows")
    predict.add_argument("model", metavar="MODEL", help=MODEL)
    predict.add_argument("files", metavar="FILE", nargs="+")
    _add_engine(predict)

    _add_listen(_add_command(commands, "listen", "follow a long recording or a stream for alarms"))

    alarms = _add_command(commands, "alarms", "count false alarms, or choose a margin by them")
    alarms.add_argument("model", metavar="MODEL", help=MODEL)
    alarms.add_argument("data", metavar="DATA", help="class folders of long recordings")
    alarms.add_argument("--split", metavar="NAME", help=f"{SPLIT}; with --per-hour, val")
    alarms.add_argument("-o", "--output", metavar="PLOT", help="default: out/alarms.png")
    _add_timing(
        alarms, ("--per-hour", float, "RATE", "of false alarms to allow", "keep the margin")
    )
    _add_microphone(alarms, AS_THE_DEVICE)

    _add_target(_add_command(commands, "plan", "estimate cycles and area, writing nothing"))
    build = _add_command(commands, "build", "write the Verilog, firmware and scripts for a board")
    _add_target(build)
    build.add_argument(
        "--margin", type=int, metavar="SCORE", help="of the alarm (default: the model's own)"
    )
    _add_output(build, "DIR")

    pack = _add_command(commands, "pack", "write a model's image for a loadable design")
    pack.add_argument("model", metavar="MODEL", help=MODEL)
    pack.add_argument("folder", metavar="DIR", help=DESIGN)
    _add_output(pack, "FILE")

    verify = _add_command(commands, "verify", "co-simulate a design and write its report")
    verify.add_argument("folder", metavar="DIR", help=DESIGN)
    verify.add_argument("--data", help=f"{DATA} (default: synthetic samples)")
    verify.add_argument("--split", metavar="NAME", help=SPLIT)
    verify.add_argument("--limit", type=int, metavar="N", help="at most N evenly spaced samples")
    verify.add_argument(
        "--cocotb",
        action=BooleanOptionalAction,
        help="run the cocotb regression (default: unless it has passed on the same inputs)",
    )
    verify.add_argument(
        "--waves", action="store_true", help="leave a waveform of the first mismatching sample"
    )
    verify.add_argument(
        "--activity",
        action="store_true",
        help="write switching activity for Vivado's power estimate",
    )
    verify.add_argument(
        "--stages", action="store_true", help="add each spiking layer alone to the regression"
    )
    verify.add_argument("--lint", action="store_true", help="also run Verilator's lint")
    verify.add_argument(
        "--soak",
        type=int,
        nargs="?",
        const=True,
        metavar="N",
        help="also send N random samples among stalls, resets and bad packets",
    )
    verify.add_argument(
        "--system", action="store_true", help="also run the firmware against the Verilog"
    )
    verify.add_argument(
        "--load", metavar="MODEL", help="with --system: also load this model into a loadable core"
    )
    verify.add_argument(
        "--play",
        action="append",
        metavar="FILE",
        help="send this recording to the microphone's pins",
    )
    verify.add_argument("--max-latency", type=int, metavar="CYCLES", help="fail above this")
    verify.add_argument(
        "--max-accuracy-loss", type=float, metavar="POINTS", help="against float; fail above this"
    )
    _add_workers(verify)

    synth = _add_command(commands, "synth", "count a design's cells, or place and route it")
    synth.add_argument("folder", metavar="DIR", help=DESIGN)
    synth.add_argument("--route", action="store_true", help="place and route for a Lattice part")
    synth.add_argument("--seed", type=int, metavar="N", help="with --route: nextpnr's (default: 1)")
    synth.add_argument("--vivado", action="store_true", help="make the bitstream with Vivado")
    synth.add_argument(
        "--core-only", action="store_true", help="with --vivado: route just the cores"
    )
    synth.add_argument(
        "--board-files", metavar="FOLDER", help="with --vivado: where the board's files are"
    )

    study = _add_command(commands, "study", "reproduce a paper's tables")
    study.add_argument(
        "name",
        metavar="NAME",
        help="csnn-paper, -encoders, -surrogates, -beta, -threshold, -linear, -widths, -steps or "
        "-noise; mlccnn-protocols, -comparison, -folds, -gamma or -ablations; csnn or mlccnn runs "
        "all of theirs; sensor-runs leaves out each table of a folder in turn",
    )
    study.add_argument("--data", required=True, help=DATA)
    _add_output(study, "DIR", required=False)
    study.add_argument("--epochs", type=int, metavar="N", help="of each training run")
    study.add_argument("--label", help="mlccnn: the column of classes, as for train")
    study.add_argument("--alarm", help="mlccnn: the classes that mean fire, as for train")
    _add_workers(study)

    _add_command(commands, "doctor", "show the tools and libraries that were found")
    return root
