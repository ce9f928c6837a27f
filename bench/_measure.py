"""What every benchmark needs: a stopwatch, a memory gauge and a Markdown table."""

import subprocess
import sys
import time


def timed(call, budget=0.3, least=1):
    """The shortest of `least` runs, or of as many as fit in `budget` seconds, and the result."""
    durations = []
    while len(durations) < least or sum(durations) < budget:
        began = time.perf_counter()
        result = call()
        durations.append(time.perf_counter() - began)
    return min(durations), result


def peak_megabytes(script):
    """The most memory that a fresh Python needs to run `script`."""
    gauge = "\nprint(next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1])"
    printed = subprocess.run([sys.executable, "-c", script + gauge], check=True, capture_output=True, text=True).stdout
    return round(int(printed.split()[-1]) / 1024)


def table(header, rows, title=None):
    if title:
        print(f"### {title}\n")
    print("| " + " | ".join(header) + " |\n|" + " --- |" * len(header))
    for row in rows:
        print(
            "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row) + " |",
            flush=True,
        )
    print()
