"""`sessions import` on a zip that holds 500 MB of ChatGPT's conversations, on SQLite."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

MESSAGES = 20  # in each conversation


def conversation():
    def node(n):
        content = {"content_type": "text", "parts": [f"Message {n}. " + "Some more words. " * 115]}
        message = {"author": {"role": ("user", "assistant")[n % 2]}, "content": content}
        return {"parent": str(n - 1), "message": {**message, "create_time": 1_740_000_000 + n}}

    return json.dumps({"id": "ID", "mapping": {str(n): node(n) for n in range(MESSAGES)}})


def main(size):
    text = conversation()
    count = size // len(text)
    with TemporaryDirectory() as folder:
        with (
            ZipFile(Path(folder) / "export.zip", "w", ZIP_DEFLATED, compresslevel=1) as archive,
            archive.open("conversations.json", "w") as file,
        ):
            for n in range(count):
                file.write((("," if n else "[") + text.replace("ID", f"c{n}", 1)).encode())
            file.write(b"]")
        environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
        command = [sys.executable, "-m", "sessions", "import", "export.zip", "--db", "sessions.db"]
        subprocess.run(command, cwd=folder, env=environment, check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds, peak = used.ru_utime + used.ru_stime, used.ru_maxrss / 1024
    print(f"{size / 1e6:.0f} MB took {seconds:.0f} s of CPU, and {peak:.0f} MiB at the most.")


if __name__ == "__main__":
    main(2_000_000 if "--quick" in sys.argv else 500_000_000)
