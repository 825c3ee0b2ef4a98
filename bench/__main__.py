import os
import signal
import tempfile
from contextlib import chdir
from pathlib import Path

import click

from bench import capture, center, footprint, latency, reading, report, tasks, tools

PARTS = {
    "capture": capture.measure,
    "latency": latency.measure,
    "tasks": tasks.measure,
    "reading": reading.measure,
    "footprint": footprint.measure,
    "tools": tools.measure,
    "center": center.measure,
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--write", is_flag=True, help="Rewrite these parts of docs/benchmarks.md; with all, the chart.")
def main(parts, write):
    """Run bgterm and its peers side by side. A wrong answer ends the run; a missed target is reported."""
    for name in [name for name in os.environ if name.startswith("BGTERM_")]:
        del os.environ[name]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    results = {}
    for part in parts or PARTS:
        with tempfile.TemporaryDirectory(prefix="bench-") as folder, chdir(folder):
            os.environ |= {"XDG_CONFIG_HOME": folder, "XDG_STATE_HOME": folder}
            results[part] = list(PARTS[part](Path(folder)))
        click.echo(f"## {part}\n\n{report.section(results[part], aligned=True)}\n")
        if write:
            report.write_section(part, report.section(results[part]))
    if write and len(results) == len(PARTS):
        report.write_section("machine", report.machine())
        report.write_chart([result for part in results.values() for result in part])


main(prog_name="python -m bench")
