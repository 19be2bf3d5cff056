"""Small real files, and one of any size."""

import base64
import json
import random
import re
import struct
import zlib

from sayso import File


def png(name="photo.png", shade=0):
    def chunk(kind, data):
        checked = kind + data
        return struct.pack(">I", len(data)) + checked + struct.pack(">I", zlib.crc32(checked))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes([0, shade])))
    return File(name, "image/png", b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b""))


def pdf(name="invoice.pdf", size=200):
    """Its filling does not compress or repeat, and differs with its name."""
    opening, end = b"%PDF-1.4\n", b"\n%%EOF\n"
    filling = random.Random(name).randbytes(size - len(opening) - len(end))
    return File(name, "application/pdf", opening + filling + end)


def data_in(request):
    """The data of each file in a request to a model."""
    encoded = re.findall(r";base64,([^\"]*)", json.dumps(request.json))
    return [base64.b64decode(each) for each in encoded]
