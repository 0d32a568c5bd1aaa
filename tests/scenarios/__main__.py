"""Write the transcript of every scenario again: `python -m tests.scenarios`."""

from pathlib import Path

from tests.support.engine.transcript import transcript_of

for path in Path(__file__).parent.glob("*.yaml"):
    path.with_suffix(".txt").write_text(transcript_of(path))
