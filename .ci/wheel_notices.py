"""Adds the notices of what a CUDA build links in to an unpacked wheel.

python .ci/wheel_notices.py CONDA_PREFIX DIST_INFO
"""

import json
import sys
from pathlib import Path

toolchain, info = map(Path, sys.argv[1:])
[record] = toolchain.glob("conda-meta/cuda-cudart-static-[0-9]*.json")
package = Path(json.loads(record.read_text())["extracted_package_dir"])
[header] = toolchain.glob("targets/*/include/cub/block/block_scan.cuh")
# By SPDX identifier: a file name and a text. CUB's is the comment at the top of each header.
notices = {
    "BSD-3-Clause": ("LICENSE.cub", header.read_bytes().partition(b"*/")[0] + b"*/\n"),
    "LicenseRef-NVIDIA-End-User-License-Agreement": (
        "LICENSE.cudart",
        (package / "info/licenses/LICENSE").read_bytes(),
    ),
}
for name, text in notices.values():
    if b"NVIDIA" not in text:
        sys.exit(f"The text for {name} is not NVIDIA's notice.")
    (info / "licenses" / name).write_bytes(text)

own = "License-Expression: Apache-2.0"
before, after = (info / "METADATA").read_text().split(own)
files = "".join(f"\nLicense-File: {name}" for name, _ in notices.values())
(info / "METADATA").write_text(before + " AND ".join([own, *notices]) + files + after)
