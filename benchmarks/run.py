"""Run every benchmark, or those named: `python benchmarks/run.py master startup`."""

import argparse
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOPICS = sorted({script.stem for script in HERE.glob("*.py")} - {"harness", "run"})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=", ".join(TOPICS))
    topics = parser.parse_args().topics or TOPICS
    if unknown := [topic for topic in topics if topic not in TOPICS]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(TOPICS)}")
    failed = []
    for topic in topics:
        print(f"\n## {topic}", flush=True)
        if subprocess.run([sys.executable, HERE / f"{topic}.py"]).returncode:
            failed.append(topic)
    if failed:
        print(f"\nFailed: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
