"""usage: python3 documents.py. Builds, serialises, searches and compresses small documents."""

import json
import re
import zlib

total = 0
for number in range(400):
    document = [{"id": row, "name": f"row-{row * number:x}", "tags": [str(row), "x"]} for row in range(500)]
    text = json.dumps(sorted(document, key=lambda entry: str(entry["name"])))
    total += len(re.findall(r"row-[0-9a-f]*7", text)) + len(zlib.compress(text.encode())) + len(json.loads(text))
print(total)
