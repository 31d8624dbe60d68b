"""Writes a heap dump with a record of each kind to standard output. A JVM's takes megabytes."""

import struct
import sys

NAMES = ["Shop", "ALL", "next", "size", "[LShop;", "java/lang/Class"]
SHOP, ARRAY, META, FIRST, SECOND, ALL, BYTES = range(0x1000, 0x1000 + 7 * 24, 24)


def record(tag: int, body: bytes) -> bytes:
    return struct.pack(">BII", tag, 0, len(body)) + body


def class_dump(address: int, fields: bytes = bytes(4)) -> bytes:
    return struct.pack(">BQI", 0x20, address, 0) + bytes(6 * 8 + 4 + 2) + fields


def main() -> None:
    heap = class_dump(SHOP, struct.pack(">HQBQHQBQB", 1, 2, 2, ALL, 2, 3, 2, 4, 10))
    heap += class_dump(ARRAY) + class_dump(META) + struct.pack(">BQII", 3, SECOND, 1, 1)
    for address, following in ((FIRST, SECOND), (SECOND, BYTES)):
        heap += struct.pack(">BQIQIQI", 0x21, address, 0, SHOP, 12, following, 7)
    heap += struct.pack(">BQIIQQQ", 0x22, ALL, 0, 2, ARRAY, FIRST, 0)
    heap += struct.pack(">BQIIB3s", 0x23, BYTES, 0, 3, 8, b"abc")

    dump = b"JAVA PROFILE 1.0.2\0" + struct.pack(">IQ", 8, 0)
    for number, name in enumerate(NAMES, 1):
        dump += record(1, struct.pack(">Q", number) + name.encode())
    for address, number in ((SHOP, 1), (ARRAY, 5), (META, 6)):
        dump += record(2, struct.pack(">IQIQ", 0, address, 0, number))
    sys.stdout.buffer.write(dump + record(0x1C, heap) + record(0x2C, b""))


if __name__ == "__main__":
    main()
