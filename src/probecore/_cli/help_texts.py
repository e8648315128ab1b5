"""The parts of `--help` that name real tools and targets: its examples, and what --from takes."""

from probecore._cli.layout import wrapped

SAVED_MACHINES = (
    "another machine: a snapshot, pasted output of nvidia-smi, rocminfo, vulkaninfo, lscpu or "
    "collect_env, a dump, or an archive of these; - is standard input"
)
# By command, what each line is for. The program's own come first.
_EXAMPLES = {
    "": {
        "what does this machine have?": "probecore",
        "will this shader run on it?": "probecore check matmul.spv",
        "which device is fastest and has 20 GB free?": "probecore select --memory 20GB",
        "complete with Tab: pip install shtab, and put this in ~/.bashrc": (
            'eval "$(probecore --completion bash)"'
        ),
    },
    "list": {
        "every device of this machine": "probecore list",
        "the devices of a saved machine, for a script": "probecore list --from node1.json --json",
        "fail unless CUDA works and has a device": "probecore list --backend cuda --strict",
    },
    "show": {
        "a few lines on each device": "probecore show",
        "all that is known of one, and how it is known": "probecore show cpu:0 --all",
    },
    "status": {
        "free memory, load and faults": "probecore status",
        "one device, every 5 seconds": "probecore status cpu:0 --watch 5",
        "the same figures as metrics": "probecore status --format prometheus",
    },
    "topology": {
        "this machine": "probecore topology",
        "how each pair of a saved machine's cards is related": (
            "probecore topology --from node1.json --json"
        ),
    },
    "targets": {
        "what to build for, to run on this machine": "probecore targets",
        "and to run on the cards of many": "probecore targets --from nodes --backend cuda",
    },
    "scan": {
        "what one shader needs": "probecore scan matmul.spv",
        "what those in a folder need together": "probecore scan shaders --union",
    },
    "check": {
        "does this shader run here?": "probecore check matmul.spv",
        "does code for this target?": "probecore check sm_90",
        "does an installed package?": "probecore check --installed numpy",
        "on how many saved machines does each shader run?": (
            "probecore check shaders --from nodes --summary"
        ),
    },
    "pick": {
        "the newest build of a library that runs here": "probecore pick cu130 cu126 rocm7.2 cpu",
        "the best level for a saved machine's CPU": (
            "probecore pick x86-64-v4 x86-64-v3 x86-64 --from node1.json"
        ),
    },
    "judge": {
        "measure what has no figures yet": "probecore judge",
        "find a card that is slower than its like": "probecore judge --each",
        "draw the rooflines": "probecore judge --plot rooflines.png",
    },
    "select": {
        "the fastest device that runs this shader, and why": (
            "probecore select matmul.spv --explain"
        ),
        "the fastest for a job of this size": "probecore select --flops 1e12 --bytes-moved 4GB",
        "give a child process a card with 20 GB free": (
            'chosen=$(probecore select --memory 20GB --env) && eval "$chosen"'
        ),
    },
    "snapshot": {
        "save this machine": "probecore snapshot -o before.json",
        "save it in a shared folder, under its host name": "probecore snapshot -o nodes",
    },
    "diff": {
        "what has changed since this snapshot?": "probecore diff before.json",
        "are these two machines alike?": "probecore diff node1.json node2.json --ignore-identity",
    },
    "fleet": {
        "what a folder of snapshots holds": "probecore fleet nodes",
        "fail if any machine's cards are odd": "probecore fleet nodes --backend cuda --strict",
    },
    "doctor": {
        "a report on this machine, in Markdown": "probecore doctor",
        "the same for a saved one": "probecore doctor --from node1.json",
    },
}


def examples_of(command: str) -> str:
    """The lines can be pasted into a shell as they are."""
    lines = ["examples:"]
    for purpose, line in _EXAMPLES[command].items():
        lines += [wrapped(purpose, first="  # ", rest="  # "), f"  {line}"]
    return "\n".join(lines)
