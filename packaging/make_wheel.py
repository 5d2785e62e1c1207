"""make_wheel.py TARBALL FOLDER: repacks one of jobtop's tarballs as a wheel, for pip to unpack into any environment."""

import base64
import hashlib
import sys
import tarfile
import zipfile
from pathlib import Path

tarball, folder = map(Path, sys.argv[1:])
_, version, machine = tarball.name.removesuffix(".tar.gz").split("-")
# The programs need glibc 2.17, for which pip before 20.3 knows only the second name.
platforms = [f"manylinux_2_17_{machine}", f"manylinux2014_{machine}"]
data, info = f"jobtop-{version}.data", f"jobtop-{version}.dist-info"

files = {}
with tarfile.open(tarball) as archive:
    for member in filter(tarfile.TarInfo.isfile, archive):
        path = member.name.split("/", 1)[1]
        name = f"{data}/scripts/{path.removeprefix('bin/')}" if path.startswith("bin/") else f"{data}/data/{path}"
        files[name] = archive.extractfile(member).read()
summary = "top and htop for a whole cluster job"
files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: jobtop\nVersion: {version}\nSummary: {summary}\n".encode()
tags = "".join(f"Tag: py3-none-{platform}\n" for platform in platforms)
files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: jobtop\nRoot-Is-Purelib: false\n{tags}".encode()

record = ""
for name, content in files.items():
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    record += f"{name},sha256={digest},{len(content)}\n"
files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

with zipfile.ZipFile(folder / f"jobtop-{version}-py3-none-{'.'.join(platforms)}.whl", "w") as wheel:
    for name, content in files.items():
        entry = zipfile.ZipInfo(name)
        entry.external_attr = (0o100755 if "/scripts/" in name else 0o100644) << 16
        wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
